/* One attention for a backend under test, in buffers that notice what it must not do.
 *
 * A function that returns false has put the reason in its verdict. */
#ifndef QB_BENCH_GATE_ATTENTION_CALL_H
#define QB_BENCH_GATE_ATTENTION_CALL_H

#include "bench/gate/attention/oracle.h"
#include "bench/gate/candidate.h"

/* A qb_attention_plan that owns its strings. */
struct attention_plan {
    struct attention_rounding declared;
    size_t scratch_bytes;
    char kernel[96], isa[32], warning[192];
};

/* Skips what the backend declines. */
bool attention_plan(struct candidate *candidate, const struct qb_attention *attention,
                    size_t threads, struct attention_plan *plan, struct gate_verdict *verdict);

/* Set the first three, with pointers into the inputs' buffers or `held`; zero the rest. */
struct attention_call {
    struct candidate *candidate;
    size_t threads;
    struct qb_attention attention;

    struct guarded q, k, v, mask, row_lists, sinks;
    struct guarded held; /* a cache that is not the call's to close */
    struct guarded y, scratch;
    struct attention_plan plan;
    bool in_team; /* attend_in_team is called, from a team of our own */
};

/* Plans for the call's threads, and gives it a y and a scratch that are full of NaN. */
bool attention_call_prepare(struct attention_call *call, struct gate_verdict *verdict);
/* Makes the inputs read-only. */
bool attention_call_seal(const struct attention_call *call, struct gate_verdict *verdict);

/* Calls attend, adding its time to `clock`. */
bool attention_call_make(const struct attention_call *call, struct candidate_clock *clock,
                         struct gate_verdict *verdict);

void attention_call_close(struct attention_call *call);

#endif
