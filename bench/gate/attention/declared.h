/* What a backend declares that its attention rounds. */
#ifndef QB_BENCH_GATE_ATTENTION_DECLARED_H
#define QB_BENCH_GATE_ATTENTION_DECLARED_H

#include "bench/gate/rounding.h"

/* As in qb_attention_plan. Zeroed, it is f32 throughout. */
struct attention_rounding {
    enum qb_rounding q, p;
    uint32_t q_bits; /* these are never 0 for QB_ROUND_INT8, and always otherwise */
    int32_t q_group;
};

/* Fails, naming the field, on a declaration that means nothing. */
bool attention_rounding_from_plan(const struct qb_attention_plan *plan,
                                  struct attention_rounding *declared, struct qb_error *error);

bool attention_rounding_equals(const struct attention_rounding *a,
                               const struct attention_rounding *b);
/* Such as "q=int8 q_bits=16 q_group=row", or "" for f32 throughout. */
struct arithmetic_text attention_rounding_spell(const struct attention_rounding *declared);

#endif
