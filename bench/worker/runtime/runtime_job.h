/* What a worker is asked to do with its runtime, and what came of it. A job lies in shared memory,
 * with its arrays after it. */
#ifndef QB_BENCH_WORKER_RUNTIME_RUNTIME_JOB_H
#define QB_BENCH_WORKER_RUNTIME_RUNTIME_JOB_H

#include <limits.h>

#include "bench/abi/runtime.h"
#include "bench/gate/gate.h"

enum { RUNTIME_MAX_SLOTS = 256 };

enum runtime_action { RUNTIME_CONVERT, RUNTIME_TOKENIZE, RUNTIME_RUN };

/* In order: the input, then the results. Each is left out where it has no bytes. */
enum runtime_part {
    RUNTIME_INPUT,  /* token ids; or a text and perhaps a document, each with its NUL */
    RUNTIME_OUTPUT, /* the last step's outputs, in rows of equal width; or the text's ids */
    RUNTIME_HIDDEN, /* likewise, what the last weight product took in to make each output */
    RUNTIME_PARTS
};

/* The input's tokens go through the model in one step, but for the last `generated`, which follow
 * one at a time. If there are any, only they are timed and counted. */
struct runtime_pass {
    size_t length, outputs; /* of the first step, as in a runtime_step */
    size_t generated;
    /* So many tokens at the start are only context. They are computed once for a loaded model, off
     * the clock and unwatched. */
    size_t prefix;
    size_t slots;    /* that each get the prefix and generate, in lock step; 0 is 1 */
    size_t warm_ups; /* of the generated tokens, the first that are not timed */
    size_t evicted;  /* bytes that are read before each of those, so that its weights are cold */
    bool is_watched; /* every weight product is then sampled */
    uint64_t seed;
    bool gathers; /* a watched pass then adds to an importance matrix */
};

struct runtime_result {
    struct runtime_vocabulary vocabulary;
    size_t token_count;         /* of a text, which were written only if all had room */
    struct gate_timing timing;  /* is added to */
    uint64_t digest;            /* of the bits of every output */
    uint64_t peak_rss;          /* without the copies of prefixes */
    size_t prefix_bytes;        /* that this pass's takes in one slot */
    size_t products;            /* that were watched */
    double multiply_adds;       /* of those */
    double inner_multiply_adds; /* the part that a backend inside the runtime did */
};

struct runtime_job {
    enum runtime_action action;
    char path[PATH_MAX]; /* a model stays loaded while this and `setup` stay the same */
    size_t threads;
    char target[PATH_MAX], format[16]; /* to convert */
    /* An importance matrix, or "". A conversion reads it. A pass writes it, from all that the
     * worker has gathered. */
    char imatrix[PATH_MAX];
    struct runtime_setup setup; /* to run */
    struct runtime_pass pass;
    size_t offsets[RUNTIME_PARTS], bytes[RUNTIME_PARTS];
    struct runtime_result result;
};

static inline void *runtime_job_part(struct runtime_job *job, enum runtime_part part)
{
    return job->bytes[part] ? (char *)job + job->offsets[part] : NULL;
}

#endif
