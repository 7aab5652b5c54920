/* What a benchmark program and its workers say to each other: one request, then one reply.
 *
 * A worker is `quantbench-worker PLUGIN`. It holds one backend, and runs the gate and the clock
 * next to it. Weights and answer keys reach it through shared memory, which it can only read.
 * Only a job writes there, its results. */
#ifndef QB_BENCH_WORKER_PROTOCOL_H
#define QB_BENCH_WORKER_PROTOCOL_H

#include "bench/gate/attention/gate.h"

/* The descriptors that a worker starts with. The pulse is one shared word that counts calls into
 * the backend, which tells a long run from a hang. */
enum { WORKER_SOCKET = 3, WORKER_PULSE = 4, WORKER_MEMORY = 5 };

enum worker_operation {
    WORKER_IDENTIFY, /* gives identity; a rejection means that the file is no plug-in */
    WORKER_PREPARE, /* options, type, n, k, m, copies, shared: the blocks; gives weights and seconds
                     */
    WORKER_PROFILE, /* the same, but keeps nothing; gives heap, or is skipped */
    WORKER_DESCRIBE, /* weights, m; gives plan */
    WORKER_CHECK,    /* weights, m, threads, shared: the key, and blocks for a diagnosis */
    WORKER_TIME,     /* the same but for blocks, and seed, warm_ups, calls; gives timing */
    WORKER_RELEASE,  /* weights */
    WORKER_CORNER,   /* options, type, corner, seed */
    WORKER_EMPTY,    /* n, k, m, threads; gives seconds. Only if it has_empty_call */
    WORKER_FORWARD,  /* threads, shared: a forward_job, which it writes to */
    WORKER_RUNTIME,  /* threads, shared: a runtime_job, likewise */

    WORKER_HOLD,            /* as WORKER_PREPARE, for a cache that the backend only reads */
    WORKER_PLAN_ATTENTION,  /* options, attention, threads; gives attention_plan */
    WORKER_CHECK_ATTENTION, /* weights, threads, shared: the key */
    WORKER_TIME_ATTENTION,  /* the same, and seed, warm_ups, calls; gives timing */
    WORKER_TRY_ATTENTION,   /* options, type, seed, corner: which of attention_trials */
};

struct worker_request {
    enum worker_operation operation;
    char options[CANDIDATE_OPTIONS];
    uint32_t type;
    size_t n, k, copies;
    size_t shared_offset, shared_bytes, blocks_offset;
    size_t weights; /* as WORKER_PREPARE numbered them */
    size_t m, threads, corner, warm_ups;
    uint64_t seed, calls;
    struct attention_shape attention;
    bool is_quick; /* a trial of attention */
};

/* What a plug-in says of itself. */
struct plugin_identity {
    char name[64], version[128];
    char policies[256];  /* of a loader */
    bool is_runtime;     /* it runs whole files, and takes no other operation than WORKER_RUNTIME */
    bool has_empty_call; /* it takes weights without blocks, whose product computes nothing */
    unsigned offers;     /* as candidate_offers() gives */
};

struct worker_reply {
    struct gate_verdict verdict;
    bool dying; /* the worker ends after this reply */
    struct plugin_identity identity;
    size_t weights;
    double seconds;
    struct qb_heap_bytes heap;
    struct candidate_plan plan;
    struct attention_plan attention_plan;
    struct gate_timing timing;
};

#endif
