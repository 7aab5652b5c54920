/* Byte products by vpdpbusd, which takes codes of any width. The tier's file names it as DPBUSD. */
#ifndef QB_KERNELS_X86_DOT_VNNI_H
#define QB_KERNELS_X86_DOT_VNNI_H

#include "kernels/x86/vector.h"

#define DOT_KIND DOT_UNSIGNED_INT32
typedef vi32 dot; /* the instruction's own type, or gcc copies a sum at every step */

INLINE dot dot_begin(vu32 start)
{
    return (dot)start;
}

INLINE dot dot_add(dot sum, vu32 w, vu32 x, bool eight_bits)
{
    (void)eight_bits;
    sum = (dot)DPBUSD((integers)sum, (integers)w, (integers)x);
    RENEW(sum);
    return sum;
}

INLINE vi32 dot_end(dot sum, bool eight_bits)
{
    (void)eight_bits;
    return (vi32)sum;
}

#endif
