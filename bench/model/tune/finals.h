/* The rows of `tune`. The baseline and the leader are timed once more, in the same rounds, and at
 * several depths. Every other row has the laps that it took in the search. */
#ifndef QB_BENCH_MODEL_TUNE_FINALS_H
#define QB_BENCH_MODEL_TUNE_FINALS_H

#include "bench/model/tune/standings.h"

/* Runs them, and returns the exit status. `advised` becomes the judge's answer, or NULL. */
int finals_run(struct standings *standings, struct rows *rows, struct proposal **advised);

#endif
