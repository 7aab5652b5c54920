/* Binary, ternary and 2-bit types with one scale.
 *
 *     Q1_0          d | 128 bits                        d or -d
 *     Q2_0          d | 64 bit pairs                    (q - 1) * d
 *     Q1_0_TENCENT  d | 512 bit pairs                   (2q - 3) * d
 *     TQ1_0         256 base-3 digits in 52 bytes | d   (q - 1) * d
 *     TQ2_0         256 bit pairs | d                   (q - 1) * d
 */
#include "kernels/codecs/codecs.h"

#include "kernels/codecs/fields.h"

static const struct plane neighbouring_pairs = {.at = 2, .run = 1, .width = 2};

void qb_decode_q1_0(const uint8_t *block, float *values)
{
    const float d = load_half(block), choices[2] = {-d, d};
    for (size_t i = 0; i < 128; i++)
        values[i] = choices[bits(block[2 + i / 8], i % 8, 1)];
}

void qb_offsets_q1_0(const uint8_t *block, float *values)
{
    repeat(load_half(block), 128, values);
}

void qb_decode_q2_0(const uint8_t *block, float *values)
{
    uint8_t codes[64] = {0};
    read_plane(block, neighbouring_pairs, 64, codes);
    scale_codes(codes, 64, 1, load_half(block), 0, values);
}

void qb_offsets_q2_0(const uint8_t *block, float *values)
{
    repeat(load_half(block), 64, values);
}

void qb_decode_q1_0_tencent(const uint8_t *block, float *values)
{
    struct plane doubled = neighbouring_pairs;
    doubled.shift = 1;
    uint8_t codes[512] = {0};
    read_plane(block, doubled, 512, codes);
    scale_codes(codes, 512, 3, load_half(block), 0, values);
}

void qb_offsets_q1_0_tencent(const uint8_t *block, float *values)
{
    repeat(3 * load_half(block), 512, values);
}

/* A byte is a base-3 fraction of 256. Multiplying by 3 brings its next digit to the top. */
static void read_digits(const uint8_t *bytes, size_t run, size_t digits, uint8_t *codes)
{
    for (size_t digit = 0, power = 1; digit < digits; digit++, power *= 3)
        for (size_t i = 0; i < run; i++)
            *codes++ = (uint8_t)(bytes[i] * power % 256 * 3 / 256);
}

void qb_decode_tq1_0(const uint8_t *block, float *values)
{
    uint8_t codes[256];
    read_digits(block, 32, 5, codes);
    read_digits(block + 32, 16, 5, codes + 160);
    read_digits(block + 48, 4, 4, codes + 240);
    scale_codes(codes, 256, 1, load_half(block + 52), 0, values);
}

void qb_offsets_tq1_0(const uint8_t *block, float *values)
{
    repeat(load_half(block + 52), 256, values);
}

void qb_decode_tq2_0(const uint8_t *block, float *values)
{
    uint8_t codes[256] = {0};
    read_plane(block, (struct plane){.run = 32, .width = 2}, 256, codes);
    scale_codes(codes, 256, 1, load_half(block + 64), 0, values);
}

void qb_offsets_tq2_0(const uint8_t *block, float *values)
{
    repeat(load_half(block + 64), 256, values);
}
