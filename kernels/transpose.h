/* Transposition of a matrix of small items: the one operation behind every layout. */
#ifndef QB_KERNELS_TRANSPOSE_H
#define QB_KERNELS_TRANSPOSE_H

#include <stddef.h>
#include <stdint.h>

/* Copies the `size`-byte item at from + r * from_stride + c * size to to + c * to_stride + r *
 * size, for r < rows and c < columns. It does so `count` times, moving on by the steps. Strides and
 * steps count bytes, and nothing need be aligned. */
struct qb_transposition {
    const uint8_t *from;
    size_t from_stride, from_step;
    uint8_t *to;
    size_t to_stride, to_step;
    size_t rows, columns, size, count;
};

void qb_transpose_each(const struct qb_transposition *transposition);

static inline void qb_transpose(const uint8_t *from, size_t from_stride, uint8_t *to,
                                size_t to_stride, size_t rows, size_t columns, size_t size)
{
    qb_transpose_each(
        &(struct qb_transposition){from, from_stride, 0, to, to_stride, 0, rows, columns, size, 1});
}

#endif
