#include "kernels/gather.h"

#include <inttypes.h>

#include "kernels/fast_decode.h"
#include "kernels/simd/compiler.h"

static bool check_ids(const uint32_t *ids, size_t count, size_t rows, struct qb_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] >= rows)
            return qb_fail(error, "token %zu asks for row %" PRIu32 " of a table of %zu", i, ids[i],
                           rows);
    return true;
}

/* The rows are far apart and short, so no hardware prefetcher finds the next in time. */
static void prefetch(const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += QB_CACHE_LINE)
        __builtin_prefetch((const uint8_t *)from + i);
}

/* The values in 16 bytes of codes. The loops have fixed lengths, so compilers vectorise them. */
INLINE void decode_codes(unsigned bits, const uint8_t *restrict codes, float zero_point,
                         float scale, float *restrict out)
{
    const size_t per_byte = 8 / bits;
    uint8_t apart[16 * 4];
    for (size_t i = 0; i < 16; i++) {
        UNROLL
        for (size_t j = 0; j < per_byte; j++)
            apart[i * per_byte + j] = (uint8_t)(codes[i] >> j * bits & ((1U << bits) - 1));
    }
    for (size_t i = 0; i < 16 * per_byte; i++)
        out[i] = ((float)apart[i] - zero_point) * scale;
}

INLINE void decode_row_as(unsigned bits, const struct qb_nbits *row, float *out)
{
    const size_t blocks = qb_nbits_blocks(row), block_bytes = row->format.block_size * bits / 8;
    const uint8_t *codes = row->codes, *packed = row->zero_points;
    for (size_t b = 0; b < blocks; b++) {
        const float zero_point =
            row->format.fidelity == QB_NBITS_AFFINE
                ? ((const float *)row->zero_points)[b]
                : (float)((unsigned)packed[b * bits / 8] >> b * bits % 8 & ((1U << bits) - 1));
        for (size_t i = 0; i < block_bytes; i += 16, codes += 16, out += 16 * 8 / bits)
            decode_codes(bits, codes, zero_point, row->scales[b], out);
    }
}

bool qb_nbits_gather(const struct qb_nbits *table, const uint32_t *ids, size_t count, float *out,
                     struct qb_error *error)
{
    if (!check_ids(ids, count, table->n, error))
        return false;
    for (size_t i = 0; i < count; i++, out += table->k) {
        const struct qb_nbits row = qb_nbits_rows(table, ids[i], 1);
        const struct qb_nbits next = qb_nbits_rows(table, ids[qb_min(i + 1, count - 1)], 1);
        prefetch(next.codes, qb_nbits_code_bytes(table));
        prefetch(next.scales, qb_nbits_blocks(table) * sizeof(float));
        prefetch(next.zero_points, qb_nbits_zero_point_bytes(table));
        if (table->format.bits == 8)
            decode_row_as(8, &row, out);
        else if (table->format.bits == 4)
            decode_row_as(4, &row, out);
        else
            decode_row_as(2, &row, out);
    }
    return true;
}

bool qb_gather(const struct qb_tensor *table, const uint32_t *ids, size_t count, float *out,
               unsigned features, struct qb_error *error)
{
    if (table->layout == QB_LAYOUT_NBITS) {
        const struct qb_nbits matrix = qb_tensor_nbits(table);
        return qb_nbits_gather(&matrix, ids, count, out, error);
    }
    if (!qb_tensor_require_layout(table, QB_LAYOUT_ROWS, "a gather", error) ||
        !check_ids(ids, count, table->extents[1], error))
        return false;
    const struct qb_type *f32 = qb_type_by_id(QB_F32);
    const size_t k = table->extents[0], row_bytes = qb_tensor_row_bytes(table);
    const uint8_t *rows = table->data;
    for (size_t i = 0; i < count; i++) {
        prefetch(rows + ids[qb_min(i + 1, count - 1)] * row_bytes, row_bytes);
        qb_fast_decode(table->type, rows + ids[i] * row_bytes, k, f32, out + i * k, features);
    }
    return true;
}
