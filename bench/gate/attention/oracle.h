/* The oracle for attention: the cache through the scalar reference decoder, the softmax in f64, and
 * for each output the error that honest f32 arithmetic may have. It shares no code with a tuned
 * kernel. docs/gate.md derives the bound. */
#ifndef QB_BENCH_GATE_ATTENTION_ORACLE_H
#define QB_BENCH_GATE_ATTENTION_ORACLE_H

#include "bench/gate/rounding.h"

/* One token, in adjacent heads that share their head of k and their head of v. */
struct attention_question {
    size_t stream, token, first_head, heads;
    /* At least 1. Answer i is for a cache that ends `endings` - 1 - i columns early, so one pass
     * serves all the tokens of a causal mask. */
    size_t endings;
    double *expected, *bound; /* [endings][heads][v.width] */
};

/* Thread-safe, and does not read `attention->y`. */
void attention_answer(const struct qb_attention *attention,
                      const struct attention_rounding *declared,
                      const struct attention_question *question);

#endif
