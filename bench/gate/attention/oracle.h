/* The oracle for attention: the cache through the scalar reference decoder, the softmax in f64, and
 * for each output the error that honest f32 arithmetic may have. It shares no code with a tuned
 * kernel. docs/gate.md derives the bound. */
#ifndef QB_BENCH_GATE_ATTENTION_ORACLE_H
#define QB_BENCH_GATE_ATTENTION_ORACLE_H

#include "bench/gate/rounding.h"

/* As in qb_attention_plan. Zeroed, it is f32 throughout. */
struct attention_rounding {
    enum qb_rounding q, p;
    uint32_t q_bits; /* never 0 for QB_ROUND_INT8, and always otherwise */
};

/* Fails, naming the field, on a declaration that means nothing. */
bool attention_rounding_from_plan(const struct qb_attention_plan *plan,
                                  struct attention_rounding *declared, struct qb_error *error);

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
