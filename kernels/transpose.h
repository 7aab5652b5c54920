/* Transposition of a matrix of small items: the one operation behind every layout. */
#ifndef QB_KERNELS_TRANSPOSE_H
#define QB_KERNELS_TRANSPOSE_H

#include <stddef.h>
#include <stdint.h>

/* Copies the `size`-byte item at from + r * from_stride + c * size to to + c * to_stride + r *
 * size, for r < rows and c < columns. Strides count bytes, and nothing need be aligned. */
void qb_transpose(const uint8_t *from, size_t from_stride, uint8_t *to, size_t to_stride,
                  size_t rows, size_t columns, size_t size);

#endif
