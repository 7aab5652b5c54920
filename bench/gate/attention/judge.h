/* The output of any attention, whoever made its input, held to the oracle. */
#ifndef QB_BENCH_GATE_ATTENTION_JUDGE_H
#define QB_BENCH_GATE_ATTENTION_JUDGE_H

#include "bench/gate/attention/oracle.h"
#include "bench/gate/findings.h"
#include "bench/gate/verdict.h"
#include "kernels/random.h"

/* Every element of `attention->y`. False, with the worst one in the verdict, if any is wrong. */
bool attention_judge(const struct qb_attention *attention,
                     const struct attention_rounding *declared, struct gate_verdict *verdict);

/* The same for the last row of y, and `count` - 1 others that `random` picks. A row is one head of
 * one token, and costs about 1 us for each column that it sees. */
bool attention_judge_samples(const struct qb_attention *attention,
                             const struct attention_rounding *declared, size_t count,
                             struct qb_random *random, struct gate_verdict *verdict);

/* The two halves of attention_judge(). The findings' rows are those of y. */
struct findings attention_findings(const struct qb_attention *attention,
                                   const struct attention_rounding *declared);
bool attention_accept(const struct qb_attention *attention, const struct findings *findings,
                      struct gate_verdict *verdict);

#endif
