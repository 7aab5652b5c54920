/* Attention for NEON. */
#include "kernels/arm/vector.h"

enum { TILE_ROWS = 4, BAND_VECTORS = 4 };

#define OWN_CELL_LOADS
#define OWN_LARGER
#include "kernels/attention/simd/kernels.h"

INLINE vf32 larger(vf32 a, vf32 b)
{
    return (vf32)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
}

INLINE vi32 load_i8(const uint8_t *from)
{
    const int8x8_t bytes = vget_low_s8((int8x16_t)broadcast(from));
    return (vi32)vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
}

INLINE vf32 broadcast_f16(const uint8_t *from)
{
    uint16_t half;
    memcpy(&half, from, sizeof half);
    return (vf32)vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(half)));
}

const struct qb_attention_kernels qb_attention_neon = ATTENTION_KERNELS("neon");
