/* The primitives of simd/vector.h in generic vectors, which the compiler maps to whatever the
 * baseline CPU has. */
#ifndef QB_KERNELS_PORTABLE_VECTOR_H
#define QB_KERNELS_PORTABLE_VECTOR_H

#define LANES 4
#include "kernels/half.h"
#include "kernels/simd/vector.h"

enum { REGISTERS = 16 };

INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 c)
{
    return a * b + c;
}

INLINE vf32 multiply_add_word(vf32 w, const uint8_t *x, size_t i, vf32 sum)
{
    return w * broadcast_f32(x + 4 * i) + sum;
}

INLINE vu32 load_u16(const uint8_t *from)
{
    uint16_t halves __attribute__((vector_size(2 * LANES)));
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, vu32);
}

INLINE vf32 load_f16(const uint8_t *from)
{
    const vu32 halves = load_u16(from), rest = halves & 0x7FFF;
    const vu32 normal = (rest << 13) + (112U << 23) + ((vu32)((vi32)rest >= 0x7C00) & 112U << 23);
    const vu32 subnormal = (vu32)(to_f32((vi32)rest) * 0x1p-24F);
    return (vf32)((halves ^ rest) << 16 | choose((vi32)rest < 0x0400, subnormal, normal));
}

INLINE void store_f16(uint8_t *to, vf32 values)
{
    uint16_t halves[LANES];
    for (size_t i = 0; i < LANES; i++)
        halves[i] = qb_f32_to_f16(values[i]);
    memcpy(to, halves, sizeof halves);
}

/* Not inlined, as the baseline has no such instruction and each use is 16 scalar steps. */
static __attribute__((noinline, unused)) vu8 look_up_bytes(vu8 table, vu8 indices)
{
    vu8 picked = {0};
    for (size_t i = 0; i < VECTOR_BYTES; i++)
        picked[i] = indices[i] & 0x80 ? 0 : table[indices[i] & 15];
    return picked;
}

INLINE vu32 look_up(vu32 table, vu32 indices)
{
    return (vu32)look_up_bytes((vu8)table, (vu8)indices);
}

#endif
