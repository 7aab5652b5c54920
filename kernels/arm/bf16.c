/* The bf16 extension, by bfdot: Neoverse V1 and N2 onwards, Apple's M2. */
#include "kernels/arm/vector.h"

enum { FLOAT_TOKENS = 5, FLOAT_PANELS = 1 };

INLINE vf32 add_column(vf32 w, vf32 x, vf32 sum)
{
    return (vf32)vbfdotq_f32((float32x4_t)sum, vreinterpretq_bf16_f32((float32x4_t)w),
                             vreinterpretq_bf16_f32((float32x4_t)x));
}

#include "kernels/simd/bf16_kernels.h"

const struct qb_method qb_bf16_neon = BF16_KERNELS;
