/* The file of --benchmark_out, which appears whole or not at all. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"

static bool cannot_write(struct lb_suite *suite, int cause)
{
    return lb_fail(suite, "--benchmark_out: cannot write '%s': %s", suite->options.out,
                   strerror(cause));
}

static bool is_open_as(const struct stat *file, FILE *stream)
{
    struct stat opened;
    return fstat(fileno(stream), &opened) == 0 && opened.st_dev == file->st_dev &&
           opened.st_ino == file->st_ino;
}

/* Beside `path`, so that a rename can replace it. The caller frees `*name`. */
static FILE *create_temporary(const char *path, char **name)
{
    const char *slash = strrchr(path, '/');
    *name = NULL;
    lb_append(name, "%.*s.libbench-%ld-%.6f", slash ? (int)(slash + 1 - path) : 0, path,
              (long)getpid(), lb_read_clock(CLOCK_REALTIME));
    return fopen(*name, "wxe");
}

/* 0, or an errno. */
static int try_creating(const char *path)
{
    char *name;
    FILE *stream = create_temporary(path, &name);
    int cause = stream ? 0 : errno;
    if (stream) {
        fclose(stream);
        unlink(name);
    }
    free(name);
    return cause;
}

const char *lb_out_path(const struct lb_suite *suite)
{
    return suite->options.out;
}

bool lb_output_open(struct lb_suite *suite, struct lb_output *output)
{
    const char *path = suite->options.out;
    *output = (struct lb_output){0};
    if (!path)
        return true;
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (exists ? access(path, W_OK) != 0 && S_ISREG(file.st_mode) : errno != ENOENT)
        return cannot_write(suite, errno);
    if (exists && (is_open_as(&file, stdout) || is_open_as(&file, stderr))) {
        output->stream = is_open_as(&file, stdout) ? stdout : stderr;
        return true;
    }
    if (exists && (!S_ISREG(file.st_mode) || strncmp(path, "/dev/fd/", strlen("/dev/fd/")) == 0)) {
        output->stream = fopen(path, "we");
        return output->stream || cannot_write(suite, errno);
    }
    /* A symbolic link stays, and its target is replaced. */
    char *target = exists ? realpath(path, NULL) : strdup(path);
    int cause = target ? try_creating(target) : errno;
    if (cause) {
        free(target);
        return cannot_write(suite, cause);
    }
    output->path = target;
    return true;
}

/* Closes any stream but the standard ones. Returns 0, or an errno. */
static int write_results(const struct lb_suite *suite, FILE *stream, bool sync)
{
    lb_write_report(stream, suite, suite->options.out_format,
                    suite->options.report_aggregates_only);
    int cause = 0;
    if (fflush(stream) != 0 || ferror(stream) || (sync && fsync(fileno(stream)) != 0))
        cause = errno ? errno : EIO;
    if (stream != stdout && stream != stderr && fclose(stream) != 0 && !cause)
        cause = errno;
    return cause;
}

static int replace_file(const struct lb_suite *suite, const char *path)
{
    char *name;
    FILE *stream = create_temporary(path, &name);
    struct stat old;
    if (stream && stat(path, &old) == 0)
        fchmod(fileno(stream), old.st_mode & 0777);
    int cause = stream ? write_results(suite, stream, true) : errno;
    if (!cause && rename(name, path) != 0)
        cause = errno;
    if (cause && stream)
        unlink(name);
    free(name);
    return cause;
}

bool lb_output_finish(struct lb_suite *suite, struct lb_output *output)
{
    int cause = 0;
    if (output->stream)
        cause = write_results(suite, output->stream, false);
    else if (output->path)
        cause = replace_file(suite, output->path);
    free(output->path);
    return !cause || cannot_write(suite, cause);
}
