/* Where a run's files go. The folder may be anyone's, so only files of known names are moved. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/base/outputs.h"
#include "bench/report/report.h"
#include "bench/run/run.h"

struct run_path run_join(const char *folder, const char *name)
{
    struct run_path path;
    size_t length = strlen(folder);
    const char *slash = length && folder[length - 1] == '/' ? "" : "/";
    if (snprintf(path.text, sizeof path.text, "%s%s%s", folder, slash, name) >= PATH_MAX)
        die("the path of %s would be longer than %d bytes", name, PATH_MAX - 1);
    return path;
}

/* False if the folder holds no result file. */
static bool find_run_date(const char *folder, time_t *date)
{
    struct stat file;
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++) {
        if (stat(folder_result_file(folder, program), &file) == 0) {
            *date = file.st_mtime;
            return true;
        }
    }
    return false;
}

static size_t run_count_models(const char *folder)
{
    size_t count = 1;
    for (time_t date; find_run_date(folder_of_model(folder, count), &date);)
        count++;
    return count;
}

void run_make_folder(const char *folder)
{
    if (!folder[0])
        die("the output folder's name is empty");
    struct run_path path = run_join(folder, "");
    for (char *slash = path.text; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path.text, 0777) != 0 && errno != EEXIST)
            die("cannot create the folder %s: %s", path.text, strerror(errno));
        *slash = '/';
    }
    if (access(path.text, W_OK | X_OK) != 0)
        die("cannot write to the folder %s: %s", folder, strerror(errno));
}

/* A new folder named after a moment. On failure, errno says why. */
static bool make_dated_folder(const char *parent, const char *prefix, time_t moment,
                              struct run_path *path)
{
    struct tm local;
    char date[32], name[NAME_MAX];
    strftime(date, sizeof date, "%Y-%m-%d_%H-%M-%S", localtime_r(&moment, &local));
    for (int attempt = 1;; attempt++) {
        snprintf(name, sizeof name, attempt == 1 ? "%s%s" : "%s%s_%d", prefix, date, attempt);
        *path = run_join(parent, name);
        if (mkdir(path->text, 0777) == 0)
            return true;
        if (errno != EEXIST)
            return false;
    }
}

struct run_path run_begin(const char *folder)
{
    struct run_path gathered;
    run_make_folder(folder);
    if (!make_dated_folder(folder, "unfinished_", time(NULL), &gathered))
        die("cannot write to the folder %s: %s", folder, strerror(errno));
    return gathered;
}

static void move_if_there(const char *from, const char *to)
{
    if (rename(from, to) != 0 && errno != ENOENT)
        die("cannot move %s to %s: %s", from, to, strerror(errno));
}

static void move_file(const char *from, const char *to, const char *name)
{
    move_if_there(run_join(from, name).text, run_join(to, name).text);
}

static void move_model(const char *from, const char *to, size_t index)
{
    const char *source = folder_of_model(from, index), *target = folder_of_model(to, index);
    run_make_folder(target);
    for (enum run_program program = 0; program < RUN_PROGRAM_COUNT; program++)
        move_if_there(folder_result_file(source, program), folder_result_file(target, program));
    if (index)
        rmdir(source);
}

static void move_run(const char *from, const char *to)
{
    const size_t models = run_count_models(from);
    g_auto(GStrv) plots = output_plots_in(from);
    for (size_t i = 0; i < models; i++)
        move_model(from, to, i);
    for (char **plot = plots; *plot; plot++)
        move_file(from, to, *plot);
    move_file(from, to, REPORT_PAGE);
    move_file(from, to, REPORT_SUMMARY);
    move_file(from, to, RUN_LOG);
}

/* Earlier runs go beside a folder named "latest", if a rename can reach there, and inside any
 * other. */
static struct run_path history_folder(const char *folder)
{
    struct run_path name = run_join(folder, ""), parent = name;
    const char *above = dirname(parent.text);
    struct stat inner, outer;
    bool beside = strcmp(basename(name.text), "latest") == 0 && stat(folder, &inner) == 0 &&
                  stat(above, &outer) == 0 && inner.st_dev == outer.st_dev &&
                  access(above, W_OK) == 0;
    return run_join(beside ? above : folder, "");
}

void run_commit(const char *folder, const char *gathered)
{
    time_t date;
    if (find_run_date(folder, &date)) {
        struct run_path kept;
        if (!make_dated_folder(history_folder(folder).text, "", date, &kept))
            die("cannot create %s for the earlier run: %s; the new one is in %s", kept.text,
                strerror(errno), gathered);
        move_run(folder, kept.text);
        tell("the earlier run is now in %s", kept.text);
    }
    move_run(gathered, folder);
    rmdir(gathered);
}

void run_abandon(const char *gathered)
{
    time_t date;
    if (!find_run_date(gathered, &date))
        unlink(run_join(gathered, RUN_LOG).text);
    if (rmdir(gathered) != 0)
        tell("the run did not finish; what it measured is in %s", gathered);
}
