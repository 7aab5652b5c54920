/* Inputs that have broken other kernels, and the checks of a backend's optional entries. */
#ifndef QB_BENCH_GATE_CORNERS_H
#define QB_BENCH_GATE_CORNERS_H

#include "bench/gate/candidate.h"

struct trial;

struct corner {
    const char *name;
    bool (*run)(struct trial *trial, size_t m);
    bool (*applies)(const struct qb_type *type); /* NULL for every type */
    bool is_advisory; /* a failure is then a warning, since ggml itself fails it */
    bool is_slow;     /* it takes a tall matrix or a crowd of threads */
    unsigned needs;   /* the optional entries, as candidate_offers() gives them */
};

extern const struct corner corners[];
extern const size_t corner_count;

bool corner_applies(size_t corner, const struct qb_type *type);

bool corner_run(size_t corner, struct candidate *candidate, const struct qb_type *type,
                uint64_t seed, struct gate_verdict *verdict);

#endif
