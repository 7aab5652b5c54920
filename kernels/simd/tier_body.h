/* Builds a tier from the primitives that its source file has defined.
 *
 * The file also gives REGISTERS, the number of vector registers, and the tile sizes: INT8_TOKENS by
 * INT8_PANELS and FLOAT_TOKENS by FLOAT_PANELS. */
#ifndef QB_KERNELS_SIMD_TIER_BODY_H
#define QB_KERNELS_SIMD_TIER_BODY_H

#include "kernels/simd/decode.h"
#include "kernels/simd/float_kernels.h"
#include "kernels/simd/int8_kernels.h"
#include "kernels/simd/probes.h"

static struct qb_method method_for(const struct qb_type *type, enum qb_activations activations)
{
    return activations == QB_ACT_INT8 ? int8_method(type) : float_method(type);
}

#define TIER(tier_name, features)                                               \
    {                                                                           \
        .name = (tier_name), .needs = (features), .method = method_for,         \
        .decode_panel = decode_panel, .convert = convert, .f32_peak = f32_peak, \
        .int8_peak = int8_peak, .read = read_memory                             \
    }

#endif
