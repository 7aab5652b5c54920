/* One token against weights in the `nbits` layout, straight from their rows.
 *
 * A row is read in chunks of one vector. Here a lane is not an output but four bytes of codes, all
 * of one block, and it adds
 *
 *     scale * (sum of code * x  -  zero point * sum of x)
 *
 * to its part of the row's total. The token is laid out to match, as these vectors for each chunk:
 * a plane of x for each place that a code of `width` bits can have in a byte (int8) or in a lane
 * (floats), then each lane's sum of x, then the scale of its int8. */
#ifndef QB_KERNELS_SIMD_NBITS_GEMV_H
#define QB_KERNELS_SIMD_NBITS_GEMV_H

#include "kernels/simd/quads.h"
#include "kernels/simd/unpack.h"

INLINE size_t chunk_values(size_t width)
{
    return VECTOR_BYTES * 8 / width;
}

INLINE size_t x_planes(size_t width, bool int8)
{
    return (int8 ? 8 : 32) / width;
}

INLINE size_t x_chunk_bytes(size_t width, bool int8)
{
    return (x_planes(width, int8) + 1 + int8) * VECTOR_BYTES;
}

/* Where the token's lane number `lane`, counted through all chunks, has its word of the first
 * plane. */
INLINE size_t x_lane_at(size_t width, bool int8, size_t lane)
{
    return lane / LANES * x_chunk_bytes(width, int8) + lane % LANES * 4;
}

INLINE size_t token_bytes_for(bool int8, const struct qb_nbits *weights)
{
    const size_t width = weights->format.bits;
    return qb_divide_up(weights->k, chunk_values(width)) * x_chunk_bytes(width, int8);
}

/* The last chunk may hang over the end of the token. */
INLINE void clear_last_chunk(bool int8, const struct qb_nbits *weights, uint8_t *token)
{
    const size_t bytes = x_chunk_bytes(weights->format.bits, int8);
    memset(token + token_bytes_for(int8, weights) - bytes, 0, bytes);
}

/* What int8 and floats do differently. `dot` gives each lane's sum of code * x. */
struct arithmetic {
    bool int8;
    vf32 (*dot)(unsigned width, vu32 codes, const uint8_t *x);
};

/* Each lane's block within a chunk, which spans at most four. */
struct lane_blocks {
    bool all_the_same; /* known at compile time */
    vu32 float_bytes;  /* the places of the block's four bytes among 16 */
    vu32 first_bit;    /* of its packed zero point */
};

INLINE vf32 float_of_each_block(const uint8_t *floats, struct lane_blocks lanes)
{
    if (lanes.all_the_same)
        return broadcast_f32(floats);
    const uint8_t *const same[4] = {floats, floats, floats, floats};
    return (vf32)look_up(load_quads(same), lanes.float_bytes);
}

INLINE vf32 integer_of_each_block(const uint8_t *packed, size_t first_block, unsigned width,
                                  struct lane_blocks lanes)
{
    const size_t bit = first_block * width;
    const vu32 word = broadcast(packed + bit / 8);
    if (lanes.all_the_same && width == 8)
        return to_f32(bits(word, 0, width));
    return to_f32(bits(word >> (lanes.first_bit + (uint32_t)(bit % 8)), 0, width));
}

/* One row's arrays, and the sums of its lanes. */
struct stream {
    const uint8_t *codes, *scales, *zero_points;
    vf32 total;
};

struct chunk {
    struct lane_blocks lanes;
    size_t index, first_block;
    const uint8_t *x;
    const vu32 *in_row; /* a mask if the chunk hangs over the end of the row, or NULL */
};

INLINE void add_chunk(unsigned width, bool affine, struct arithmetic how, struct chunk chunk,
                      struct stream *row)
{
    enum { LOOKAHEAD = 1024 };
    const uint8_t *codes = row->codes + chunk.index * VECTOR_BYTES;
    const size_t float_at = chunk.first_block * sizeof(float);
    prefetch_near((uintptr_t)codes + LOOKAHEAD, 1);
    prefetch_near((uintptr_t)row->scales + float_at + LOOKAHEAD / 4, 1);
    if (affine)
        prefetch_near((uintptr_t)row->zero_points + float_at + LOOKAHEAD / 4, 1);

