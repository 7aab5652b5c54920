/* From results to the report, for commands. These functions exit on bad input. */
#ifndef QB_BENCH_COMMANDS_SUMMARY_H
#define QB_BENCH_COMMANDS_SUMMARY_H

#include "bench/host/session.h"
#include "bench/results/folder.h"

/* As runs_read(). */
GPtrArray *read_runs(const char *const *paths, size_t count);

/* Prints what a suite's rows come to. */
void summarize(const struct lb_suite *suite, FILE *stream);
/* Runs the rows, does that, and returns the exit status. */
int run_and_summarize(struct session *session);
/* Names each budget that is broken or was not checked, and returns what that makes of `status`. */
int enforce_budgets(int status, const GPtrArray *results);

/* For a program whose output is a folder of its own: its results go there in place of the console,
 * and later their report. */
void write_into_folder(struct session *session, const char *folder, enum run_program program);
int report_into_folder(const struct session *session, const char *folder);

#endif
