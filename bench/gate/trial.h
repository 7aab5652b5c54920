/* One product of given weights and given activations, held to the oracle. */
#ifndef QB_BENCH_GATE_TRIAL_H
#define QB_BENCH_GATE_TRIAL_H

#include "bench/gate/candidate.h"

struct trial {
    struct candidate *candidate;
    struct gate_verdict *verdict;
    const struct qb_type *type;
    uint64_t seed;

    size_t m, n, k;
    uint8_t *blocks; /* n rows: Gaussian at first */
    float *x;        /* [m][k]: at first, integers that only a coarse rounding changes */
    bool x_rounds;   /* set it if x no longer is such */
    size_t threads, skew;
};

/* Replaces the product by a fresh one of this shape, on one thread. */
bool trial_begin(struct trial *trial, size_t m, size_t n, size_t k);
void trial_end(struct trial *trial);

/* Release the weights after a failure too. */
bool trial_prepare(const struct trial *trial, struct candidate_weights *weights,
                   struct candidate_plan *plan);

/* What the backend declares for this product. */
bool trial_describe(const struct trial *trial, struct arithmetic *declared);

/* Leaves the output in candidate->y. */
bool trial_run(const struct trial *trial);

#endif
