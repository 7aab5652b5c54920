/* Attention's primitives for x86, at either width. A tier with VNNI names vpdpwssd as DPWSSD. */
#ifndef QB_KERNELS_X86_ATTENTION_H
#define QB_KERNELS_X86_ATTENTION_H

#include "kernels/x86/vector.h"

#define OWN_CELL_LOADS
#define OWN_LARGER
#define OWN_PRODUCTS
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

/* Straight from memory, the conversion needs no shuffle. The codes that it takes along are unused.
 */
INLINE vf32 broadcast_f16(const uint8_t *from)
{
    return MM(broadcastss_ps)(_mm256_castps256_ps128(_mm256_cvtph_ps(load_16_bytes(from))));
}

INLINE vf32 add_product(vf32 a, vf32 b, vf32 sum)
{
    IN_PLACE(sum, "vfmadd231ps %2, %1, %0", a, b, multiply_add(a, b, sum));
    return sum;
}

INLINE vf32 add_lone_word(vf32 w, const uint8_t *x, size_t i, vf32 sum)
{
#if LANES == 16 && !defined(QB_EMULATED)
    __asm__ volatile("vfmadd231ps %2%{1to16%}, %1, %0"
                     : "+v"(sum)
                     : "v"(w), "m"(((const float *)x)[i]));
    return sum;
#else
    return multiply_add_word(w, x, i, sum);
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
