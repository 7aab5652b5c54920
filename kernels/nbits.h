/* The `nbits` layout: weights as ONNX Runtime's MatMulNBits and GatherBlockQuantized read them.
 *
 * A value is (code - zero point) * scale. Each row is cut into blocks, and there are three arrays:
 *
 *     codes        [n][blocks][block_size * bits / 8]  neighbours share a byte, lowest bits first
 *     scales       [n][blocks]                         f32
 *     zero points  [n][ceil(blocks * bits / 8)]        packed like codes; or [n][blocks] of f32
 *
 * The operators let zero points be left out, and their back ends then disagree on the default. Here
 * the three arrays are cut from one block of memory, so no matrix exists without them. */
#ifndef QB_KERNELS_NBITS_H
#define QB_KERNELS_NBITS_H

#include "kernels/error.h"
#include "kernels/memory.h"
#include "kernels/types.h"

/* ONNX Runtime takes larger blocks, and silently computes wrong numbers from them. */
enum { QB_NBITS_MAX_BLOCK = 256 };

enum qb_nbits_fidelity {
    QB_NBITS_LOSSLESS,    /* every value equals the source's */
    QB_NBITS_AFFINE,      /* the source's codes, with an f32 zero point for each block */
    QB_NBITS_REQUANTIZED, /* decoded, then rounded to 127 steps on either side of zero */
};

struct qb_nbits_format {
    enum qb_nbits_fidelity fidelity;
    unsigned bits; /* 2, 4 or 8 */
    unsigned block_size;
    uint8_t zero_point; /* of every block, unless AFFINE */
};

struct qb_nbits {
    struct qb_nbits_format format;
    size_t n, k;
    uint8_t *codes;
    float *scales;
    void *zero_points;
};

/* What a packed type becomes. */
struct qb_nbits_format qb_nbits_format_for(const struct qb_type *type);

/* The same, for GatherBlockQuantized or any other reader that takes no f32 zero points. */
struct qb_nbits_format qb_nbits_integer_format_for(const struct qb_type *type);

/* The memory for n rows of k, where k is whole blocks. It ends with a cache line of slack, so that
 * a vector may be loaded from any place in any of the arrays. */
size_t qb_nbits_bytes(struct qb_nbits_format format, size_t n, size_t k);

/* The matrix in that much `memory`, which is aligned for floats. */
struct qb_nbits qb_nbits_in(void *memory, struct qb_nbits_format format, size_t n, size_t k);

/* `count` of its rows from `first`, sharing its memory. */
struct qb_nbits qb_nbits_rows(const struct qb_nbits *matrix, size_t first, size_t count);

/* Fills all of `to` from GGUF's rows, at any alignment. Its format is one of the two for `type`. */
void qb_nbits_repack(const struct qb_type *type, const void *blocks, const struct qb_nbits *to);

/* The GGUF type whose kernels multiply a format. Every code less its zero point, if that is an
 * integer, has to lie among that type's levels, as it does after a repack. */
static inline uint32_t qb_nbits_twin(struct qb_nbits_format format)
{
    if (format.fidelity == QB_NBITS_AFFINE)
        return QB_Q4_1;
    return format.bits < 8 ? QB_Q4_0 : format.block_size == 16 ? QB_Q6_K : QB_Q8_0;
}

/* What one row has of each array. */

static inline size_t qb_nbits_blocks(const struct qb_nbits *matrix)
{
    return matrix->k / matrix->format.block_size;
}

static inline size_t qb_nbits_code_bytes(const struct qb_nbits *matrix)
{
    return matrix->k / 8 * matrix->format.bits;
}

static inline size_t qb_nbits_zero_point_bytes(const struct qb_nbits *matrix)
{
    return matrix->format.fidelity == QB_NBITS_AFFINE
               ? qb_nbits_blocks(matrix) * sizeof(float)
               : qb_divide_up(qb_nbits_blocks(matrix) * matrix->format.bits, 8);
}

#endif
