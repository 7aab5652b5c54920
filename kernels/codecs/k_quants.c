/* The K types: 256 values in groups, each with a small integer scale s, and in some a minimum m.
 *
 *     Q2_K  16 s and m | 2-bit codes | d | dmin               d*s * q - dmin*m
 *     Q3_K  third bits | low 2 bits | 16 s | d                d*(s - 32) * (q - 4)
 *     Q4_K  d | dmin | 8 s and m | nibbles                    d*s * q - dmin*m
 *     Q5_K  d | dmin | 8 s and m | fifth bits | nibbles       d*s * q - dmin*m
 *     Q6_K  nibbles | top 2 bits | 16 signed s | d            d*s * (q - 32)
 */
#include "kernels/codecs/codecs.h"

#include "kernels/codecs/fields.h"
#include "kernels/codecs/fit.h"

enum { BLOCK = 256, MAX_GROUPS = 16 };

static const struct plane q2_k_codes = {.at = 16, .run = 32, .width = 2};
static const struct plane q3_k_low = {.at = 32, .run = 32, .width = 2};
static const struct plane q3_k_high = {.at = 0, .run = 32, .width = 1, .shift = 2};
static const struct plane q3_k_scales_low = {.at = 96, .run = 8, .width = 4};
static const struct plane q3_k_scales_high = {.at = 104, .run = 4, .width = 2, .shift = 4};
static const struct plane q4_k_codes = {.at = 16, .run = 32, .width = 4};
static const struct plane q5_k_low = {.at = 48, .run = 32, .width = 4};
static const struct plane q5_k_high = {.at = 16, .run = 32, .width = 1, .shift = 4};
static const struct plane q6_k_low = {.at = 0, .run = 64, .width = 4};
static const struct plane q6_k_high = {.at = 128, .run = 32, .width = 2, .shift = 4};

/* A block's scales, multiplied out: value = (code - zero) * scale - minimum. */
struct groups {
    size_t size;
    int zero;
    float scale[MAX_GROUPS], minimum[MAX_GROUPS];
};

static struct groups q2_k_groups(const uint8_t *block)
{
    struct groups groups = {.size = 16};
    float d = load_half(block + 80), dmin = load_half(block + 82);
    for (size_t g = 0; g < 16; g++) {
        groups.scale[g] = d * (float)bits(block[g], 0, 4);
        groups.minimum[g] = dmin * (float)bits(block[g], 4, 4);
    }
    return groups;
}

static struct groups q3_k_groups(const uint8_t *block)
{
    struct groups groups = {.size = 16, .zero = 4};
    uint8_t scales[16] = {0};
    read_plane(block, q3_k_scales_low, 16, scales);
    read_plane(block, q3_k_scales_high, 16, scales);
    scale_codes(scales, 16, 32, load_half(block + 108), 0, groups.scale);
    return groups;
}

/* Q4_K and Q5_K keep eight 6-bit s and m in 12 bytes. For g below 4, and h = g + 4:
 *
 *     byte g      top 2 bits of s[h] | s[g]
 *     byte 4 + g  top 2 bits of m[h] | m[g]
 *     byte 8 + g  low 4 bits of m[h] | low 4 bits of s[h]
 */
static struct groups q4_k_groups(const uint8_t *block)
{
    struct groups groups = {.size = 32};
    float d = load_half(block), dmin = load_half(block + 2);
    for (size_t g = 0; g < 4; g++) {
        uint8_t s = block[4 + g], m = block[8 + g], low = block[12 + g];
        groups.scale[g] = d * (float)bits(s, 0, 6);
        groups.minimum[g] = dmin * (float)bits(m, 0, 6);
        groups.scale[g + 4] = d * (float)(bits(low, 0, 4) + 16 * bits(s, 6, 2));
        groups.minimum[g + 4] = dmin * (float)(bits(low, 4, 4) + 16 * bits(m, 6, 2));
    }
    return groups;
}

static struct groups q6_k_groups(const uint8_t *block)
{
    struct groups groups = {.size = 16, .zero = 32};
    float d = load_half(block + 208);
    for (size_t g = 0; g < 16; g++)
        groups.scale[g] = d * (float)(int8_t)block[192 + g];
    return groups;
}

/* `high` is NULL in a type whose codes are in one plane. */
static inline void decode(const uint8_t *block, const struct plane *low, const struct plane *high,
                          struct groups groups, float *values)
{
    uint8_t codes[BLOCK] = {0};
    read_plane(block, *low, BLOCK, codes);
    if (high)
        read_plane(block, *high, BLOCK, codes);
    for (size_t g = 0, i = 0; i < BLOCK; g++, i += groups.size)
        scale_codes(codes + i, groups.size, groups.zero, groups.scale[g], groups.minimum[g],
                    values + i);
}

static void offsets(struct groups groups, float *values)
{
    for (size_t g = 0, i = 0; i < BLOCK; g++, i += groups.size)
        repeat((float)groups.zero * groups.scale[g] + groups.minimum[g], groups.size, values + i);
}

struct affine_block {
    uint8_t scales[MAX_GROUPS], minimums[MAX_GROUPS], codes[BLOCK];
};

