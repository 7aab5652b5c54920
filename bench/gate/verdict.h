/* What the gate says. Plain data, so that it can pass between processes. */
#ifndef QB_BENCH_GATE_VERDICT_H
#define QB_BENCH_GATE_VERDICT_H

#include "kernels/error.h"

enum gate_outcome { GATE_PASSED, GATE_SKIPPED, GATE_REJECTED };

/* Zeroed, it has found nothing wrong yet. */
struct gate_verdict {
    enum gate_outcome outcome;
    double error_over_bound;  /* of the worst element so far */
    double cosine, magnitude; /* on realistic input */
    struct qb_error reason;
};

#define gate_skip(verdict, ...) \
    ((verdict)->outcome = GATE_SKIPPED, qb_fail(&(verdict)->reason, __VA_ARGS__))
#define gate_reject(verdict, ...) \
    ((verdict)->outcome = GATE_REJECTED, qb_fail(&(verdict)->reason, __VA_ARGS__))

#endif
