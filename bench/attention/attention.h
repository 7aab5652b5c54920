/* The parts of quantbench-attention. */
#ifndef QB_BENCH_ATTENTION_ATTENTION_H
#define QB_BENCH_ATTENTION_ATTENTION_H

#include "bench/host/lineup.h"

/* cases.c: by the flags, and by the model for what they leave open. Exits on a mistake. */
void attention_add_cases(struct lineup *lineup);

/* rows.c: adds a row for each backend and thread count, all on one Gaussian cache. */
void attention_add_rows(struct lineup *lineup, const struct attention_shape *shape,
                        enum warmth warmth, const char *group);

#endif
