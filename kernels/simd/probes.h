/* Loops that do nothing but use one resource to the full, for the roofline. */
#ifndef QB_KERNELS_SIMD_PROBES_H
#define QB_KERNELS_SIMD_PROBES_H

#include "kernels/simd/int8_scheme.h"

/* Enough independent sums to cover the latency of every multiplier. */
enum { CHAINS = REGISTERS * 3 / 4 };

static double f32_peak(size_t rounds)
{
    vf32 sums[CHAINS], result = {0}, a = 0.5F + result, b = 0x1p-20F + result;
    UNROLL
    for (size_t i = 0; i < CHAINS; i++)
        sums[i] = (float)i + result;
    for (size_t round = 0; round < rounds; round++) {
        UNROLL
        for (size_t i = 0; i < CHAINS; i++) {
            RENEW(a);
            sums[i] = multiply_add(a, b, sums[i]);
        }
    }
    UNROLL
    for (size_t i = 0; i < CHAINS; i++)
        result += sums[i];
    CLOBBER(&result);
    return 2.0 * LANES * CHAINS * (double)rounds;
}

/* The tier's byte multiply-add alone: no loads, no widening and no scales. */
static double int8_peak(size_t rounds)
{
    vu32 result = {0}, w = 0x01020304 + result, x = 0x04030201 + result;
    dot sums[CHAINS];
    UNROLL
    for (uint32_t i = 0; i < CHAINS; i++)
        sums[i] = dot_begin(i + result);
    for (size_t round = 0; round < rounds; round++) {
        UNROLL
        for (size_t i = 0; i < CHAINS; i++) {
            RENEW(x);
            sums[i] = dot_add(sums[i], w, x, false);
        }
    }
    UNROLL
    for (size_t i = 0; i < CHAINS; i++)
        result += (vu32)dot_end(sums[i], false);
    CLOBBER(&result);
    return 2.0 * VECTOR_BYTES * CHAINS * (double)rounds;
}

static void read_memory(const uint8_t *memory, size_t bytes, size_t streams, size_t lookahead)
{
    enum { STEP = 4 * QB_CACHE_LINE };
    const size_t length = bytes / streams;
    vu32 seen = {0};
    for (size_t done = 0; done + STEP <= length; done += STEP) {
        for (size_t s = 0; s < streams; s++) {
            const uint8_t *at = memory + s * length + done;
            if (lookahead)
                prefetch_bytes((uintptr_t)at + lookahead, STEP);
            UNROLL
            for (size_t i = 0; i < STEP; i += VECTOR_BYTES)
                seen |= load(at + i);
        }
    }
    CLOBBER(&seen);
}

#endif
