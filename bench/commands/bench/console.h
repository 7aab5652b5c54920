/* What `quantbench bench` shows while its programs run: their part of its progress bar, and their
 * warnings. Their rows go to the run's log. */
#ifndef QB_BENCH_COMMANDS_BENCH_CONSOLE_H
#define QB_BENCH_COMMANDS_BENCH_CONSOLE_H

#include <stdio.h>

#include "bench/commands/bench/bench.h"

struct console {
    const struct bench_plan *plan;
    const struct bench_step *step; /* under way */
    FILE *log;                     /* NULL until it is opened */
    GHashTable *said;              /* the warnings so far, which each program may repeat */
};

struct console console_new(const struct bench_plan *plan);
/* `command` is one line that says what is run. */
void console_open_log(struct console *console, const char *path, const char *command);
/* Runs a step's program, and returns its exit status. Without a log, only its objections show. */
int console_run(struct console *console, const struct bench_step *step, char **arguments);
void console_close(struct console *console);

#endif
