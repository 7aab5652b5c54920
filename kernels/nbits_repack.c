/* From GGUF's blocks to the `nbits` layout. It shares no code with the reference decoders, which
 * judge it; kernels/codecs/ draws each type's block. */
#include <math.h>
#include <string.h>

#include "kernels/cpu.h"
#include "kernels/fast_decode.h"
#include "kernels/half.h"
#include "kernels/nbits.h"
#include "kernels/simd/compiler.h"

typedef uint8_t bytes __attribute__((vector_size(16)));
typedef uint16_t pairs __attribute__((vector_size(16)));

/* The next free place in each array. Rows follow each other without a gap in all three. */
struct cursor {
    uint8_t *codes;
    float *scales, *affine_zero_points;
};

INLINE bytes bytes_at(const uint8_t *from)
{
    bytes loaded;
    memcpy(&loaded, from, sizeof loaded);
    return loaded;
}

INLINE float half_at(const uint8_t *from)
{
    return qb_f16_to_f32((uint16_t)(from[0] | from[1] << 8));
}

INLINE void put_bytes(struct cursor *to, bytes codes)
{
    memcpy(to->codes, &codes, sizeof codes);
    to->codes += sizeof codes;
}

/* 32 codes, neighbours sharing a byte. */
INLINE void put_nibbles(struct cursor *to, bytes first, bytes second)
{
    const pairs a = (pairs)first | (pairs)first >> 4, b = (pairs)second | (pairs)second >> 4;
    put_bytes(to, SHUFFLE(bytes, a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30));
}

/* 32 values of code * scale - minimum. With a scale of 0 no zero point gives the minimum, so such
 * a block gets a scale of 1 and codes of 0. */
INLINE void put_affine(struct cursor *to, bytes first, bytes second, float scale, float minimum)
{
    if (scale == 0) {
        first = second = (bytes){0};
        scale = 1;
    }
    put_nibbles(to, first, second);
    *to->scales++ = scale;
    *to->affine_zero_points++ = minimum / scale;
}

INLINE void repack_q4_0(const uint8_t *block, struct cursor *to)
{
    put_nibbles(to, bytes_at(block + 2) & 15, bytes_at(block + 2) >> 4);
    *to->scales++ = half_at(block);
}

INLINE void repack_q4_1(const uint8_t *block, struct cursor *to)
{
    const bytes codes = bytes_at(block + 4);
    put_affine(to, codes & 15, codes >> 4, half_at(block), -half_at(block + 2));
}

/* All ones in byte i if bit i of the two bytes at `from` is set. */
INLINE bytes spread_bits(const uint8_t *from)
{
    typedef uint64_t halves __attribute__((vector_size(16)));
    const uint64_t each_byte = 0x0101010101010101U;
    const bytes copies = (bytes)(halves){from[0] * each_byte, from[1] * each_byte};
    const bytes wanted = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    return (bytes)((copies & wanted) == wanted);
}

INLINE void repack_q5_0(const uint8_t *block, struct cursor *to)
{
    put_bytes(to, (bytes_at(block + 6) & 15) | (spread_bits(block + 2) & 16));
    put_bytes(to, bytes_at(block + 6) >> 4 | (spread_bits(block + 4) & 16));
    *to->scales++ = half_at(block);
}

INLINE void repack_q8_0(const uint8_t *block, struct cursor *to)
{
    put_bytes(to, bytes_at(block + 2) ^ 0x80);
    put_bytes(to, bytes_at(block + 18) ^ 0x80);
    *to->scales++ = half_at(block);
}

/* Scale g of the eight from `four`, or minimum g; `nibble` is 0 for scales and 4 for minimums. */
INLINE float six_bits(const uint8_t *four, const uint8_t *low_bits, unsigned nibble, size_t g)
{
    return (float)(g < 4 ? four[g] & 63 : (low_bits[g - 4] >> nibble & 15) | four[g - 4] >> 6 << 4);
}

INLINE void repack_q4_k(const uint8_t *block, struct cursor *to)
{
    const float d = half_at(block), dmin = half_at(block + 2);
    UNROLL
    for (size_t g = 0; g < 8; g++) {
        const uint8_t *codes = block + 16 + g / 2 * 32;
        const unsigned shift = g % 2 * 4;
        put_affine(to, bytes_at(codes) >> shift & 15, bytes_at(codes + 16) >> shift & 15,
                   d * six_bits(block + 4, block + 12, 0, g),
                   dmin * six_bits(block + 8, block + 12, 4, g));
    }
}

INLINE void repack_q6_k(const uint8_t *block, struct cursor *to)
{
    const float d = half_at(block + 208);
    UNROLL
    for (size_t g = 0; g < 16; g++) {
        const bytes low = bytes_at(block + g / 8 * 64 + g % 4 * 16) >> (g / 4 % 2 * 4) & 15;
        const bytes high = bytes_at(block + 128 + g / 8 * 32 + g % 2 * 16) >> (g / 2 % 4 * 2) & 3;
        put_bytes(to, low | high << 4);
        *to->scales++ = d * (float)(int8_t)block[192 + g];
    }
}

