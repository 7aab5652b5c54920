/* The fallback tier. */
#include "kernels/portable/vector.h"

enum { INT8_TOKENS = 2, INT8_PANELS = 1, FLOAT_TOKENS = 3, FLOAT_PANELS = 1 };
enum { DIRECT_TOKENS = 32, DIRECT_VECTORS = 1 };

#define ROLLED_RUNS /* a run is so long here that unrolling would only cost time to compile */
#define DOT_KIND DOT_UNSIGNED_INT16
typedef vu32 dot;

INLINE vi32 add_halves(vu32 pairs)
{
    return ((vi32)(pairs << 16) >> 16) + ((vi32)pairs >> 16);
}

INLINE dot dot_begin(vu32 start)
{
    return start;
}

INLINE dot dot_add(dot sum, vu32 w, vu32 x, bool eight_bits)
{
    if (eight_bits) {
        sum += (vu32)add_halves((vu32)((vu16)((vi16)w >> 8) * (vu16)x)) << 8;
    } else {
        const vu16 even = (vu16)((vi16)((vu16)x << 8) >> 8), odd = (vu16)((vi16)x >> 8);
        sum = (vu32)((vu16)sum + ((vu16)w & 0xFF) * even + ((vu16)w >> 8) * odd);
    }
    RENEW(sum);
    return sum;
}

INLINE vi32 dot_end(dot sum, bool eight_bits)
{
    return eight_bits ? (vi32)sum : add_halves(sum);
}

#include "kernels/simd/float_kernels.h"
#include "kernels/simd/int8_kernels.h"

const struct qb_float_kernels qb_floats_portable = FLOAT_KERNELS;
const struct qb_int8_kernels qb_int8_portable = INT8_KERNELS;
