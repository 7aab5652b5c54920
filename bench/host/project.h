/* The user's own project, whose commits a history follows. */
#ifndef QB_BENCH_HOST_PROJECT_H
#define QB_BENCH_HOST_PROJECT_H

#include "bench/libbench/libbench.h"

/* Sets the context's `project_commit`: `given` unless that is NULL or empty, else the commit that
 * the CI's variables name, else that of the working directory, if it has one. Where git knows the
 * commit, its date goes with it, and whether the files differ from it. The subject may be private,
 * so it is recorded only in CI, or if `given` is not NULL. */
void project_describe(struct lb_suite *suite, const char *given);

#endif
