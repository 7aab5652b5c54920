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
    const int32_t *row_lists; /* [q.streams][depth]; if NULL, column c is row c */
    const float *sinks;       /* [q.heads], or NULL */
    float scale, soft_cap;
    float max_bias; /* of ALiBi's slopes, which are 1 unless this is positive */
    float *y;       /* [q.streams][q.rows][q.heads][v.width], dense */
};

#endif
