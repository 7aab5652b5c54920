/* The interface through which quantbench checks and times every matrix product, its own too.
 *
 * A backend is a shared library that exports qb_backend_entry(). It runs in a process of its own,
 * and is called from one thread. Each struct starts with its size as its writer knew it, so that
 * later releases can append fields. This header needs nothing else of quantbench. */
#ifndef QUANTBENCH_BACKEND_H
#define QUANTBENCH_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* QB_UNSUPPORTED makes a skipped row, and QB_FAILED a rejected one. */
enum qb_status { QB_OK, QB_UNSUPPORTED, QB_FAILED };

/* To nearest. INT8 is symmetric, with one scale for 32 to 256 values, unless qb_plan says more. */
enum qb_rounding { QB_ROUND_NONE, QB_ROUND_F16, QB_ROUND_BF16, QB_ROUND_INT8 };

/* In place of a count of values: one int8 scale for each row, or one for all rows. */
enum { QB_GROUP_ROW = -1, QB_GROUP_TENSOR = -2 };

/* Valid until close. */
struct qb_host {
    uint32_t size;
    const char *options; /* "isa=avx2,layout=rows,activations=f16", or "" for the backend's best */
    const int *cpus;     /* OS indices, in the order to use them; may be empty */
    size_t cpu_count;
    char *message; /* a call that does not return QB_OK says why here */
    size_t message_size;
    /* Check `size` before reading these. They are 0 where the host does not know. */
    size_t l1_bytes, l2_bytes; /* the data caches of one core */
    size_t numa_nodes;         /* `cpus` takes turns on this many */
};

/* n rows of k, as GGUF stores them, at any alignment. */
struct qb_weights {
    uint32_t size,
        type; /* GGUF's id; a foreign layout under a reused id gets one from 0x10000 up */
    const void *blocks;
    size_t n, k;
    /* Check `size` before reading this. Unless NULL, it is as large as `blocks`, apart from them,
     * and yours until release: weights that you lay out here need no memory of your own. */
    void *room;
};

/* One of the products of multiply_all. */
struct qb_job {
    void *prepared;
    const float *x;
    size_t m;
    float *y;
};

/* Preset by the caller: nothing rounded, source needed. Strings stay valid until the next call. */
struct qb_plan {
    uint32_t size;
    enum qb_rounding x, w; /* what activations and weights are rounded to on the way */
    bool needs_source;     /* false: blocks may be freed after prepare */
    const char *kernel, *isa, *layout;
    const char *warning; /* why this is slower than the library can be, or NULL */
    /* Check `size` before writing any field from here on: see QB_PLAN_HAS. */
    const char *tuning; /* what it chose for this machine, or NULL */

    /* More about QB_ROUND_INT8. A group is the values in a row that share a scale: a count, a
     * QB_GROUP_ constant, or 0 for 32 to 256. */
    int32_t x_group, w_group;
    uint32_t x_levels; /* how many codes x may take, such as 128 for 7 bits; 0 for all */
    bool x_asymmetric; /* a group's codes span its least to its greatest value, and zero */

    enum qb_rounding y;    /* F16 or BF16: what finished outputs are rounded to */
    enum qb_rounding sums; /* F16: what products and partial sums are rounded to */
};

#define QB_PLAN_HAS(plan, field) \
    ((plan)->size >= offsetof(struct qb_plan, field) + sizeof((plan)->field))

/* Rows of one type, each of them contiguous, at any alignment. Row r of head h in stream s starts
 * r * row_stride + h * head_stride + s * stream_stride bytes after `data`. */
struct qb_rows {
    const void *data;
    uint32_t type; /* GGUF's id */
    size_t width, rows, heads, streams;
    size_t row_stride, head_stride, stream_stride;
};

/* y = softmax(q * k^T) * v, as ggml's FLASH_ATTN_EXT has it. For token t of head h in stream s:
 *
 *     score[c] = scale * q[t] . k[row c]                for each column c below `depth`
 *     score[c] = soft_cap * tanh(score[c] / soft_cap)   unless soft_cap is 0
 *     score[c] += slope(h) * mask[t][c]
 *     y        = sum of e^score[c] * v[row c] / (sum of e^score[c] + e^sinks[h])
 *
 * A column is hidden where the mask is minus infinity or its row is negative. Nothing that k and v
 * hold there reaches y, not even NaN. A token that sees no column gets zeros. */
