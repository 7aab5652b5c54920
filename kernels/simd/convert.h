/* Whole values in memory order: between the float types, and from packed blocks to f32. */
#ifndef QB_KERNELS_SIMD_CONVERT_H
#define QB_KERNELS_SIMD_CONVERT_H

#include "kernels/simd/floats.h"
#include "kernels/simd/unpack.h"
#include "kernels/transpose.h"

static void convert(uint32_t from, const uint8_t *in, size_t count, uint32_t to, uint8_t *out)
{
#define CONVERT(tuned)                                 \
    if (from == (tuned) && to == QB_F32)               \
        convert_as(tuned, in, count, QB_F32, out);     \
    if (from == QB_F32 && to == (tuned) && to != from) \
        convert_as(QB_F32, in, count, tuned, out);
    QB_TUNED_FLOAT_TYPES(CONVERT)
#undef CONVERT
}

/* Run r of a panel's block, as 32 lines of 16 floats. */
INLINE void expand_run(uint32_t type, const uint8_t *restrict at, size_t r, uint8_t *restrict out)
{
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        const struct run run = unpack(type, (struct block){at, v * LANES}, r);
        UNROLL
        for (size_t i = 0; i < QB_RUN; i++)
            store_f32(out + i * QB_CACHE_LINE + v * VECTOR_BYTES, run_value(type, &run, i));
    }
}

static void expand_packed_run(uint32_t type, const uint8_t *at, size_t r, uint8_t *out)
{
#define EXPAND(tuned)    \
    if (type == (tuned)) \
        expand_run(tuned, at, r, out);
    QB_TUNED_PACKED_TYPES(EXPAND)
#undef EXPAND
}

#endif
