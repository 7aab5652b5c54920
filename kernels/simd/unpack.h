/* One unpacker for each tuned packed type, for every tier and every kernel.
 *
 * An unpacker turns run r of a block (its values 32r to 32r + 31) into codes and scales, for LANES
 * rows of a panel at once. It reads layout `ordered`, whose byte positions are those of GGUF's
 * block unless reorder.h moves them; see panels.h. */
#ifndef QB_KERNELS_SIMD_UNPACK_H
#define QB_KERNELS_SIMD_UNPACK_H

#include "kernels/simd/unpack_grids.h"
#include "kernels/simd/unpack_low_bit.h"

/* Dense codes: a run of codes of 3 to 6 bits in as many words. Most code words lie whole in the
 * low bits of a stored word, and take one instruction; the others fill the bits above them. */
struct piece {
    uint8_t word, bit, width; /* where it is stored, in every byte of the word */
    uint8_t code, code_bit;
};

enum { DENSE_PIECES = 12 }; /* at most: the rest have no width */

INLINE struct piece dense_piece(unsigned code_bits, size_t i)
{
    static const struct piece three[DENSE_PIECES] = {
        {0, 0, 3, 0, 0}, {0, 3, 3, 1, 0}, {0, 6, 2, 2, 0}, {1, 0, 3, 3, 0}, {1, 3, 3, 4, 0},
        {1, 6, 2, 5, 0}, {2, 0, 3, 6, 0}, {2, 3, 3, 7, 0}, {2, 6, 1, 2, 2}, {2, 7, 1, 5, 2}};
    static const struct piece four[DENSE_PIECES] = {
        {0, 0, 4, 0, 0}, {0, 4, 4, 1, 0}, {1, 0, 4, 2, 0}, {1, 4, 4, 3, 0},
        {2, 0, 4, 4, 0}, {2, 4, 4, 5, 0}, {3, 0, 4, 6, 0}, {3, 4, 4, 7, 0}};
    static const struct piece five[DENSE_PIECES] = {
        {0, 0, 5, 0, 0}, {1, 0, 5, 1, 0}, {0, 5, 3, 2, 0}, {1, 6, 2, 2, 3},
        {2, 0, 5, 3, 0}, {3, 0, 5, 4, 0}, {2, 5, 3, 5, 0}, {3, 6, 2, 5, 3},
        {4, 0, 5, 6, 0}, {4, 5, 3, 7, 0}, {1, 5, 1, 7, 3}, {3, 5, 1, 7, 4}};
    static const struct piece six[DENSE_PIECES] = {
        {0, 0, 6, 0, 0}, {1, 0, 6, 1, 0}, {2, 0, 6, 2, 0}, {0, 6, 2, 3, 0},
        {1, 6, 2, 3, 2}, {2, 6, 2, 3, 4}, {3, 0, 6, 4, 0}, {4, 0, 6, 5, 0},
        {5, 0, 6, 6, 0}, {3, 6, 2, 7, 0}, {4, 6, 2, 7, 2}, {5, 6, 2, 7, 4}};
    return code_bits == 3 ? three[i] : code_bits == 4 ? four[i] : code_bits == 5 ? five[i] : six[i];
}

INLINE void set_dense(struct run *run, struct block b, size_t byte, unsigned code_bits)
{
    UNROLL
    for (size_t i = 0; i < DENSE_PIECES; i++) {
        const struct piece p = dense_piece(code_bits, i);
        run->codes[p.code] |= byte_bits(word(b, byte + 4U * p.word), p.bit, p.width, p.code_bit);
    }
}

INLINE void unpack_q4_0(struct block b, struct run *run)
{
    run->scale[0] = half(b, 0);
    set_nibbles(run, b, 2);
}

INLINE void unpack_q4_1(struct block b, struct run *run)
{
    run->scale[0] = half(b, 0);
    run->offset[0] = half(b, 2);
    set_nibbles(run, b, 4);
}

INLINE void unpack_q5_0(struct block b, struct run *run)
{
    run->scale[0] = half(b, 0);
    set_dense(run, b, 2, 5);
}

INLINE void unpack_q5_1(struct block b, struct run *run)
{
    run->scale[0] = half(b, 0);
    run->offset[0] = half(b, 2);
    set_dense(run, b, 4, 5);
}

