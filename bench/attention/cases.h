/* Which rows a run of quantbench-attention has, and which of them take turns in the same rounds. */
#ifndef QB_BENCH_ATTENTION_CASES_H
#define QB_BENCH_ATTENTION_CASES_H

#include "bench/attention/rows.h"

/* By the flags, and by the model for what they leave open. Exits on a mistake. */
void attention_add_cases(struct attention_run *run);

#endif
