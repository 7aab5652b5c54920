/* Intrinsics for an x86 tier that the host lacks: SIMDe's, and stand-ins for those that it has not.
 * It is included before anything else in a tier's source file. */
#ifndef QB_TESTS_TIERS_EMULATED_X86_H
#define QB_TESTS_TIERS_EMULATED_X86_H

#define QB_EMULATED
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>
#include <simde/x86/fma.h>
#include <simde/x86/gfni.h>

#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32

#undef _mm512_madd_epi16 /* SIMDe 0.7 gives this alias the wrong arguments */
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_mulhi_epu16
#define _mm512_cvtepi8_epi32 widen_i8
#define _mm512_cvtepu16_epi32 widen_u16
#define _mm512_cvtph_ps widen_f16
#define _mm512_cvtps_ph(values, rounding) narrow_f16(values)
#define _mm512_mulhi_epu16 multiply_high_u16

union halves {
    simde__m512i whole;
    simde__m256i integers[2];
    simde__m256 floats[2];
    simde__m512 all_floats;
};

static inline simde__m512i widen_i8(simde__m128i v)
{
    return (union halves){.integers = {simde_mm256_cvtepi8_epi32(v),
                                       simde_mm256_cvtepi8_epi32(simde_mm_srli_si128(v, 8))}}
        .whole;
}

static inline simde__m512i widen_u16(simde__m256i v)
{
    return (union halves){
        .integers = {simde_mm256_cvtepu16_epi32(simde_mm256_extracti128_si256(v, 0)),
                     simde_mm256_cvtepu16_epi32(simde_mm256_extracti128_si256(v, 1))}}
        .whole;
}

static inline simde__m512 widen_f16(simde__m256i v)
{
    return (union halves){.floats = {simde_mm256_cvtph_ps(simde_mm256_extracti128_si256(v, 0)),
                                     simde_mm256_cvtph_ps(simde_mm256_extracti128_si256(v, 1))}}
        .all_floats;
}

static inline simde__m256i narrow_f16(simde__m512 v)
{
    const union halves parts = {.all_floats = v};
    return simde_mm256_set_m128i(
        simde_mm256_cvtps_ph(parts.floats[1], SIMDE_MM_FROUND_TO_NEAREST_INT),
        simde_mm256_cvtps_ph(parts.floats[0], SIMDE_MM_FROUND_TO_NEAREST_INT));
}

static inline simde__m512i multiply_high_u16(simde__m512i a, simde__m512i b)
{
    const union halves x = {a}, y = {b};
    return (union halves){.integers = {simde_mm256_mulhi_epu16(x.integers[0], y.integers[0]),
                                       simde_mm256_mulhi_epu16(x.integers[1], y.integers[1])}}
        .whole;
}

#endif
