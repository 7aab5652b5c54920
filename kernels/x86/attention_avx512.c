/* Attention for AVX-512. */
#define LANES 16
#include "kernels/x86/attention.h"

enum { TILE_ROWS = 8, BAND_VECTORS = 3 };

#include "kernels/attention/simd/kernels.h"

const struct qb_attention_kernels qb_attention_avx512 = ATTENTION_KERNELS("avx512");
