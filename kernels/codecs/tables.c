/* Types whose nibbles index a table of 16 levels: value = scale * level.
 *
 *     IQ4_NL  d | 32 nibbles                                  d
 *     IQ4_XS  d | top bits of 8 s | low bits | 256 nibbles    d * (s - 32), for 32 values
 *     MXFP4   e | 32 nibbles                                  2^(e - 128)
 *     NVFP4   4 E4M3 scales | 64 nibbles                      half of one, for 16 values
 */
#include "kernels/codecs/codecs.h"

#include "kernels/codecs/fields.h"
#include "kernels/codecs/fit.h"

static const int8_t iq4_table[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                     1,    13,   25,  38,  53,  69,  89,  113};
static const struct qb_levels iq4_levels = {-127, 113, iq4_table};

/* The E2M1 numbers, doubled to make them integers. Its minus zero decodes as +0. */
static const int8_t fp4_table[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static const struct plane iq4_xs_scales_low = {.at = 4, .run = 1, .width = 4};
static const struct plane iq4_xs_scales_high = {.at = 2, .run = 1, .width = 2, .shift = 4};

static struct plane nibbles_at(size_t at)
{
    return (struct plane){.at = at, .run = 16, .width = 4};
}

/* The first half of the `count` values is in the low nibbles, and the second in the high. */
static void look_up(const uint8_t *nibbles, size_t count, const int8_t *table, float scale,
                    float *values)
{
    for (size_t i = 0; i < count / 2; i++) {
        values[i] = scale * (float)table[bits(nibbles[i], 0, 4)];
        values[count / 2 + i] = scale * (float)table[bits(nibbles[i], 4, 4)];
    }
}

void qb_decode_iq4_nl(const uint8_t *block, float *values)
{
    look_up(block + 2, 32, iq4_table, load_half(block), values);
}

void qb_offsets_iq4_nl(const uint8_t *block, float *values)
{
    repeat(128 * load_half(block), 32, values);
}

void qb_quantize_iq4_nl(const float *values, uint8_t *block)
{
    struct qb_fit fit = {.scale = store_half(block, qb_fit_scale(values, 32, &iq4_levels))};
    uint8_t codes[32];
    qb_choose_codes(values, 32, &iq4_levels, fit, codes);
    write_plane(codes, nibbles_at(2), 32, block);
}

static void iq4_xs_scales(const uint8_t *block, float scales[8])
{
    uint8_t codes[8] = {0};
    read_plane(block, iq4_xs_scales_low, 8, codes);
    read_plane(block, iq4_xs_scales_high, 8, codes);
    scale_codes(codes, 8, 32, load_half(block), 0, scales);
}

void qb_decode_iq4_xs(const uint8_t *block, float *values)
{
    float scales[8];
    iq4_xs_scales(block, scales);
    for (size_t g = 0; g < 8; g++)
        look_up(block + 8 + 16 * g, 32, iq4_table, scales[g], values + 32 * g);
}

void qb_offsets_iq4_xs(const uint8_t *block, float *values)
{
    float scales[8];
    iq4_xs_scales(block, scales);
    for (size_t g = 0; g < 8; g++)
        repeat(128 * scales[g], 32, values + 32 * g);
}

void qb_quantize_iq4_xs(const float *values, uint8_t *block)
{
    uint8_t scales[8], codes[256];
    qb_fit_super_block(values, 32, &iq4_levels, 6, block, scales, codes);
    write_plane(scales, iq4_xs_scales_low, 8, block);
    write_plane(scales, iq4_xs_scales_high, 8, block);
    write_plane(codes, nibbles_at(8), 256, block);
}

/* 2^(e - 128), which is subnormal for an e of 0 or 1. */
static float mxfp4_scale(uint32_t e)
{
    return qb_bits_float(e < 2 ? 0x00200000U << e : (e - 1) << 23);
}

void qb_decode_mxfp4(const uint8_t *block, float *values)
{
    look_up(block + 1, 32, fp4_table, mxfp4_scale(block[0]), values);
}

void qb_offsets_mxfp4(const uint8_t *block, float *values)
{
    repeat(16 * mxfp4_scale(block[0]), 32, values);
}

/* The largest magnitude comes to between 8 and 16 scales, where the highest level is 12. */
void qb_quantize_mxfp4(const float *values, uint8_t *block)
{
    static const int8_t rising[16] = {-12, -8, -6, -4, -3, -2, -1, 0, 0, 1, 2, 3, 4, 6, 8, 12};
    int exponent = bits(qb_float_bits(qb_extreme(values, 32)), 23, 8);
    block[0] = (uint8_t)(exponent > 3 ? exponent - 2 : 1);

    uint8_t codes[32];
    qb_choose_codes(values, 32, &(struct qb_levels){-12, 12, rising},
                    (struct qb_fit){.scale = mxfp4_scale(block[0])}, codes);
    for (size_t i = 0; i < 32; i++)
        codes[i] = (uint8_t)(codes[i] >= 8 ? codes[i] - 8 : 15 - codes[i]);
    write_plane(codes, nibbles_at(1), 32, block);
}

/* The low 7 bits are the top of a half, but for its bias. E4M3's NaN, 0x7F, counts as 0. */
static float nvfp4_scale(uint8_t byte)
{
    return byte == 0x7F ? 0 : 128 * qb_f16_to_f32((uint16_t)(bits(byte, 0, 7) << 7));
}

void qb_decode_nvfp4(const uint8_t *block, float *values)
{
    for (size_t g = 0; g < 4; g++)
        look_up(block + 4 + 8 * g, 16, fp4_table, nvfp4_scale(block[g]), values + 16 * g);
}

void qb_offsets_nvfp4(const uint8_t *block, float *values)
{
    for (size_t g = 0; g < 4; g++)
        repeat(16 * nvfp4_scale(block[g]), 16, values + 16 * g);
}
