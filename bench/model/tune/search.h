/* The search for the best server. It starts from the baseline, and changes one choice at a time: a
 * challenger meets the leader in interleaved rounds, and the judge says who leads next. */
#ifndef QB_BENCH_MODEL_TUNE_SEARCH_H
#define QB_BENCH_MODEL_TUNE_SEARCH_H

#include "bench/model/tune/standings.h"

/* `threads` are the counts to choose from. Afterwards only the leader and the baseline have files.
 */
void search_run(struct standings *standings, const struct cli_values *threads);

#endif
