/* Running a benchmark program, and hearing what it says. SIGINT, SIGTERM, SIGHUP and SIGPIPE are
 * passed on to it. These functions return its exit status, or 128 plus such a signal. */
#ifndef QB_BENCH_COMMANDS_SPAWN_H
#define QB_BENCH_COMMANDS_SPAWN_H

/* The arguments end with NULL. All that it prints goes to the file `log`. */
int run_spawn(const char *path, const char *const *arguments, const char *log);

struct run_listener {
    int output; /* the file that takes standard output; with -1 that is heard too */
    /* Gets each line of standard error without its end. */
    void (*hear)(void *user, char *line);
    void *user;
};
/* The same for the quantbench-NAME beside this program. */
int run_execute(const char *name, const char *const *arguments,
                const struct run_listener *listener);

#endif