INLINE void unpack_q8(struct block b, vf32 scale, size_t codes_at, struct run *run)
{
    run->scale[0] = scale;
    UNROLL
    for (size_t j = 0; j < RUN_WORDS; j++)
        run->codes[j] = (vu32)((vu8)word(b, codes_at + 4 * j) + 128);
}

INLINE void unpack_q2_k(struct block b, size_t r, struct run *run)
{
    UNROLL
    for (size_t g = 0; g < 2; g++) {
        size_t at = 16 * (r % 2) + 8 * g;
        run->scale[g] = half(b, 80) * to_f32(bits(word(b, r / 2 * 4), at, 4));
        run->offset[g] = -half(b, 82) * to_f32(bits(word(b, r / 2 * 4), at + 4, 4));
    }
    add_plane(run, b, 16 + r / 4 * 32, 2 * (r % 4), 2, 0);
}

/* d, twelve bytes of scales, and then the codes. */
INLINE size_t q3_k_codes_at(size_t r)
{
    return 14 + 12 * r;
}

INLINE void unpack_q3_k(struct block b, size_t r, struct run *run)
{
    vu32 scales = byte_bits(word(b, 2 + r / 2 % 2 * 4), 4 * (r / 4), 4, 0) |
                  byte_bits(word(b, 10), 2 * (r / 2), 2, 4);
    UNROLL
    for (size_t g = 0; g < 2; g++)
        run->scale[g] = half(b, 0) * to_f32(bits(scales, 16 * (r % 2) + 8 * g, 8) - 32);
    set_dense(run, b, q3_k_codes_at(r), 3);
}

/* Q4_K and Q5_K have eight 6-bit scales, and as many minimums, in three words. The first four runs
 * need two of them, so the third follows those runs' codes. */
INLINE size_t k_codes_at(size_t code_bits, size_t r)
{
    return 12 + r / 4 * 4 + r * 4 * code_bits;
}

INLINE vf32 six_bits(struct block b, size_t code_bits, size_t r, size_t minimum)
{
    vu32 four = word(b, 4 + 4 * minimum);
    if (r >= 4)
        four = byte_bits(word(b, k_codes_at(code_bits, 4) - 4), 4 * minimum, 4, 0) |
               byte_bits(four, 6, 2, 4);
    return to_f32(bits(four, 8 * (r % 4), 6));
}

INLINE void unpack_q4_k_q5_k(struct block b, unsigned code_bits, size_t r, struct run *run)
{
    run->scale[0] = half(b, 0) * six_bits(b, code_bits, r, 0);
    run->offset[0] = -half(b, 2) * six_bits(b, code_bits, r, 1);
    set_dense(run, b, k_codes_at(code_bits, r), code_bits);
}

/* After d, each pair of runs has a word of four scales and then its codes. */
INLINE size_t q6_k_scales_at(size_t r)
{
    return 2 + r / 2 * 52;
}

INLINE size_t q6_k_codes_at(size_t r)
{
    return q6_k_scales_at(r) + 4 + r % 2 * 24;
}

INLINE void unpack_q6_k(struct block b, size_t r, struct run *run)
{
    UNROLL
    for (size_t g = 0; g < 2; g++)
        run->scale[g] = half(b, 0) * to_f32(signed_byte(word(b, q6_k_scales_at(r)), r % 2 * 2 + g));
    set_dense(run, b, q6_k_codes_at(r), 6);
}

INLINE void set_iq4_codes(struct run *run, struct block b, size_t byte)
{
    static const int8_t levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};
    set_nibbles(run, b, byte);
    translate(run, levels, 128);
}

INLINE void unpack_iq4_nl(struct block b, struct run *run)
{
    run->scale[0] = half(b, 0);
    set_iq4_codes(run, b, 2);
}

INLINE void unpack_iq4_xs(struct block b, size_t r, struct run *run)
{
    vi32 scale = bits(word(b, 4), 4 * r, 4) | bits(load_u16(field(b, 2, 2)), 2 * r, 2) << 4;
    run->scale[0] = half(b, 0) * to_f32(scale - 32);
    set_iq4_codes(run, b, 8 + 16 * r);
}

INLINE void translate_fp4(struct run *run)
{
    static const int8_t doubled[16] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
    translate(run, doubled, 16);
}

