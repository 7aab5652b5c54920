/* Types with one scale to a block, and for the _1 types a value to add.
 *
 *     Q4_0  d | 32 nibbles                      (q - 8) * d
 *     Q4_1  d | m | 32 nibbles                  q * d + m
 *     Q5_0  d | 32 fifth bits | 32 nibbles      (q - 16) * d
 *     Q5_1  d | m | 32 fifth bits | 32 nibbles  q * d + m
 *     Q8_0  d | 32 signed bytes                 q * d
 *     Q8_1  d | sum | 32 signed bytes           q * d
 *     Q8_K  f32 d | 256 signed bytes | 16 sums  q * d
 */
#include "kernels/codecs/codecs.h"

#include "kernels/codecs/fields.h"
#include "kernels/codecs/fit.h"

enum { BLOCK = 32 };

struct format {
    size_t fifths_at; /* 0 in a 4-bit type */
    size_t nibbles_at;
    int zero; /* 0 in a type with an m */
};

static const struct format q4_0 = {0, 2, 8}, q4_1 = {0, 4, 0}, q5_0 = {2, 6, 16}, q5_1 = {4, 8, 0};

static struct plane nibbles(struct format format)
{
    return (struct plane){.at = format.nibbles_at, .run = 16, .width = 4};
}

static struct plane fifths(struct format format)
{
    return (struct plane){.at = format.fifths_at, .run = 1, .width = 1, .shift = 4};
}

static inline void decode(struct format format, const uint8_t *block, float *values)
{
    uint8_t codes[BLOCK] = {0};
    read_plane(block, nibbles(format), BLOCK, codes);
    if (format.fifths_at)
        read_plane(block, fifths(format), BLOCK, codes);
    float minimum = format.zero ? 0 : -load_half(block + 2);
    scale_codes(codes, BLOCK, format.zero, load_half(block), minimum, values);
}

static inline void quantize(struct format format, const float *values, uint8_t *block)
{
    float zero = (float)format.zero;
    struct qb_levels levels = {.lowest = -zero,
                               .highest = (format.fifths_at ? 31.0F : 15.0F) - zero};
    struct qb_fit fit = {0};
    if (format.zero) {
        fit.scale = qb_extreme(values, BLOCK) / levels.lowest;
    } else {
        fit = qb_fit_range(values, BLOCK, levels.highest);
        fit.minimum = -store_half(block + 2, -fit.minimum);
    }
    fit.scale = store_half(block, fit.scale);

    uint8_t codes[BLOCK];
    qb_choose_codes(values, BLOCK, &levels, fit, codes);
    write_plane(codes, nibbles(format), BLOCK, block);
    if (format.fifths_at)
        write_plane(codes, fifths(format), BLOCK, block);
}

static void scale_bytes(const uint8_t *restrict codes, size_t count, float scale,
                        float *restrict values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(int8_t)codes[i] * scale;
}

void qb_decode_q4_0(const uint8_t *block, float *values)
{
    decode(q4_0, block, values);
}

void qb_quantize_q4_0(const float *values, uint8_t *block)
{
    quantize(q4_0, values, block);
}

void qb_decode_q4_1(const uint8_t *block, float *values)
{
    decode(q4_1, block, values);
}

void qb_quantize_q4_1(const float *values, uint8_t *block)
{
    quantize(q4_1, values, block);
}

void qb_decode_q5_0(const uint8_t *block, float *values)
{
    decode(q5_0, block, values);
}

void qb_quantize_q5_0(const float *values, uint8_t *block)
{
    quantize(q5_0, values, block);
}

void qb_decode_q5_1(const uint8_t *block, float *values)
{
    decode(q5_1, block, values);
}

void qb_quantize_q5_1(const float *values, uint8_t *block)
{
    quantize(q5_1, values, block);
}

void qb_decode_q8_0(const uint8_t *block, float *values)
{
    scale_bytes(block + 2, BLOCK, load_half(block), values);
}

/* Stays within +-127, as ggml's kernels expect. */
void qb_quantize_q8_0(const float *values, uint8_t *block)
{
    struct qb_fit fit = {.scale = store_half(block, fabsf(qb_extreme(values, BLOCK)) / 127)};
    uint8_t codes[BLOCK];
    qb_choose_codes(values, BLOCK, &(struct qb_levels){.lowest = -127, .highest = 127}, fit, codes);
    for (size_t i = 0; i < BLOCK; i++)
        block[2 + i] = (uint8_t)(codes[i] - 127);
}

void qb_decode_q8_1(const uint8_t *block, float *values)
{
    scale_bytes(block + 4, BLOCK, load_half(block), values);
}

void qb_decode_q8_k(const uint8_t *block, float *values)
{
    scale_bytes(block + 4, 256, qb_bits_float(load_u32(block)), values);
}

void qb_offsets_q4_0(const uint8_t *block, float *values)
{
    repeat(8 * load_half(block), BLOCK, values);
}

void qb_offsets_q5_0(const uint8_t *block, float *values)
{
    repeat(16 * load_half(block), BLOCK, values);
}

void qb_offsets_q4_1_q5_1(const uint8_t *block, float *values)
{
    repeat(-load_half(block + 2), BLOCK, values);
}

void qb_offsets_q8_0_q8_1(const uint8_t *block, float *values)
{
    repeat(128 * load_half(block), BLOCK, values);
}

void qb_offsets_q8_k(const uint8_t *block, float *values)
{
    repeat(128 * qb_bits_float(load_u32(block)), 256, values);
}
