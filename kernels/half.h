/* Scalar conversions between f32 and the two 16-bit formats, to nearest with ties to even. */
#ifndef QB_KERNELS_HALF_H
#define QB_KERNELS_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t qb_float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float qb_bits_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float qb_f16_to_f32(uint16_t half)
{
    uint32_t sign = (half & 0x8000U) << 16, rest = half & 0x7FFFU;
    if (rest >= 0x7C00)
        return qb_bits_float(sign | 0x7F800000U | rest << 13);
    if (rest < 0x0400)
        return qb_bits_float(sign | qb_float_bits((float)rest * 0x1p-24F));
    return qb_bits_float(sign | ((rest << 13) + (112U << 23)));
}

static inline uint16_t qb_f32_to_f16(float value)
{
    uint32_t sign = qb_float_bits(value) >> 16 & 0x8000U, rest = qb_float_bits(value) & 0x7FFFFFFFU;
    if (rest > 0x7F800000U)
        return (uint16_t)(sign | 0x7E00U);
    if (rest >= qb_float_bits(65520.0F))
        return (uint16_t)(sign | 0x7C00U);
    /* Floats from 0.5 up are 2^-24 apart, as subnormal halves are, so the addition rounds. */
    if (rest < qb_float_bits(0x1p-14F))
        return (uint16_t)(sign | (qb_float_bits(qb_bits_float(rest) + 0.5F) - qb_float_bits(0.5F)));
    return (uint16_t)(sign | (rest - (112U << 23) + 0xFFFU + (rest >> 13 & 1)) >> 13);
}

static inline float qb_bf16_to_f32(uint16_t half)
{
    return qb_bits_float((uint32_t)half << 16);
}

static inline uint16_t qb_f32_to_bf16(float value)
{
    uint32_t bits = qb_float_bits(value);
    if ((bits & 0x7FFFFFFFU) > 0x7F800000U)
        return (uint16_t)(bits >> 16 | 0x40U);
    return (uint16_t)((bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
}

#endif
