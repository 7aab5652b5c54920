/* From rows in the `nbits` layout to the form that tiles read.
 *
 * No tile is written for this layout. Its codes are moved around the zero of a GGUF type, its twin,
 * whose tile and packing of x then serve. The codes of a byte stay apart, so the driver orders x to
 * match: see nbits_product.c. */
#ifndef QB_KERNELS_SIMD_NBITS_EXPAND_H
#define QB_KERNELS_SIMD_NBITS_EXPAND_H

#include "kernels/simd/quads.h"
#include "kernels/simd/unpack.h"

/* One of the three arrays, for LANES rows. */
struct lane_rows {
    const uint8_t *of[LANES];
    size_t row_bytes;
};

/* Lanes beyond the matrix repeat its last row. */
INLINE struct lane_rows lane_rows(const void *array, size_t row_bytes, size_t first, size_t n)
{
    struct lane_rows rows;
    rows.row_bytes = row_bytes;
    for (size_t i = 0; i < LANES; i++)
        rows.of[i] = (const uint8_t *)array + qb_min(first + i, n - 1) * row_bytes;
    return rows;
}

/* words[j] gets each row's word j from byte `at`. */
INLINE void load_columns(const struct lane_rows *rows, size_t at, vu32 words[4])
{
    vu32 quads[4];
    UNROLL
    for (size_t i = 0; i < 4; i++) {
        const uint8_t *from[LANES / 4];
        UNROLL
        for (size_t q = 0; q < LANES / 4; q++)
            from[q] = rows->of[4 * q + i] + at;
        quads[i] = load_quads(from);
    }
    UNROLL
    for (size_t j = 0; j < 4; j++)
        words[j] = transposed(quads, j);
}

/* Loads the fields of four blocks from `block`, and fetches as much for the rows `ahead` on. */
INLINE void load_fields(const struct lane_rows *rows, size_t field_bits, size_t block, size_t ahead,
                        vu32 words[4])
{
    const size_t at = block * field_bits / 8, bytes = 4 * field_bits / 8;
    load_columns(rows, at, words);
    prefetch_far((uintptr_t)rows->of[0] + ahead * rows->row_bytes + LANES * at, LANES * bytes);
}

/* The scales and zero points of four blocks. */
struct four_blocks {
    vu32 scales[4], zero_points[4]; /* packed zero points all fit in the first */
};

/* Run r of the rows, which starts in block b of `blocks`. */
INLINE struct run unpack_nbits(uint32_t twin, unsigned width, const struct lane_rows *codes,
                               size_t r, const struct four_blocks *blocks, size_t b)
{
    const struct format format = format_of(twin);
    const size_t planes = 8 / width;
    struct run run = {0};
    vu32 words[RUN_WORDS];
    vu8 moves[2] = {0}; /* from the zero point to the twin's zero */
    load_columns(codes, r * 4 * width, words);
    if (width == 8)
        load_columns(codes, r * 4 * width + 16, words + 4);
    UNROLL
    for (size_t g = 0; g < format.groups; g++) {
        run.scale[g] = (vf32)blocks->scales[b + g];
        if (format.has_offset) {
            run.offset[g] = -(vf32)blocks->zero_points[b + g] * run.scale[g];
        } else {
            const vu32 zero_point = (vu32)bits(blocks->zero_points[0], (b + g) * width, width);
            moves[g] = format.zero - (vu8)(zero_point * 0x01010101U);
        }
    }
    UNROLL
    for (size_t j = 0; j < RUN_WORDS; j++)
        run.codes[j] = (vu32)((vu8)byte_bits(words[j / planes], j % planes * width, width, 0) +
                              moves[j * format.groups / RUN_WORDS]);
    return run;
}

/* Writes LANES rows of run r into an expanded panel. */
typedef void run_writer(uint32_t twin, const struct run *run, size_t r, uint8_t *out);

INLINE void expand_lanes(run_writer *write, uint32_t twin, unsigned width,
                         const struct qb_nbits_expand_job *job, size_t v)
{
    const struct qb_nbits *w = job->weights;
    const size_t row = job->row + v * LANES, zero_bits = format_of(twin).has_offset ? 32 : width;
    const size_t scale_bytes = qb_nbits_blocks(w) * sizeof(float),
                 zero_bytes = qb_nbits_zero_point_bytes(w);
    const struct lane_rows codes = lane_rows(w->codes, qb_nbits_code_bytes(w), row, w->n),
                           scales = lane_rows(w->scales, scale_bytes, row, w->n),
                           zero_points = lane_rows(w->zero_points, zero_bytes, row, w->n);
    const int block_shift = __builtin_ctz(w->format.block_size);
    const size_t first_run = job->first / QB_RUN;

    struct four_blocks blocks = {0};
    for (size_t r = 0, loaded = SIZE_MAX; r < job->k / QB_RUN; r++) {
        const size_t block = (first_run + r) * QB_RUN >> block_shift;
        if (loaded != block - block % 4) {
            loaded = block - block % 4;
            load_fields(&scales, 32, loaded, job->strip_rows, blocks.scales);
            load_fields(&zero_points, zero_bits, loaded, job->strip_rows, blocks.zero_points);
        }
        if (v == 0)
            prefetch_run(&job->prefetch, r);
        const struct run run = unpack_nbits(twin, width, &codes, first_run + r, &blocks, block % 4);
        write(twin, &run, r, job->out + v * VECTOR_BYTES);
    }
}

INLINE void nbits_expand_with(run_writer *write, const struct qb_nbits_expand_job *job)
{
    const struct qb_nbits_format format = job->weights->format;
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        const uint32_t twin = qb_nbits_twin(format);
        if (twin == QB_Q4_1)
            expand_lanes(write, QB_Q4_1, 4, job, v);
        else if (twin == QB_Q6_K)
            expand_lanes(write, QB_Q6_K, 8, job, v);
        else if (twin == QB_Q8_0)
            expand_lanes(write, QB_Q8_0, 8, job, v);
        else if (format.bits == 4)
            expand_lanes(write, QB_Q4_0, 4, job, v);
        else
            expand_lanes(write, QB_Q4_0, 2, job, v);
    }
}

#endif
