/* A run of `tune`: the search, then a row for each proposal, and the advised file. */
#ifndef QB_BENCH_MODEL_TUNE_TUNE_H
#define QB_BENCH_MODEL_TUNE_TUNE_H

#include "bench/host/session.h"

/* The session is open, and writes its results into the folder. Returns the exit status. */
int tune_run(struct session *session, const char *folder, double deadline);

#endif
