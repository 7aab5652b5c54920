/* The trials that `quantbench check` puts a backend's attention through. Each is a few seeded
 * problems of one kind, for one token, several and many, with every output held to the oracle. */
#ifndef QB_BENCH_GATE_ATTENTION_TRIAL_H
#define QB_BENCH_GATE_ATTENTION_TRIAL_H

#include "bench/gate/attention/problem.h"

struct attention_trial {
    const char *name;
    unsigned features;
    enum query_kind queries;
    bool is_advisory; /* a failure is then a warning, since ggml itself fails it */
    bool is_slow;
};

extern const struct attention_trial attention_trials[];
extern const size_t attention_trial_count;

/* Whether llama.cpp can keep a cache in it. */
bool attention_takes_type(const struct qb_type *type);

/* It is skipped if the backend declines all its problems. attend_in_team must give attend's bits.
 * Bits that change with the count of threads are a warning. If `is_quick`, it has one problem, and
 * the trials take turns on the counts of tokens. */
bool attention_trial_run(const struct attention_trial *trial, struct candidate *candidate,
                         const struct qb_type *type, uint64_t seed, bool is_quick,
                         struct gate_verdict *verdict);

#endif
