#include "kernels/transpose.h"

#include <string.h>

#include "kernels/simd/compiler.h"

typedef uint32_t words __attribute__((vector_size(16)));
typedef uint16_t shorts __attribute__((vector_size(16)));

/* Transposes a square of 16 bytes a side, in instructions that every 64-bit CPU has. Each round
 * zips row i with the row half a square below it; log2(side) rounds make a transposition. */
INLINE void transpose_square(const uint8_t *from, size_t from_stride, uint8_t *to, size_t to_stride,
                             size_t size)
{
    const size_t side = 16 / size, rounds = size == 4 ? 2 : 3;
    words rows[8], zipped[8];
    UNROLL
    for (size_t i = 0; i < side; i++)
        memcpy(&rows[i], from + i * from_stride, 16);
    UNROLL
    for (size_t round = 0; round < rounds; round++) {
        UNROLL
        for (size_t i = 0; i < side / 2; i++) {
            words a = rows[i], b = rows[i + side / 2];
            if (size == 4) {
                zipped[2 * i] = SHUFFLE(words, a, b, 0, 4, 1, 5);
                zipped[2 * i + 1] = SHUFFLE(words, a, b, 2, 6, 3, 7);
            } else {
                zipped[2 * i] = (words)SHUFFLE(shorts, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
                zipped[2 * i + 1] = (words)SHUFFLE(shorts, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
            }
        }
        UNROLL
        for (size_t i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
    UNROLL
    for (size_t i = 0; i < side; i++)
        memcpy(to + i * to_stride, &rows[i], 16);
}

INLINE void transpose_items(const uint8_t *from, size_t from_stride, uint8_t *to, size_t to_stride,
                            size_t rows, size_t columns, size_t size)
{
    for (size_t c = 0; c < columns; c++)
#pragma GCC unroll 16
        for (size_t r = 0; r < rows; r++)
            memcpy(to + c * to_stride + r * size, from + r * from_stride + c * size, size);
}

INLINE void transpose_by_squares(const uint8_t *from, size_t from_stride, uint8_t *to,
                                 size_t to_stride, size_t rows, size_t columns, size_t size)
{
    const size_t side = 16 / size, tall = rows - rows % side, wide = columns - columns % side;
    for (size_t c = 0; c < wide; c += side)
#pragma GCC unroll 4
        for (size_t r = 0; r < tall; r += side)
            transpose_square(from + r * from_stride + c * size, from_stride,
                             to + c * to_stride + r * size, to_stride, size);
    if (wide < columns)
        transpose_items(from + wide * size, from_stride, to + wide * to_stride, to_stride, tall,
                        columns - wide, size);
    if (tall < rows)
        transpose_items(from + tall * from_stride, from_stride, to + tall * size, to_stride,
                        rows - tall, columns, size);
}

INLINE void transpose_each(struct qb_transposition t, size_t size)
{
    for (size_t i = 0; i < t.count; i++, t.from += t.from_step, t.to += t.to_step) {
        if (size == 2 || size == 4)
            transpose_by_squares(t.from, t.from_stride, t.to, t.to_stride, t.rows, t.columns, size);
        else
            transpose_items(t.from, t.from_stride, t.to, t.to_stride, t.rows, t.columns, size);
    }
}

void qb_transpose_each(const struct qb_transposition *t)
{
    if (t->size == 4)
        transpose_each(*t, 4);
    else if (t->size == 2)
        transpose_each(*t, 2);
    else if (t->size == 1)
        transpose_each(*t, 1);
    else
        transpose_each(*t, t->size);
}
