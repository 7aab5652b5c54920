/* Byte products before VNNI: vpmaddubsw into int16, and vpmaddwd for 8-bit codes. */
#ifndef QB_KERNELS_X86_DOT_INT16_H
#define QB_KERNELS_X86_DOT_INT16_H

#include "kernels/x86/vector.h"

#define DOT_KIND DOT_UNSIGNED_INT16
typedef vu32 dot;

INLINE dot dot_begin(vu32 start)
{
    return start;
}

INLINE dot dot_add(dot sum, vu32 w, vu32 x, bool eight_bits)
{
    if (eight_bits)
        sum += (vu32)MM(madd_epi16)((integers)w, (integers)x);
    else
        sum = (vu32)((vu16)sum + (vu16)MM(maddubs_epi16)((integers)w, (integers)x));
    RENEW(sum);
    return sum;
}

INLINE vi32 dot_end(dot sum, bool eight_bits)
{
    return eight_bits ? (vi32)sum : (vi32)MM(madd_epi16)((integers)sum, MM(set1_epi16)(1));
}

#endif
