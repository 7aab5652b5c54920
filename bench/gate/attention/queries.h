/* The gate's queries. docs/gate.md says what each kind catches. */
#ifndef QB_BENCH_GATE_ATTENTION_QUERIES_H
#define QB_BENCH_GATE_ATTENTION_QUERIES_H

#include "kernels/random.h"
#include "kernels/types.h"

enum { ATTENTION_MAX_WIDTH = 1024 };

/* No usual rounding changes any but the realistic one. */
enum query_kind { QUERY_EXACT, QUERY_REALISTIC, QUERY_EQUAL, QUERY_DOMINANT, QUERY_LARGE };

/* What a query is made for. The scale is taken to be 1 / sqrt(width). */
struct query_keys {
    const struct qb_type *type;
    size_t width;
    float deviation;    /* of their values */
    const void *target; /* the row that QUERY_DOMINANT picks out */
};

void attention_query(enum query_kind kind, const struct query_keys *keys, struct qb_random *random,
                     float *q);

#endif
