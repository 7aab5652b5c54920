#include "loaders/default_model.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "loaders/gguf.h"
#include "loaders/synth.h"

/* Raise the number when the model's bytes change, so that no stale copy is measured. */
static const char file_name[] = "synthetic-1.gguf";

static bool join(char path[PATH_MAX], const char *directory, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", directory, name) < PATH_MAX;
}

/* A build directory is known by its obj/, which an installation lacks. */
static bool in_build(char directory[PATH_MAX])
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return false;
    const char *build = dirname(dirname(program));
    return join(directory, build, "obj") && access(directory, W_OK) == 0 &&
           join(directory, build, "models");
}

static bool in_cache(char directory[PATH_MAX])
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    if (cache && cache[0] == '/')
        return join(directory, cache, "quantbench");
    return home && home[0] && join(directory, home, ".cache/quantbench");
}

/* Creates the directory and its parents, and opens it. */
static int open_directory(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

bool qb_default_model(char path[PATH_MAX], void (*note)(const char *format, ...),
                      struct qb_error *error)
{
    char directory[PATH_MAX];
    if (!(in_build(directory) || in_cache(directory)) || !join(path, directory, file_name))
        return qb_fail(error, "no place for the synthetic model: set HOME, or give --model");
    int lock = open_directory(directory);
    if (lock < 0)
        return qb_fail(error, "%.400s: cannot keep the synthetic model here: %s", directory,
                       strerror(errno));
    flock(lock, LOCK_EX); /* without locks, two programs may both write it, which is harmless */

    struct qb_gguf model;
    bool ready = qb_gguf_open(&model, path, error);
    qb_gguf_close(&model);
    if (!ready && note)
        note("writing the synthetic model, once: %s", path);
    ready = ready || qb_synth_write(&qb_synth_defaults, path, error);
    close(lock);
    return ready;
}