    const vf32 zero_point =
        affine ? float_of_each_block(row->zero_points + float_at, chunk.lanes)
               : integer_of_each_block(row->zero_points, chunk.first_block, width, chunk.lanes);
    const uint8_t *x_sum = chunk.x + x_planes(width, how.int8) * VECTOR_BYTES;
    vf32 sum = multiply_add(-zero_point, load_f32(x_sum), how.dot(width, load(codes), chunk.x));
    vf32 scale = float_of_each_block(row->scales + float_at, chunk.lanes);
    if (how.int8)
        scale *= load_f32(x_sum + VECTOR_BYTES);
    if (chunk.in_row) { /* the next row's NaN must stay there */
        sum = (vf32)((vu32)sum & *chunk.in_row);
        scale = (vf32)((vu32)scale & *chunk.in_row);
    }
    row->total = multiply_add(sum, scale, row->total);
}

INLINE float sum_of_lanes(vf32 lanes)
{
    typedef float four __attribute__((vector_size(16)));
    four parts[LANES / 4], sum = {0};
    memcpy(parts, &lanes, sizeof parts);
    UNROLL
    for (size_t i = 0; i < LANES / 4; i++)
        sum += parts[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* Walks several distant rows in step, because a core reads memory faster that way.
 * `one_block` promises that no chunk spans two. */
INLINE void nbits_gemv_as(unsigned width, bool affine, bool one_block, struct arithmetic how,
                          const struct qb_nbits *w, const uint8_t *token, float *y)
{
    enum { STREAMS = 4 };
    const size_t code_bytes = qb_nbits_code_bytes(w), whole = code_bytes / VECTOR_BYTES;
    const size_t scale_bytes = qb_nbits_blocks(w) * sizeof(float);
    const size_t zero_point_bytes = qb_nbits_zero_point_bytes(w);
    const size_t spacing = qb_divide_up(w->n, STREAMS);
    const int block_shift = __builtin_ctz(w->format.block_size);

    static const uint32_t ascending[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const vu32 block = load(ascending) * (32 / width) >> block_shift;
    const struct lane_blocks lanes = {one_block || LANES == 4, block * 0x04040404 + 0x03020100,
                                      block * width};
    const vu32 in_row = (vu32)(load(ascending) < (uint32_t)(code_bytes % VECTOR_BYTES / 4));

    for (size_t first = 0; first < spacing; first++) {
        struct stream rows[STREAMS];
        UNROLL
        for (size_t s = 0; s < STREAMS; s++) {
            const size_t row = qb_min(first + s * spacing, w->n - 1);
            rows[s] = (struct stream){w->codes + row * code_bytes,
                                      (const uint8_t *)w->scales + row * scale_bytes,
                                      (const uint8_t *)w->zero_points + row * zero_point_bytes,
                                      {0}};
        }
        struct chunk chunk = {.x = token, .lanes = lanes};
        while (chunk.index < whole) {
            UNROLL
            for (size_t s = 0; s < STREAMS; s++)
                add_chunk(width, affine, how, chunk, &rows[s]);
            chunk.x += x_chunk_bytes(width, how.int8);
            chunk.first_block = ++chunk.index * chunk_values(width) >> block_shift;
        }
        chunk.in_row = &in_row;
        UNROLL
        for (size_t s = 0; s < STREAMS; s++) {
            if (code_bytes % VECTOR_BYTES)
                add_chunk(width, affine, how, chunk, &rows[s]);
            y[qb_min(first + s * spacing, w->n - 1)] = sum_of_lanes(rows[s].total);
        }
    }
}

INLINE void nbits_gemv_for(struct arithmetic how, const struct qb_nbits *rows, const uint8_t *token,
                           float *y)
{
    if (rows->format.fidelity == QB_NBITS_AFFINE)
        nbits_gemv_as(4, true, false, how, rows, token, y);
    else if (rows->format.bits == 2)
        nbits_gemv_as(2, false, false, how, rows, token, y);
    else if (rows->format.bits == 4)
        nbits_gemv_as(4, false, false, how, rows, token, y);
    else if (LANES == 8 && rows->format.block_size >= chunk_values(8))
        nbits_gemv_as(8, false, true, how, rows, token, y);
    else
        nbits_gemv_as(8, false, false, how, rows, token, y);
}

#endif