struct qb_attention {
    uint32_t size;
    /* q is F32, with a row for each token. A head of k, or of v, serves a run of adjacent heads of
     * q, and so does a stream: their counts divide q's. */
    struct qb_rows q, k, v;
    /* F16, or no `data`. It is `depth` wide, has a row for each token, and repeats: the row is that
     * of head h % mask.heads and stream s % mask.streams. */
    struct qb_rows mask;
    size_t depth;
    /* [q.streams][depth]: the row of k and v for each column. If NULL, column c is row c. */
    const int32_t *row_lists;
    const float *sinks; /* [q.heads], or NULL */
    float scale, soft_cap;
    /* ALiBi. The slope is 1 unless this is positive. Then, with n the largest power of two up to
     * q.heads, it is 2^(-max_bias * i / n), where i is h + 1 below n and h - n + 0.5 from there. */
    float max_bias;
    float *y; /* [q.streams][q.rows][q.heads][v.width], dense */
};

/* Preset by the caller: nothing rounded, no scratch. Strings stay valid until the next call. */
struct qb_attention_plan {
    uint32_t size;
    size_t scratch_bytes;
    /* What the queries and the probabilities are rounded to on the way. INT8 is for queries alone.
     */
    enum qb_rounding q, p;
    uint32_t q_bits; /* of its codes, with the sign; 0 for 8 */
    int32_t q_group; /* the values that share a scale: a count, QB_GROUP_ROW, or 0 for 32 */
    const char *kernel, *isa;
    const char *warning; /* why this is slower than the library can be, or NULL */
};

/* One thread's place among threads that are already running. */
struct qb_team {
    int thread, threads;
    void (*wait)(void *barrier); /* returns once every thread has called it */
    void *barrier;
};

/* open, describe, close and all that follows close may be NULL. */
struct qb_backend {
    uint32_t size;
    const char *name, *version;
    enum qb_status (*open)(const struct qb_host *host, void **context);
    enum qb_status (*prepare)(void *context, const struct qb_weights *weights, void **prepared);
    /* y[m][n] = x[m][k] * W^T, both dense. Rounding and packing x belong here, on the clock. */
    enum qb_status (*multiply)(void *context, void *prepared, const float *x, size_t m, float *y,
                               int threads);
    void (*describe)(void *prepared, size_t m, struct qb_plan *plan);
    void (*release)(void *prepared);
    void (*close)(void *context);

    /* The rest serves a backend that runs inside llama.cpp. */
    /* Several products, each with the bits that multiply gives. They may share x, but no y overlaps
     * anything else. */
    enum qb_status (*multiply_all)(void *context, const struct qb_job *jobs, size_t count,
                                   int threads);
    /* Writes `rows` rows from row `first` as prepare got them, so that nobody has to keep those. It
     * is not called under a `layout` option. */
    void (*restore)(void *prepared, size_t first, size_t rows, void *blocks);
    /* Several contexts may multiply at once, with weights that any of them prepared. */
    bool is_reentrant;

    /* Attention: both of these, or neither. Planning follows no pointer of `attention` and asks
     * only which are NULL, so it may come before there is memory. QB_UNSUPPORTED declines. */
    enum qb_status (*plan_attention)(void *context, const struct qb_attention *attention,
                                     int threads, struct qb_attention_plan *plan);
    /* `scratch` is aligned to 64 bytes, holds anything, and is as large as planned for `threads`.
     */
    enum qb_status (*attend)(void *context, const struct qb_attention *attention, void *scratch,
                             int threads);
    /* The bits of attend, for an attention that planning accepted. All threads of the team call it
     * at once, with one context and one scratch, and it starts none. y is whole, and the scratch
     * free, when all have returned. */
    void (*attend_in_team)(void *context, const struct qb_attention *attention, void *scratch,
                           const struct qb_team *team);
    /* Likewise for multiply_all, with the same jobs on every thread. Thread 0's status counts. */
    enum qb_status (*multiply_in_team)(void *context, const struct qb_job *jobs, size_t count,
                                       const struct qb_team *team);
};

__attribute__((visibility("default"))) const struct qb_backend *qb_backend_entry(void);

#ifdef __cplusplus
}
#endif

#endif
