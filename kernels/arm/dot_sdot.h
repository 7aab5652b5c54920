/* Byte products by sdot. */
#ifndef QB_KERNELS_ARM_DOT_SDOT_H
#define QB_KERNELS_ARM_DOT_SDOT_H

#include "kernels/arm/vector.h"

#define DOT_KIND DOT_SIGNED
typedef int32x4_t dot;

INLINE dot dot_begin(vu32 start)
{
    return (dot)start;
}

INLINE dot dot_add(dot sum, vu32 w, vu32 x, bool eight_bits)
{
    (void)eight_bits;
    sum = vdotq_s32(sum, (int8x16_t)w, (int8x16_t)x);
    RENEW(sum);
    return sum;
}

#define OWN_DOT_ADD_WORD
INLINE dot dot_add_word(dot sum, vu32 w, const uint8_t *x, size_t i, bool eight_bits)
{
    (void)eight_bits;
    BY_WORD(sum, "sdot %0.4s, %1.16b, %2.4b", w, x, i);
    return sum;
}

INLINE vi32 dot_end(dot sum, bool eight_bits)
{
    (void)eight_bits;
    return (vi32)sum;
}

#endif
