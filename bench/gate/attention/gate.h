/* The gate for one attention of a benchmark, and the timing of calls that are each checked too. */
#ifndef QB_BENCH_GATE_ATTENTION_GATE_H
#define QB_BENCH_GATE_ATTENTION_GATE_H

#include "bench/gate/attention/call.h"
#include "bench/gate/attention/key.h"
#include "bench/gate/gate.h"

/* Needs no cache. */
bool attention_gate_plan(struct candidate *candidate, const struct attention_shape *shape,
                         size_t threads, struct attention_plan *plan, struct gate_verdict *verdict);

/* `key` is for this cache, and for the rounding that the backend declares. */
struct attention_case {
    struct candidate_weights *cache; /* from candidate_hold() */
    const struct attention_key *key;
    size_t threads;
};

/* Calls on every kind of query. */
bool attention_gate_check(const struct attention_case *subject, struct gate_verdict *verdict);

/* Times `calls` calls, after `warm_ups` that are not. Each takes the cache's next copy and queries
 * drawn from `seed`, and has all of its output checked. */
bool attention_gate_time(const struct attention_case *subject, uint64_t seed, size_t warm_ups,
                         uint64_t calls, struct gate_timing *timing, struct gate_verdict *verdict);

#endif
