/* For the reader: the facts that version 0.1 did not write, from those that it did. */
#ifndef QB_BENCH_RESULTS_OLDER_H
#define QB_BENCH_RESULTS_OLDER_H

#include "bench/results/run.h"

void older_fill_in(const struct run *run);

#endif
