/* Everything in a layer but its weight products and its attention, in f32, for each instruction
 * set. */
#ifndef QB_BENCH_WORKER_FORWARD_OPS_H
#define QB_BENCH_WORKER_FORWARD_OPS_H

#include <stdbool.h>
#include <stddef.h>

struct ops {
    unsigned needs; /* of enum qb_feature */
    void (*add)(float *to, const float *from, size_t count);
    /* RMSNorm. `out` may be `x`. */
    void (*normalize)(const float *x, const float *weights, size_t count, float epsilon,
                      float *out);
    /* RoPE. `turn` holds each pair's cosine, then each pair's sine. */
    void (*rotate)(float *x, const float *turn, size_t pairs, bool halves);
    /* gate = SiLU(gate) * up */
    void (*swiglu)(float *gate, const float *up, size_t count);
};

/* The fastest that `features` can run. */
const struct ops *ops_for(unsigned features);

#endif
