/* Seeded attention problems of odd shapes, over the whole contract. Each input ends at a guard
 * page. */
#ifndef QB_BENCH_GATE_ATTENTION_PROBLEM_H
#define QB_BENCH_GATE_ATTENTION_PROBLEM_H

#include "bench/gate/attention/call.h"
#include "bench/gate/attention/queries.h"

/* Without any, it has a causal mask, and the layout of llama.cpp's cache. */
enum problem_feature {
    WITH_NO_MASK = 1 << 0,
    WITH_HOLES = 1 << 1,      /* a window, and runs of hidden cells that hold large values */
    WITH_BLIND_ROWS = 1 << 2, /* tokens that see nothing */
    WITH_SOFT_CAP = 1 << 3,
    WITH_BIAS = 1 << 4, /* finite values in the mask, mostly under ALiBi */
    WITH_SINKS = 1 << 5,
    WITH_ROW_LISTS = 1 << 6,
    WITH_STREAMS = 1 << 7,  /* and a mask that repeats over them and the heads */
    WITH_STRIDES = 1 << 8,  /* heads before rows, with gaps, at odd addresses */
    WITH_UNLIKE_V = 1 << 9, /* of another type, width and count of heads than k */
    WITH_ANY_OF_THOSE = 1 << 10,
    WITH_NAN = 1 << 11,    /* in hidden cells */
    WITH_LATENT = 1 << 12, /* one head of 576, whose first 512 values are v */
    WITH_DEPTH = 1 << 13,  /* thousands of columns */
};

struct problem {
    const struct qb_type *type; /* of k */
    size_t tokens;
    unsigned features;
    enum query_kind queries; /* of half of the rows; the others are exact or realistic */
};

/* Sets the call's attention, all but y, and its inputs' buffers. */
void problem_make(struct problem problem, struct qb_random *random, struct attention_call *call);

#endif