/* Stores at `half` the unit in which the largest of `ideal` is `highest`, and counts each in it. */
static float count_in_unit(const float *ideal, size_t count, float highest, uint8_t *half,
                           uint8_t *counts)
{
    struct qb_fit fit = {.scale = store_half(half, qb_extreme(ideal, count) / highest)};
    qb_choose_codes(ideal, count, &(struct qb_levels){.highest = highest}, fit, counts);
    return fit.scale;
}

/* Also stores d and dmin at `halves`. */
static struct affine_block fit_affine(const float *values, size_t group, float highest_code,
                                      float highest_scale, uint8_t *halves)
{
    float scales[MAX_GROUPS], minimums[MAX_GROUPS];
    size_t groups = BLOCK / group;
    for (size_t g = 0; g < groups; g++) {
        struct qb_fit fit = qb_fit_affine(values + g * group, group, highest_code);
        scales[g] = fit.scale;
        minimums[g] = fit.minimum;
    }
    struct affine_block made;
    float d = count_in_unit(scales, groups, highest_scale, halves, made.scales);
    float dmin = count_in_unit(minimums, groups, highest_scale, halves + 2, made.minimums);
    for (size_t g = 0; g < groups; g++)
        qb_choose_codes(values + g * group, group, &(struct qb_levels){.highest = highest_code},
                        (struct qb_fit){d * (float)made.scales[g], dmin * (float)made.minimums[g]},
                        made.codes + g * group);
    return made;
}

static void write_q4_k_scales(const struct affine_block *made, uint8_t *block)
{
    const uint8_t *s = made->scales, *m = made->minimums;
    for (size_t g = 0; g < 4; g++) {
        block[4 + g] = (uint8_t)(s[g] | bits(s[g + 4], 4, 2) << 6);
        block[8 + g] = (uint8_t)(m[g] | bits(m[g + 4], 4, 2) << 6);
        block[12 + g] = (uint8_t)(bits(s[g + 4], 0, 4) | bits(m[g + 4], 0, 4) << 4);
    }
}

void qb_decode_q2_k(const uint8_t *block, float *values)
{
    decode(block, &q2_k_codes, NULL, q2_k_groups(block), values);
}

void qb_offsets_q2_k(const uint8_t *block, float *values)
{
    offsets(q2_k_groups(block), values);
}

void qb_quantize_q2_k(const float *values, uint8_t *block)
{
    struct affine_block made = fit_affine(values, 16, 3, 15, block + 80);
    for (size_t g = 0; g < 16; g++)
        block[g] = (uint8_t)(made.scales[g] | made.minimums[g] << 4);
    write_plane(made.codes, q2_k_codes, BLOCK, block);
}

void qb_decode_q3_k(const uint8_t *block, float *values)
{
    decode(block, &q3_k_low, &q3_k_high, q3_k_groups(block), values);
}

void qb_offsets_q3_k(const uint8_t *block, float *values)
{
    offsets(q3_k_groups(block), values);
}

void qb_quantize_q3_k(const float *values, uint8_t *block)
{
    const struct qb_levels levels = {.lowest = -4, .highest = 3};
    uint8_t scales[16], codes[BLOCK];
    qb_fit_super_block(values, 16, &levels, 6, block + 108, scales, codes);
    write_plane(scales, q3_k_scales_low, 16, block);
    write_plane(scales, q3_k_scales_high, 16, block);
    write_plane(codes, q3_k_low, BLOCK, block);
    write_plane(codes, q3_k_high, BLOCK, block);
}

void qb_decode_q4_k(const uint8_t *block, float *values)
{
    decode(block, &q4_k_codes, NULL, q4_k_groups(block), values);
}

void qb_offsets_q4_k_q5_k(const uint8_t *block, float *values)
{
    offsets(q4_k_groups(block), values);
}

void qb_quantize_q4_k(const float *values, uint8_t *block)
{
    struct affine_block made = fit_affine(values, 32, 15, 63, block);
    write_q4_k_scales(&made, block);
    write_plane(made.codes, q4_k_codes, BLOCK, block);
}

void qb_decode_q5_k(const uint8_t *block, float *values)
{
    decode(block, &q5_k_low, &q5_k_high, q4_k_groups(block), values);
}

void qb_quantize_q5_k(const float *values, uint8_t *block)
{
    struct affine_block made = fit_affine(values, 32, 31, 63, block);
    write_q4_k_scales(&made, block);
    write_plane(made.codes, q5_k_low, BLOCK, block);
    write_plane(made.codes, q5_k_high, BLOCK, block);
}

void qb_decode_q6_k(const uint8_t *block, float *values)
{
    decode(block, &q6_k_low, &q6_k_high, q6_k_groups(block), values);
}

void qb_offsets_q6_k(const uint8_t *block, float *values)
{
    offsets(q6_k_groups(block), values);
}

void qb_quantize_q6_k(const float *values, uint8_t *block)
{
    const struct qb_levels levels = {.lowest = -32, .highest = 31};
    uint8_t scales[16], codes[BLOCK];
    qb_fit_super_block(values, 16, &levels, 8, block + 208, scales, codes);
    for (size_t g = 0; g < 16; g++)
        block[192 + g] = (uint8_t)(scales[g] - 128);
    write_plane(codes, q6_k_low, BLOCK, block);
    write_plane(codes, q6_k_high, BLOCK, block);
}