INLINE void unpack_mxfp4(struct block b, struct run *run)
{
    /* Lane i takes byte b.row + i of the 16 exponents. */
    static const uint32_t ascending[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    uint32_t all[4];
    memcpy(all, b.at, sizeof all);
    vu32 e = look_up(repeat(all[0], all[1], all[2], all[3]), load(&ascending[b.row])) & 0xFF;
    /* 2^(e - 128), which is subnormal for e = 0 and 1. */
    run->scale[0] = (vf32)choose((vi32)e < 2, (e + 1) << 21, (e - 1) << 23);
    set_nibbles(run, b, 1);
    translate_fp4(run);
}

/* Half of an unsigned E4M3 number, from bits 0 to 6 of `byte`. The byte 0x7F stands for zero. */
INLINE vf32 nvfp4_scale(vi32 byte)
{
    const vi32 size = byte & 0x7F;
    const vu32 normal = (vu32)(size << 20) + (119U << 23);
    const vu32 subnormal = (vu32)(to_f32(size) * 0x1p-10F);
    return (vf32)(choose(size < 8, subnormal, normal) & ~(vu32)(byte == 0x7F));
}

INLINE void unpack_nvfp4(struct block b, size_t r, struct run *run)
{
    UNROLL
    for (size_t g = 0; g < 2; g++)
        run->scale[g] = nvfp4_scale(bits(word(b, 0), 16 * r + 8 * g, 8));
    UNROLL
    for (size_t j = 0; j < RUN_WORDS; j++)
        run->codes[j] =
            byte_bits(word(b, 4 + 16 * r + j / 4 * 8 + j % 2 * 4), 4 * (j / 2 % 2), 4, 0);
    translate_fp4(run);
}

/* A type's index in a table. A foreign layout's id is too large for one. */
#define SLOT(type) ((type) == QB_Q1_0_TENCENT ? QB_F8_E4M3 + 1 : (type))

INLINE struct format format_of(uint32_t type)
{
    /* clang-format off */
    static const struct format formats[] = {
                     /* bytes runs bits zero groups offset  transposed */
        [QB_Q4_0]    = {  18,   1,   4,   8,    1,   false,  false},
        [QB_Q4_1]    = {  20,   1,   4,   0,    1,   true,   false},
        [QB_Q5_0]    = {  22,   1,   5,  16,    1,   false,  false},
        [QB_Q5_1]    = {  24,   1,   5,   0,    1,   true,   false},
        [QB_Q8_0]    = {  34,   1,   8, 128,    1,   false,  false},
        [QB_Q8_1]    = {  36,   1,   8, 128,    1,   false,  false},
        [QB_Q2_K]    = {  84,   8,   2,   0,    2,   true,   false},
        [QB_Q3_K]    = { 110,   8,   3,   4,    2,   false,  false},
        [QB_Q4_K]    = { 144,   8,   4,   0,    1,   true,   false},
        [QB_Q5_K]    = { 176,   8,   5,   0,    1,   true,   false},
        [QB_Q6_K]    = { 210,   8,   6,  32,    2,   false,  false},
        [QB_Q8_K]    = { 292,   8,   8, 128,    1,   false,  false},
        [QB_IQ4_NL]  = {  18,   1,   8, 128,    1,   false,  false},
        [QB_IQ4_XS]  = { 136,   8,   8, 128,    1,   false,  false},
        [QB_MXFP4]   = {  17,   1,   5,  16,    1,   false,  false},
        [QB_NVFP4]   = {  36,   2,   5,  16,    2,   false,  false},
        [QB_IQ1_S]   = {  50,   8,   5,  16,    1,   false,  true},
        [QB_IQ1_M]   = {  56,   8,   5,  16,    2,   false,  true},
        [QB_IQ2_XXS] = {  66,   8,   7,  64,    1,   false,  true},
        [QB_IQ2_XS]  = {  74,   8,   7,  64,    2,   false,  true},
        [QB_IQ2_S]   = {  82,   8,   7,  64,    2,   false,  true},
        [QB_IQ3_XXS] = {  98,   8,   7,  64,    1,   false,  true},
        [QB_IQ3_S]   = { 110,   8,   5,  16,    1,   false,  true},
        [QB_TQ1_0]   = {  54,   8,   2,   1,    1,   false,  false},
        [QB_TQ2_0]   = {  66,   8,   2,   1,    1,   false,  false},
        [QB_Q1_0]    = {  18,   4,   2,   1,    1,   false,  true},
        [QB_Q2_0]    = {  18,   2,   2,   1,    1,   false,  true},
        [SLOT(QB_Q1_0_TENCENT)] =
                       { 130,  16,   3,   3,    1,   false,  true},
    };
    /* clang-format on */
    return formats[SLOT(type)];
}

INLINE bool has_entries(uint32_t type)
{
#define IS(id, grid, size) type == (id) ||
    return GRID_TYPES(IS) type == QB_TQ1_0;
#undef IS
}

/* A panel's block of any type, ready for unpack(). It lasts as long as `entries` does. */
INLINE struct block open_block(uint32_t type, const uint8_t *at, struct entries *entries)
{
    if (type == QB_TQ1_0)
        pair_digits(at, entries);
    else if (has_entries(type))
        look_up_entries(type, at, entries);
    return (struct block){at, 0, entries};
}

INLINE struct run unpack(uint32_t type, struct block b, size_t r)
{
    struct run run = {0};
    /* clang-format off */
    switch (type) {
    case QB_Q4_0:   unpack_q4_0(b, &run); break;
    case QB_Q4_1:   unpack_q4_1(b, &run); break;
    case QB_Q5_0:   unpack_q5_0(b, &run); break;
    case QB_Q5_1:   unpack_q5_1(b, &run); break;
    case QB_Q8_0:   unpack_q8(b, half(b, 0), 2, &run); break;
    case QB_Q8_1:   unpack_q8(b, half(b, 0), 4, &run); break;
    case QB_Q2_K:   unpack_q2_k(b, r, &run); break;
    case QB_Q3_K:   unpack_q3_k(b, r, &run); break;
    case QB_Q4_K:   unpack_q4_k_q5_k(b, 4, r, &run); break;
    case QB_Q5_K:   unpack_q4_k_q5_k(b, 5, r, &run); break;
    case QB_Q6_K:   unpack_q6_k(b, r, &run); break;
    case QB_IQ4_NL: unpack_iq4_nl(b, &run); break;
    case QB_IQ4_XS: unpack_iq4_xs(b, r, &run); break;
    case QB_MXFP4:  unpack_mxfp4(b, &run); break;
    case QB_NVFP4:  unpack_nvfp4(b, r, &run); break;
    case QB_Q8_K:   unpack_q8(b, (vf32)word(b, 0), 4 + 32 * r, &run); break;

    case QB_IQ1_S:        unpack_iq1_s(b, r, &run); break;
    case QB_IQ1_M:        unpack_iq1_m(b, r, &run); break;
    case QB_IQ2_XXS:      unpack_iq2_xxs(b, r, &run); break;
    case QB_IQ2_XS:       unpack_iq2_xs(b, r, &run); break;
    case QB_IQ2_S:        unpack_iq2_s(b, r, &run); break;
    case QB_IQ3_XXS:      unpack_iq3_xxs(b, r, &run); break;
    case QB_IQ3_S:        unpack_iq3_s(b, r, &run); break;
    case QB_TQ1_0:        unpack_tq1_0(b, r, &run); break;
    case QB_TQ2_0:        unpack_tq2_0(b, r, &run); break;
    case QB_Q1_0:         unpack_q1_0(b, r, &run); break;
    case QB_Q2_0:         unpack_q2_0(b, r, &run); break;
    case QB_Q1_0_TENCENT: unpack_q1_0_tencent(b, r, &run); break;
    default:              __builtin_unreachable();
    }
    /* clang-format on */
    return run;
}

/* How many runs the kernel for one token unrolls. That lets a block's runs share work on its
 * scales, but costs time to compile, and gains little where codes are slow to unpack or scales are
 * few. Unrolled for AVX2, IQ4_XS is 14 KB of code, and a quarter slower on Skylake. */
INLINE size_t runs_at_once(uint32_t type)
{
#ifdef ROLLED_RUNS
    (void)type;
    return 1;
#else
    const bool gains =
        !format_of(type).is_transposed && type != QB_TQ1_0 && type != QB_Q8_K && type != QB_IQ4_XS;
    return gains ? format_of(type).runs : 1;
#endif
}

/* Block `index` of a panel, at its first row. */
INLINE const uint8_t *block_at(uint32_t type, const uint8_t *panel, size_t index)
{
    return panel + index * format_of(type).block_bytes * QB_PANEL_ROWS;
}

/* A run's share of a panel's bytes. */
INLINE size_t run_bytes_of(uint32_t type)
{
    return format_of(type).block_bytes * QB_PANEL_ROWS / format_of(type).runs;
}

#endif
