/* Loading and storing the three float types. */
#ifndef QB_KERNELS_SIMD_FLOATS_H
#define QB_KERNELS_SIMD_FLOATS_H

#include "kernels/simd/vector.h"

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

#endif
