/* AVX2 with FMA and F16C: Haswell, Zen and everything since. */
#define LANES 8
#include "kernels/x86/dot_int16.h"

enum { INT8_TOKENS = 4, INT8_PANELS = 1, FLOAT_TOKENS = 6, FLOAT_PANELS = 1 };
/* Two vectors of codes overflow the registers, but reloading some costs less than broadcasting
 * every word of x twice: 1.1x on Skylake. */
enum { DIRECT_TOKENS = 32, DIRECT_VECTORS = 2 };
#define DIRECT_GROUP 4

#include "kernels/simd/float_kernels.h"
#include "kernels/simd/int8_kernels.h"

const struct qb_float_kernels qb_floats_avx2 = FLOAT_KERNELS;
const struct qb_int8_kernels qb_int8_avx2 = INT8_KERNELS;
