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

/* A sum without a start needs no first addition, which the compiler cannot see through IN_PLACE. */
INLINE bool is_known_zero(dot sum)
{
    return __builtin_constant_p(sum[0]) && sum[0] == 0;
}

INLINE dot dot_add(dot sum, vu32 w, vu32 x, bool eight_bits)
{
    if (eight_bits) {
        const vu32 products = (vu32)MM(madd_epi16)((integers)w, (integers)x);
        if (is_known_zero(sum))
            return (dot)products;
        IN_PLACE(sum, "vpaddd %1, %0, %0", products, products, sum + products);
    } else {
        const vu16 products = (vu16)MM(maddubs_epi16)((integers)w, (integers)x);
        if (is_known_zero(sum))
            return (dot)products;
        IN_PLACE(sum, "vpaddw %1, %0, %0", products, products, (dot)((vu16)sum + products));
    }
    return sum;
}

INLINE vi32 dot_end(dot sum, bool eight_bits)
{
    return eight_bits ? (vi32)sum : (vi32)MM(madd_epi16)((integers)sum, MM(set1_epi16)(1));
}

#endif
