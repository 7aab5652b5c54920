/* The judge's decisions as the keys of a result file, for users' own tools. Nothing here reads them
 * back: a report asks the judge again. */
#ifndef QB_BENCH_RESULTS_ANSWER_H
#define QB_BENCH_RESULTS_ANSWER_H

#include "bench/results/judge.h"

/* Sets them in each whole-model case, once all have run. Returns false if, in some phase, every
 * case is known to have a defect; lacking a verdict on accuracy is none. */
bool answer_mark(GPtrArray *all);
/* The key `recommendation`: a phase's winner, by how much, and what could have made it another. */
const char *answer_describe(const struct judgement *judgement, const struct choice *choice,
                            size_t phase);

#endif
