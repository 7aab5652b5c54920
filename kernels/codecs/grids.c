/* Types whose indices pick rows of a codebook. A block is 32 runs of 8 values; run k is number
 * l = k % 4 of group g = k / 4. A run is one row, or two in the IQ3 types, times d * (2s + 1).
 *
 *     IQ1_S    d | 32 indices | 8 x (4 x 3 top bits, s, flip)
 *     IQ1_M    32 indices | 32 x (3 top bits, flip) | 4 x (4 s, a nibble of d)
 *     IQ2_XXS  d | 8 x (4 indices, 4 x 7 signs, s)
 *     IQ2_XS   d | 32 x (9-bit index, 7 signs) | 16 s
 *     IQ2_S    d | 32 indices | 32 x 8 signs | 32 x 2 top bits | 16 s
 *     IQ3_XXS  d | 64 indices | 8 x (4 x 7 signs, s)
 *     IQ3_S    d | 64 indices | 64 top bits | 32 x 8 signs | 8 s
 */
#include "kernels/codecs/codecs.h"

#include "kernels/codecs/codebooks.h"
#include "kernels/codecs/fields.h"

enum { RUNS = 32, RUN = 8 };

static float level(const struct qb_codebook *grid, int index, size_t column)
{
    size_t width = 16 / grid->columns;
    return grid->levels[bits(grid->rows[index], column * width, width)];
}

static float odd_multiple(float d, int s)
{
    return d * (float)(2 * s + 1);
}

/* Seven stored signs imply the eighth: the number of minuses is even. */
static int eight_signs(int seven)
{
    return seven | __builtin_parity((unsigned)seven) << 7;
}

/* Bit j of `signs` negates column j. */
static void signed_row(const struct qb_codebook *grid, int index, int signs, float scale,
                       float *values)
{
    const float scales[2] = {scale, -scale};
    for (size_t j = 0; j < grid->columns; j++)
        values[j] = scales[signs >> j & 1] * level(grid, index, j);
}

static void shifted_row(int index, int flip, float scale, float *values)
{
    for (size_t j = 0; j < RUN; j++)
        values[j] = scale * (level(&qb_iq1_grid, index, j) + (flip ? -0.125F : 0.125F));
}

void qb_decode_iq1_s(const uint8_t *block, float *values)
{
    float d = load_half(block);
    for (size_t k = 0; k < RUNS; k++) {
        uint16_t word = load_u16(block + 34 + 2 * (k / 4));
        shifted_row(block[2 + k] + 256 * bits(word, 3 * (k % 4), 3), bits(word, 15, 1),
                    odd_multiple(d, bits(word, 12, 3)), values + RUN * k);
    }
}

void qb_decode_iq1_m(const uint8_t *block, float *values)
{
    int half = 0;
    for (size_t nibble = 0; nibble < 4; nibble++)
        half |= bits(block[49 + 2 * nibble], 4, 4) << 4 * nibble;
    float d = qb_f16_to_f32((uint16_t)half);
    for (size_t k = 0; k < RUNS; k++) {
        uint8_t extra = (uint8_t)bits(block[32 + k / 2], 4 * (k % 2), 4);
        int s = bits(load_u16(block + 48 + 2 * (k / 8)), 3 * (k / 2 % 4), 3);
        shifted_row(block[k] + 256 * bits(extra, 0, 3), bits(extra, 3, 1), odd_multiple(d, s),
                    values + RUN * k);
    }
}

void qb_decode_iq2_xxs(const uint8_t *block, float *values)
{
    float d = load_half(block);
    for (size_t k = 0; k < RUNS; k++) {
        const uint8_t *group = block + 2 + 8 * (k / 4);
        uint32_t word = load_u32(group + 4);
        signed_row(&qb_iq2_xxs_grid, group[k % 4], eight_signs(bits(word, 7 * (k % 4), 7)),
                   odd_multiple(d, bits(word, 28, 4)) / 8, values + RUN * k);
    }
}

/* IQ2_XS and IQ2_S have a 4-bit s for every two runs. */
static float iq2_scale(const uint8_t *block, size_t scales_at, size_t k)
{
    return odd_multiple(load_half(block), bits(block[scales_at + k / 4], 4 * (k / 2 % 2), 4)) / 8;
}

void qb_decode_iq2_xs(const uint8_t *block, float *values)
{
    for (size_t k = 0; k < RUNS; k++) {
        uint16_t word = load_u16(block + 2 + 2 * k);
        signed_row(&qb_iq2_xs_grid, bits(word, 0, 9), eight_signs(bits(word, 9, 7)),
                   iq2_scale(block, 66, k), values + RUN * k);
    }
}

void qb_decode_iq2_s(const uint8_t *block, float *values)
{
    for (size_t k = 0; k < RUNS; k++) {
        int index = block[2 + k] + 256 * bits(block[66 + k / 4], 2 * (k % 4), 2);
        signed_row(&qb_iq2_s_grid, index, block[34 + k], iq2_scale(block, 74, k), values + RUN * k);
    }
}

void qb_decode_iq3_xxs(const uint8_t *block, float *values)
{
    float d = load_half(block);
    for (size_t row = 0; row < 2 * (size_t)RUNS; row++) {
        uint32_t word = load_u32(block + 66 + 4 * (row / 8));
        int signs = eight_signs(bits(word, 7 * (row / 2 % 4), 7)) >> 4 * (row % 2);
        signed_row(&qb_iq3_xxs_grid, block[2 + row], signs, odd_multiple(d, bits(word, 28, 4)) / 4,
                   values + 4 * row);
    }
}

void qb_decode_iq3_s(const uint8_t *block, float *values)
{
    float d = load_half(block);
    for (size_t row = 0; row < 2 * (size_t)RUNS; row++) {
        size_t g = row / 8;
        int index = block[2 + row] + 256 * bits(block[66 + g], row % 8, 1);
        int s = bits(block[106 + g / 2], 4 * (g % 2), 4);
        signed_row(&qb_iq3_s_grid, index, block[74 + row / 2] >> 4 * (row % 2), odd_multiple(d, s),
                   values + 4 * row);
    }
}
