/* Attention's primitives for x86, at either width. A tier with VNNI names vpdpwssd as DPWSSD. */
#ifndef QB_KERNELS_X86_ATTENTION_H
#define QB_KERNELS_X86_ATTENTION_H

#include "kernels/x86/vector.h"

#define OWN_CELL_LOADS
#define OWN_LARGER
#define INTEGER_SCORES
#include "kernels/attention/simd/cells.h"

INLINE vf32 larger(vf32 a, vf32 b)
{
    return MM(max_ps)(a, b);
}

INLINE __m128i load_16_bytes(const uint8_t *from)
{
    return _mm_loadu_si128((const __m128i *)from);
}

INLINE vi32 load_i8(const uint8_t *from)
{
    return (vi32)MM(cvtepi8_epi32)(LANES == 8 ? _mm_loadl_epi64((const __m128i *)from)
                                              : load_16_bytes(from));
}

INLINE vf32 broadcast_f16(const uint8_t *from)
{
    int16_t half;
    memcpy(&half, from, sizeof half);
#if LANES == 8
    return _mm256_cvtph_ps(_mm_set1_epi16(half));
#else
    return _mm512_cvtph_ps(_mm256_set1_epi16(half));
#endif
}

INLINE vi16 load_codes(uint32_t type, const uint8_t *run, size_t i)
{
    const uint8_t *codes = run + SCALE_BYTES;
    if (type == QB_Q8_0)
        return (vi16)MM(cvtepi8_epi16)(load_half_vector(codes + i * sizeof(half_vector)));
    const __m128i bytes = load_16_bytes(codes);
#if LANES == 8
    const vi16 nibbles = (vi16)_mm256_cvtepi8_epi16(bytes) >> (4 * i);
#else
    const vi16 nibbles =
        (vi16)_mm512_cvtepi8_epi16(_mm256_set_m128i(_mm_srli_epi16(bytes, 4), bytes));
#endif
    return (nibbles & 15) - 8;
}

INLINE vi32 multiply_pairs(vu32 a, vu32 b)
{
    return (vi32)MM(madd_epi16)((integers)a, (integers)b);
}

INLINE vi32 add_pairs(vu32 a, vu32 b, vi32 sum)
{
#ifdef DPWSSD
    sum = (vi32)DPWSSD((integers)sum, (integers)a, (integers)b);
    RENEW(sum);
#else
    const vi32 products = multiply_pairs(a, b);
    IN_PLACE(sum, "vpaddd %1, %0, %0", products, products, sum + products);
#endif
    return sum;
}

#endif
