/* A backend under test, called with buffers that notice what it must not do.
 *
 * A function that returns false has put the reason in its verdict. */
#ifndef QB_BENCH_GATE_CANDIDATE_H
#define QB_BENCH_GATE_CANDIDATE_H

#include "bench/abi/quantbench_backend.h"
#include "bench/gate/guarded.h"
#include "bench/gate/rounding.h"
#include "bench/gate/verdict.h"
#include "kernels/tensor.h"
#include "profiles/heap.h"

enum { CANDIDATE_OPTIONS = 128 };

/* It must not move while it is open. */
struct candidate {
    struct qb_backend backend;
    struct qb_host host;
    void *context;
    char options[CANDIDATE_OPTIONS], message[512];
    struct guarded x, y;
    struct guarded
        last_ring;      /* its pages serve the next, as fresh ones cost more than the timing */
    size_t most_tokens; /* that the weights prepared next will meet; 0 if unknown */
    void *room;         /* to lend them, or NULL */

    /* Optional: called before every call into the backend, with its threads or else 0. */
    void (*before_call)(size_t threads);
};

/* A qb_plan that owns its strings. */
struct candidate_plan {
    struct arithmetic declared;
    char kernel[96], isa[32], layout[32], warning[192], tuning[96];
};

/* One matrix, prepared one or more times over. Calls take the copies in turn. */
struct candidate_weights {
    struct candidate *candidate;
    struct qb_tensor matrix; /* type and shape only */
    struct guarded source;   /* the backend's blocks, for as long as it needs them */
    void **copies;
    size_t count, next;
    double prepare_seconds; /* of the quickest copy */
};

/* Whether `backend` has everything that the interface requires. */
bool candidate_is_complete(const struct qb_backend *backend, struct qb_error *error);

/* Its optional entries. */
enum {
    OFFERS_MULTIPLY_ALL = 1,
    OFFERS_RESTORE = 2,
    OFFERS_REENTRANCE = 4,
    OFFERS_ATTENTION = 8,
    OFFERS_MULTIPLY_IN_TEAM = 16
};
unsigned candidate_offers(const struct qb_backend *backend);

/* Takes `before_call`, `host.cpus` and `host.cpu_count` as they are set; the rest is zero. */
bool candidate_open(struct candidate *candidate, const struct qb_backend *backend,
                    const char *options, struct gate_verdict *verdict);
void candidate_close(struct candidate *candidate);

/* Each copy gets blocks of its own, `skew` bytes past a cache line. Release after a failure too. */
bool candidate_prepare(struct candidate *candidate, const struct qb_tensor *matrix, size_t copies,
                       size_t skew, struct candidate_weights *weights,
                       struct gate_verdict *verdict);
/* Only keeps read-only copies, which the backend does not prepare: an attention's cache. */
bool candidate_hold(struct candidate *candidate, const struct qb_tensor *matrix, size_t copies,
                    struct candidate_weights *weights, struct gate_verdict *verdict);
const void *candidate_next_held(struct candidate_weights *weights);
void candidate_release(struct candidate_weights *weights);

/* The heap that a prepare takes at its peak, and keeps. */
bool candidate_profile_prepare(struct candidate *candidate, const struct qb_tensor *matrix,
                               struct qb_heap_bytes *heap, struct gate_verdict *verdict);

bool candidate_describe(const struct candidate_weights *weights, size_t m,
                        struct candidate_plan *plan, struct gate_verdict *verdict);

/* Sizes candidate->x and candidate->y for m tokens, and fills y with NaN. */
bool candidate_reserve(const struct candidate_weights *weights, size_t m,
                       struct gate_verdict *verdict);

struct candidate_clock {
    double wall, cpu; /* seconds inside the backend */
};

/* Multiplies candidate->x into candidate->y, adding the time to `clock`. */
bool candidate_multiply(struct candidate_weights *weights, size_t m, size_t threads,
                        struct candidate_clock *clock, struct gate_verdict *verdict);

/* The same on the caller's own buffers, unguarded, for a product inside a forward pass. Passes
 * take the copies in turn. */
bool candidate_multiply_into(const struct candidate_weights *weights, uint64_t pass, const float *x,
                             size_t m, float *y, size_t threads, struct gate_verdict *verdict);

/* A buffer of a call, and what a fault beside it or within it means. */
struct watched {
    const struct guarded *buffer;
    const char *outside, *inside;
};

#define WATCHED(buffer, name)                                                                   \
    {                                                                                           \
        buffer, "it read or wrote outside " name, "it changed its input: " name " is read-only" \
    }

/* These go around any other call into the backend. `buffers` is NULL, or ends with a zeroed one. */
void candidate_enter(struct candidate *candidate, size_t threads, const struct watched *buffers);
bool candidate_leave(struct candidate *candidate, const char *call, enum qb_status status,
                     struct gate_verdict *verdict);

/* What the backend did, if the call under way faulted at `address` in one of our buffers; else
 * NULL. Safe in a signal handler. */
const char *candidate_explain_fault(const void *address);

/* Runs `work` on every thread of a team of our own, and returns thread 0's status. */
typedef enum qb_status candidate_member(const void *user, const struct qb_team *team);
enum qb_status candidate_in_team(struct candidate *candidate, int threads, candidate_member *work,
                                 const void *user);

#endif
