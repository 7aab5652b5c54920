/* Inputs that have broken other kernels, and the checks of a backend's optional entries. */
#ifndef QB_BENCH_GATE_CORNERS_H
#define QB_BENCH_GATE_CORNERS_H

#include "bench/gate/candidate.h"

extern const size_t corner_count;

const char *corner_name(size_t corner);

/* A failure is then a warning, since ggml itself fails it. */
bool corner_is_advisory(size_t corner);

/* It takes a tall matrix or a crowd of threads. */
bool corner_is_slow(size_t corner);

/* The optional entries that the backend must offer for it, as candidate_offers() gives them. */
unsigned corner_needs(size_t corner);

bool corner_applies(size_t corner, const struct qb_type *type);

bool corner_run(size_t corner, struct candidate *candidate, const struct qb_type *type,
                uint64_t seed, struct gate_verdict *verdict);

#endif
