/* A whole run: the benchmark programs' result files in one folder.
 * These functions exit on bad input. */
#ifndef QB_BENCH_RUN_RUN_H
#define QB_BENCH_RUN_RUN_H

#include <limits.h>

#include "bench/results/folder.h"

/* ---- Folders ---- */

#define RUN_LOG "bench.log"

struct run_path {
    char text[PATH_MAX];
};
struct run_path run_join(const char *folder, const char *name);

/* Creates a folder and its parents. */
void run_make_folder(const char *folder);

/* A new run gathers in a folder of its own inside `folder`, so an earlier one stays as it is. */
struct run_path run_begin(const char *folder);
/* Files the earlier run under its date, and puts the new one in its place. */
void run_commit(const char *folder, const char *gathered);
/* Says where the results so far are, or removes `gathered` if there are none. */
void run_abandon(const char *gathered);

/* ---- Programs ---- */

enum { RUN_MAX_ARGUMENTS = 256 };

/* Runs a program with these arguments, which end with NULL. All that it prints goes to the file
 * `log`. SIGINT, SIGTERM, SIGHUP and SIGPIPE are passed on to it. Returns its exit status, or 128
 * plus such a signal. */
int run_spawn(const char *path, const char *const *arguments, const char *log);

struct run_listener {
    int output; /* the file that takes standard output; with -1 that is heard too */
    /* Gets each line of standard error without its end, and NULL after a second of silence. */
    void (*hear)(void *user, char *line);
    void *user;
};
/* The same for the quantbench-NAME beside this program. */
int run_execute(enum run_program program, const char *const *arguments,
                const struct run_listener *listener);

#endif
