/* quantbench report: the page, the summary and the plots of results that exist. */
#include "bench/report/report.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "bench/cli/flags.h"
#include "bench/commands/commands.h"
#include "bench/run/run.h"

static bool is_folder(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

/* A profile joins a run that lacks its name. */
static bool clashes(const struct qb_case *earlier, const struct qb_case *first)
{
    if (qb_case_is(earlier, "load/profile") || qb_case_is(first, "load/profile"))
        return strcmp(earlier->name, first->name) == 0;
    return qb_same_program(earlier, first);
}

/* As load.json does after gemm.json: another program's cases, of the same machine and commit. */
static bool continues_run(const struct qb_results *run, const struct qb_results *file)
{
    bool continues = qb_same_origin(run, file);
    for (size_t i = 0; continues && file->count && i < run->count; i++)
        continues = !clashes(&run->cases[i], file->cases);
    return continues;
}

/* After its folder, or a file's folder and name, so that a shared report shows no whole path. */
static void name_run(struct report_runs *runs, const char *path)
{
    char resolved[PATH_MAX];
    const char *full = realpath(path, resolved) ? resolved : path, *name = full + strlen(full);
    for (int slashes = is_folder(path) ? 1 : 2; name > full; name--)
        if (name[-1] == '/' && --slashes == 0)
            break;
    snprintf(runs->names[runs->count], sizeof *runs->names, "%zu: %.200s", runs->count + 1, name);
}

/* Makes room for a run after the last, which does not count yet. */
static struct qb_results *read_next(struct report_runs *runs, const char *path)
{
    runs->results = reallocate(runs->results, runs->count + 1, sizeof *runs->results);
    runs->names = reallocate(runs->names, runs->count + 1, sizeof *runs->names);
    runs->results[runs->count] = (struct qb_results){0};
    run_read(&runs->results[runs->count], path);
    return &runs->results[runs->count];
}

static void count_next(struct report_runs *runs, const char *path)
{
    if (runs->count == REPORT_MAX_RUNS)
        die("a report holds at most %d runs, and %s would be one more: leave out the oldest",
            REPORT_MAX_RUNS, path);
    name_run(runs, path);
    runs->count++;
}

/* Each of a folder's models is a run. */
static void read_folder(struct report_runs *runs, const char *path, bool is_alone)
{
    const size_t models = run_count_models(path);
    for (size_t i = 0; i < models; i++) {
        const struct run_path folder = run_model_folder(path, i);
        const struct qb_results *next = read_next(runs, folder.text);
        count_next(runs, folder.text);
        if (is_alone)
            snprintf(runs->names[i], sizeof *runs->names, "%s", qb_results_model(next));
    }
}

static void read_runs(struct report_runs *runs, char **paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (is_folder(paths[i])) {
            read_folder(runs, paths[i], count == 1);
            continue;
        }
        struct qb_results *next = read_next(runs, paths[i]);
        const bool is_profile = next->count && qb_case_is(next->cases, "load/profile");
        struct qb_error error;
        if (!i || !(is_profile || !is_folder(paths[i - 1])) || !continues_run(next - 1, next))
            count_next(runs, paths[i]);
        else if (!qb_results_merge(next - 1, next, &error))
            die("%s", error.message);
    }
}

int command_report(int argc, char **argv)
{
    const size_t count = flags_parse("report", argc, argv);
    const char *output = flag_text("--output");
    struct report_runs runs = {0};
    read_runs(&runs, argv + 1, count);
    if (!output && count > 1 && runs.count > 1)
        die("%zu runs need a folder for their report: -o DIR", runs.count);
    struct run_path first = run_join(argv[1], "");
    const char *folder = output ? output : is_folder(argv[1]) ? argv[1] : dirname(first.text);
    run_make_folder(folder);
    int status = report_write(&runs, folder);

    report_runs_free(&runs);
    return status;
}
