/* Attention against a cache of keys and values, as it lies in memory: softmax(q * k^T) * v. */
#ifndef QB_KERNELS_ATTENTION_ATTENTION_H
#define QB_KERNELS_ATTENTION_ATTENTION_H

#include "kernels/error.h"
#include "kernels/tier.h"

enum { QB_ATTENTION_MAX_WIDTH = 1024 };

/* Rows of one type, each of them contiguous, at any alignment. Strides count bytes. */
struct qb_heads {
    const void *data;
    uint32_t type;
    size_t width, rows, heads, streams;
    size_t row_stride, head_stride, stream_stride;
};

/* For token t of head h in stream s:
 *
 *     score[c] = scale * q[t] . k[row c]                for each column c below `depth`
 *     score[c] = soft_cap * tanh(score[c] / soft_cap)   unless soft_cap is 0
 *     score[c] += slope(h) * mask[t][c]
 *     y        = sum of e^score[c] * v[row c] / (sum of e^score[c] + e^sinks[h])
 *
 * A column is hidden where the mask is minus infinity or its row is negative. Nothing that k and v
 * hold there reaches y. A token that sees no column gets zeros. */
struct qb_attention_job {
    /* q is F32; k and v are F32, F16, BF16, Q8_0 or Q4_0. A head or stream of k and v serves a run
     * of adjacent ones of q. */
    struct qb_heads q, k, v;
    struct qb_heads mask; /* F16, or no `data`. Its heads and streams repeat */
    size_t depth;
    bool is_causal; /* the tokens are the last columns, and each hides those after its own */
    const int32_t *row_lists; /* [q.streams][depth]; if NULL, column c is row c */
    const float *sinks;       /* [q.heads], or NULL */
    float scale, soft_cap;
    float max_bias; /* of ALiBi's slopes, which are 1 unless this is positive */
    float *y;       /* [q.streams][q.rows][q.heads][v.width], dense */
};

/* How a job is cut into tasks. Its bits depend neither on the threads nor on who takes which task.
 * Callers read the first four members. */
struct qb_attention_schedule {
    size_t threads, scratch_bytes;
    const char *isa;     /* of the micro-kernels */
    bool rounds_queries; /* to int16, with one scale for each row; nothing else is ever rounded */

    struct qb_attention_job job;
    const struct qb_attention_kernels *kernels;
    /* A group is the adjacent heads of q that share their keys and values. Its queries are counted
     * token by token, and cut into bands (see band.h). */
    size_t groups, group_size, queries, bands;
    bool is_wide;
    size_t block_columns;
    /* A task is one stream, one span of groups, one chunk of their bands and one piece of the
     * columns. These count them. */
    size_t spans, chunks, pieces;
    size_t partials_at, threads_at, thread_bytes; /* in the scratch memory */
};

/* Fails for a job that is malformed, or that has no kernel. It follows none of the job's pointers.
 */
bool qb_attention_schedule(struct qb_attention_schedule *schedule,
                           const struct qb_attention_job *job, const struct qb_tier *tier,
                           size_t threads, struct qb_error *error);

/* The micro-kernel that it runs on, such as "attention_direct_q8_0_q8_0_int16_avx2". */
void qb_attention_name(const struct qb_attention_schedule *schedule, char *name, size_t size);

/* Here and below, `scratch` is aligned to a cache line, and holds anything. */
void qb_attend(const struct qb_attention_schedule *schedule, void *scratch);

/* The same in three steps, for a caller with threads of its own. Each ends before the next begins.
 * The first is called once, and the others once for each share below `threads`, at the same time or
 * in turn. The last has nothing to do unless qb_attention_merges(). */
void qb_attention_begin(const struct qb_attention_schedule *schedule, void *scratch);
void qb_attention_work(const struct qb_attention_schedule *schedule, void *scratch, size_t share);
void qb_attention_merge(const struct qb_attention_schedule *schedule, void *scratch, size_t share);

static inline bool qb_attention_merges(const struct qb_attention_schedule *schedule)
{
    return schedule->pieces > 1;
}

#endif
