/* Running a benchmark program, and hearing what it says. */
#ifndef QB_BENCH_COMMANDS_SPAWN_H
#define QB_BENCH_COMMANDS_SPAWN_H

#include <glib.h>

/* The path of the quantbench-NAME beside this program. */
const char *sibling_path(const char *name);

struct run_listener {
    int output; /* the file that takes standard output; with -1 that is heard too */
    /* Gets each line of standard error without its end. With NULL, that goes to `output` too. */
    void (*hear)(void *user, char *line);
    void *user;
};

/* `words` are a path and its arguments. SIGINT, SIGTERM, SIGHUP and SIGPIPE are passed on to the
 * program. Returns its exit status, or 128 plus such a signal. */
int run_spawn(GPtrArray *words, const struct run_listener *listener);

#endif
