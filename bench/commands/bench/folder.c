/* The folder of `quantbench bench`. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/base/outputs.h"
#include "bench/commands/bench/bench.h"
#include "bench/report/report.h"

/* A run's files, besides its results and plots. */
static const struct document {
    const char *name;
    enum output_kind kind;
} documents[] = {
    {REPORT_PAGE, OUTPUT_PAGE}, {REPORT_SUMMARY, OUTPUT_SUMMARY}, {RUN_LOG, OUTPUT_LOG}};

/* False if the folder holds no result file of ours. */
static bool find_run_date(const char *folder, time_t *date)
{
    struct stat file;
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++) {
        const char *path = folder_result_file(folder, program);
        if (output_is_ours(path, OUTPUT_RESULTS) && stat(path, &file) == 0) {
            *date = file.st_mtime;
            return true;
        }
    }
    return false;
}

/* A new folder that is named after a moment. NULL, with errno set, on failure. */
static const char *make_dated_folder(const char *parent, const char *prefix, time_t moment)
{
    g_autoptr(GDateTime) local = g_date_time_new_from_unix_local(moment);
    g_autofree char *date = g_date_time_format(local, "%Y-%m-%d_%H-%M-%S");
    const char *first = interned_path(parent, interned("%s%s", prefix, date)), *path = first;
    for (int attempt = 2; mkdir(path, 0777) != 0; path = interned("%s_%d", first, attempt++))
        if (errno != EEXIST)
            return NULL;
    return path;
}

const char *run_begin(const char *folder, size_t models)
{
    output_make_folder(folder);
    for (size_t i = 0; i < QB_COUNT(documents); i++)
        output_claim(NULL, interned_path(folder, documents[i].name), documents[i].kind);
    for (size_t model = 0; model < models; model++) {
        const char *inner = folder_of_model(folder, model);
        for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++)
            if (access(inner, F_OK) == 0 || errno == ENOTDIR)
                output_claim(NULL, folder_result_file(inner, program), OUTPUT_RESULTS);
    }
    const char *gathered = make_dated_folder(folder, "unfinished_", time(NULL));
    if (!gathered)
        die("cannot write to the folder %s: %s", folder, strerror(errno));
    return gathered;
}

static void move_if_ours(const char *from, const char *to, enum output_kind kind)
{
    if (!output_is_ours(from, kind))
        return;
    output_claim(NULL, to, kind);
    if (rename(from, to) != 0)
        die("cannot move %s to %s: %s", from, to, strerror(errno));
}

static void move_run(const char *from, const char *to)
{
    g_autoptr(GPtrArray) plots = output_plots_in(from);
    FOR_EACH_IN(const char *, plot, plots)
        move_if_ours(plot, interned_path(to, basename(plot)), OUTPUT_PLOT);
    for (const struct document *file = documents; file < documents + QB_COUNT(documents); file++)
        move_if_ours(interned_path(from, file->name), interned_path(to, file->name), file->kind);
    time_t date;
    for (size_t model = 0; find_run_date(folder_of_model(from, model), &date); model++) {
        const char *source = folder_of_model(from, model), *target = folder_of_model(to, model);
        output_make_folder(target);
        for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++)
            move_if_ours(folder_result_file(source, program), folder_result_file(target, program),
                         OUTPUT_RESULTS);
        if (model)
            rmdir(source);
    }
}

/* Earlier runs go beside a folder named "latest", if a rename can reach there, and inside any
 * other. */
static const char *history_folder(const char *folder)
{
    g_autofree char *name = g_path_get_basename(folder);
    if (strcmp(name, "latest") != 0)
        return folder;
    const char *above = interned("%.*s", (int)(g_strrstr(folder, name) - folder), folder);
    above = *above ? above : ".";
    struct stat inner, outer;
    const bool is_near = stat(folder, &inner) == 0 && stat(above, &outer) == 0 &&
                         inner.st_dev == outer.st_dev && access(above, W_OK) == 0;
    return is_near ? above : folder;
}

void run_commit(const char *folder, const char *gathered)
{
    time_t date;
    if (find_run_date(folder, &date)) {
        const char *kept = make_dated_folder(history_folder(folder), "", date);
        if (!kept)
            die("cannot make a folder for the earlier run in %s: %s; the new one is in %s", folder,
                strerror(errno), gathered);
        move_run(folder, kept);
        tell("the earlier run is now in %s", kept);
    }
    move_run(gathered, folder);
    rmdir(gathered);
}

void run_abandon(const char *gathered)
{
    time_t date;
    if (!find_run_date(gathered, &date))
        unlink(interned_path(gathered, RUN_LOG));
    if (rmdir(gathered) != 0)
        tell("the run did not finish; what it measured is in %s", gathered);
}
