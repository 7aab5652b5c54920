/* AVX2 with FMA and F16C: Haswell, Zen and everything since. */
#include <immintrin.h>

#define LANES 8
#include "kernels/simd/vector.h"

enum { REGISTERS = 16, INT8_TOKENS = 4, INT8_PANELS = 1, FLOAT_TOKENS = 6, FLOAT_PANELS = 1 };

#define DOT_KIND DOT_UNSIGNED_INT16
typedef vu32 dot;

INLINE vf32 multiply_add(vf32 a, vf32 b, vf32 c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vu32 load_u16(const uint8_t *from)
{
    return (vu32)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i_u *)from));
}

INLINE vf32 load_f16(const uint8_t *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)from));
}

INLINE void store_f16(uint8_t *to, vf32 values)
{
    _mm_storeu_si128((__m128i_u *)to, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vu32 look_up(vu32 table, vu32 indices)
{
    return (vu32)_mm256_shuffle_epi8((__m256i)table, (__m256i)indices);
}

INLINE dot dot_begin(vu32 start)
{
    return start;
}

INLINE dot dot_add(dot sum, vu32 w, vu32 x, bool eight_bits)
{
    if (eight_bits)
        sum += (vu32)_mm256_madd_epi16((__m256i)w, (__m256i)x);
    else
        sum = (vu32)((vu16)sum + (vu16)_mm256_maddubs_epi16((__m256i)w, (__m256i)x));
    RENEW(sum);
    return sum;
}

INLINE vi32 dot_end(dot sum, bool eight_bits)
{
    return eight_bits ? (vi32)sum : (vi32)_mm256_madd_epi16((__m256i)sum, _mm256_set1_epi16(1));
}

#include "kernels/simd/tier_body.h"

const struct qb_tier qb_tier_avx2 = TIER("avx2", QB_CPU_AVX2);