INLINE void repack_iq4_nl(const uint8_t *block, struct cursor *to)
{
    static const uint8_t levels_plus_128[16] = {1,   24,  45,  63,  79,  93,  106, 118,
                                                129, 141, 153, 166, 181, 197, 217, 241};
    for (size_t i = 0; i < 16; i++) {
        to->codes[i] = levels_plus_128[block[2 + i] & 15];
        to->codes[16 + i] = levels_plus_128[block[2 + i] >> 4];
    }
    to->codes += 32;
    *to->scales++ = half_at(block);
}

/* Writes the low nibble of each byte through `table`, then the high one. */
INLINE void put_doubled(struct cursor *to, const uint8_t *from, size_t count, const uint8_t *table)
{
    for (size_t i = 0; i < count; i++) {
        *to->codes++ = table[from[i] & 15];
        *to->codes++ = table[from[i] >> 4];
    }
}

/* A sign bit becomes the code 0 or 2, either side of the zero point 1. */
INLINE void repack_q1_0(const uint8_t *block, struct cursor *to)
{
    static const uint8_t four_codes[16] = {0x00, 0x02, 0x08, 0x0A, 0x20, 0x22, 0x28, 0x2A,
                                           0x80, 0x82, 0x88, 0x8A, 0xA0, 0xA2, 0xA8, 0xAA};
    put_doubled(to, block + 2, 16, four_codes);
    *to->scales++ = half_at(block);
}

/* Two bits q become the code 2q around the zero point 3, and a block becomes two. */
INLINE void repack_q1_0_tencent(const uint8_t *block, struct cursor *to)
{
    static const uint8_t two_codes[16] = {0x00, 0x02, 0x04, 0x06, 0x20, 0x22, 0x24, 0x26,
                                          0x40, 0x42, 0x44, 0x46, 0x60, 0x62, 0x64, 0x66};
    put_doubled(to, block + 2, 128, two_codes);
    *to->scales++ = half_at(block);
    *to->scales++ = half_at(block);
}

static void keep_codes(const struct qb_type *type, const uint8_t *block, size_t count,
                       struct cursor to)
{
    const uint32_t id = type->id;
    const size_t step = type->block_bytes;
    for (const uint8_t *end = block + qb_type_bytes(type, count); block < end; block += step) {
        /* clang-format off */
        switch (id) {
        case QB_Q4_0:         repack_q4_0(block, &to); break;
        case QB_Q4_1:         repack_q4_1(block, &to); break;
        case QB_Q5_0:         repack_q5_0(block, &to); break;
        case QB_Q8_0:         repack_q8_0(block, &to); break;
        case QB_Q4_K:         repack_q4_k(block, &to); break;
        case QB_Q6_K:         repack_q6_k(block, &to); break;
        case QB_IQ4_NL:       repack_iq4_nl(block, &to); break;
        case QB_Q1_0:         repack_q1_0(block, &to); break;
        case QB_Q1_0_TENCENT: repack_q1_0_tencent(block, &to); break;
        default:              __builtin_trap();
        }
        /* clang-format on */
    }
}

/* Rounds 32 values and returns their scale, which is not finite if one of them is not. */
static float round_block(const float *restrict values, uint8_t *restrict codes)
{
    int32_t largest = 0; /* the bits of magnitudes order as they do, with NaN on top */
    for (size_t i = 0; i < 32; i++) {
        const int32_t magnitude = (int32_t)(qb_float_bits(values[i]) & 0x7FFFFFFFU);
        largest = magnitude > largest ? magnitude : largest;
    }
    float scale = qb_bits_float((uint32_t)largest) / 127;
    if (fpclassify(scale) == FP_SUBNORMAL || (scale == 0 && largest))
        scale = nextafterf(scale, 1); /* rounded down this coarsely, it would let codes wrap */

    /* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. */
    const float divisor = scale == 0 ? 1 : scale, rounder = 0x1.8p23F + 128;
    for (size_t i = 0; i < 32; i++)
        codes[i] = (uint8_t)qb_float_bits(values[i] / divisor + rounder);
    return scale;
}

static void requantize(const struct qb_type *type, const uint8_t *blocks, size_t count,
                       struct cursor to)
{
    const struct qb_type *f32 = qb_type_by_id(QB_F32);
    const unsigned features = qb_cpu_features();
    float values[4096];
    for (size_t done = 0; done < count; done += QB_COUNT(values)) {
        const size_t step = qb_min(QB_COUNT(values), count - done);
        qb_fast_decode(type, blocks + qb_type_bytes(type, done), step, f32, values, features);
        for (size_t i = 0; i < step; i += 32)
            *to.scales++ = round_block(values + i, to.codes + done + i);
    }
}

void qb_nbits_repack(const struct qb_type *type, const void *blocks, const struct qb_nbits *to)
{
    const struct qb_nbits_format format = to->format;
    const struct cursor start = {to->codes, to->scales, to->zero_points};
    if (format.fidelity == QB_NBITS_REQUANTIZED)
        requantize(type, blocks, to->n * to->k, start);
    else
        keep_codes(type, blocks, to->n * to->k, start);

    /* The padding of each row gets the zero point too: GatherBlockQuantized has been seen to read
     * the array as one run without padding. */
    if (format.fidelity != QB_NBITS_AFFINE)
        memset(to->zero_points, format.zero_point * (0xFF / ((1 << format.bits) - 1)),
               to->n * qb_nbits_zero_point_bytes(to));
}
