/* The pieces that blocks are made of. Nothing in a block is aligned. */
#ifndef QB_KERNELS_CODECS_FIELDS_H
#define QB_KERNELS_CODECS_FIELDS_H

#include <math.h>
#include <stddef.h>

#include "kernels/half.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Blocks are little-endian, and are read in place."
#endif

/* The `width` bits of `word` from bit `at`. */
static inline int bits(uint32_t word, size_t at, size_t width)
{
    return (int)(word >> at & ((1U << width) - 1));
}

static inline uint16_t load_u16(const uint8_t *bytes)
{
    uint16_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline uint32_t load_u32(const uint8_t *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline float load_half(const uint8_t *bytes)
{
    return qb_f16_to_f32(load_u16(bytes));
}

/* Stores the nearest finite half, and returns it. */
static inline float store_half(uint8_t *bytes, float value)
{
    uint16_t half = qb_f32_to_f16(fabsf(value) < 65504 ? value : copysignf(65504, value));
    memcpy(bytes, &half, sizeof half);
    return qb_f16_to_f32(half);
}

/* Where one part of each code is kept. Bytes are taken in runs of `run`, and a run is swept
 * 8 / `width` times, lowest bits first. So with a width of 4 and a run of 16:
 *
 *     byte      0  1 ... 15 | 16 17 ... 31
 *     low bits  0  1 ... 15 | 32 33 ... 47
 *     high bits 16 17 .. 31 | 48 49 ... 63
 */
struct plane {
    size_t at, run;
    unsigned width, shift; /* the part is bits `shift` to `shift + width - 1` of the code */
};

/* Adds the plane's part to each of `count` codes, which start as zeros. */
static inline void read_plane(const uint8_t *restrict block, struct plane plane, size_t count,
                              uint8_t *restrict codes)
{
    for (const uint8_t *run = block + plane.at, *end = codes + count; codes < end; run += plane.run)
        for (size_t bit = 0; bit < 8; bit += plane.width, codes += plane.run)
            for (size_t i = 0; i < plane.run; i++)
                codes[i] |= (uint8_t)(bits(run[i], bit, plane.width) << plane.shift);
}

static inline void write_plane(const uint8_t *restrict codes, struct plane plane, size_t count,
                               uint8_t *restrict block)
{
    uint8_t *run = memset(block + plane.at, 0, count * plane.width / 8);
    for (const uint8_t *end = codes + count; codes < end; run += plane.run)
        for (size_t bit = 0; bit < 8; bit += plane.width, codes += plane.run)
            for (size_t i = 0; i < plane.run; i++)
                run[i] |= (uint8_t)(bits(codes[i], plane.shift, plane.width) << bit);
}

/* value = (code - zero) * scale - minimum. In this order, zeros get the signs that ggml's do. */
static inline void scale_codes(const uint8_t *restrict codes, size_t count, int zero, float scale,
                               float minimum, float *restrict values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(codes[i] - zero) * scale - minimum;
}

static inline void repeat(float value, size_t count, float *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = value;
}

#endif
