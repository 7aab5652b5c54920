/* Whole values in memory order: between the float types, and from packed blocks to f32. */
#ifndef QB_KERNELS_SIMD_CONVERT_H
#define QB_KERNELS_SIMD_CONVERT_H

#include "kernels/simd/unpack.h"
#include "kernels/transpose.h"

INLINE size_t float_bytes(uint32_t type)
{
    return type == QB_F32 ? 4 : 2;
}

INLINE vf32 load_as(uint32_t type, const uint8_t *from)
{
    return type == QB_F32   ? load_f32(from)
           : type == QB_F16 ? load_f16(from)
                            : (vf32)(load_u16(from) << 16);
}

/* To nearest bf16, in the upper half of each lane. A NaN stays one. */
INLINE vu32 round_to_bf16(vf32 values)
{
    const vu32 raw = (vu32)values;
    return choose((vi32)(raw & 0x7FFFFFFFU) > 0x7F800000, raw | 0x00400000U,
                  raw + 0x7FFFU + (raw >> 16 & 1)) &
           0xFFFF0000U;
}

INLINE void store_as(uint32_t type, uint8_t *to, vf32 values)
{
    typedef uint16_t halves __attribute__((vector_size(2 * LANES)));
    if (type == QB_F32) {
        store_f32(to, values);
    } else if (type == QB_F16) {
        store_f16(to, values);
    } else {
        const halves narrow = __builtin_convertvector(round_to_bf16(values) >> 16, halves);
        memcpy(to, &narrow, sizeof narrow);
    }
}

INLINE void convert_as(uint32_t from, const uint8_t *in, size_t count, uint32_t to, uint8_t *out)
{
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        store_as(to, out + i * float_bytes(to), load_as(from, in + i * float_bytes(from)));
    if (i < count) {
        uint8_t last[VECTOR_BYTES] = {0};
        memcpy(last, in + i * float_bytes(from), (count - i) * float_bytes(from));
        store_as(to, last, load_as(from, last));
        memcpy(out + i * float_bytes(to), last, (count - i) * float_bytes(to));
    }
}

static void convert(uint32_t from, const uint8_t *in, size_t count, uint32_t to, uint8_t *out)
{
#define CONVERT(tuned)                             \
    if (from == (tuned) && to == QB_F32)           \
        convert_as(tuned, in, count, QB_F32, out); \
    else if (to == (tuned) && from == QB_F32)      \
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
