/* Attention for AVX2. */
#define LANES 8
#include "kernels/x86/attention.h"

enum { TILE_ROWS = 4, BAND_VECTORS = 3 };

#include "kernels/attention/simd/kernels.h"

const struct qb_attention_kernels qb_attention_avx2 = ATTENTION_KERNELS("avx2");
