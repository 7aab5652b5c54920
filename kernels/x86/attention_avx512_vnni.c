/* Attention for AVX-512 with VNNI, which multiplies packed keys and adds in one instruction. */
#define LANES 16
#define DPWSSD _mm512_dpwssd_epi32
#include "kernels/x86/attention.h"

enum { TILE_ROWS = 8, BAND_VECTORS = 3 };

#include "kernels/attention/simd/kernels.h"

const struct qb_attention_kernels qb_attention_avx512_vnni = ATTENTION_KERNELS("avx512-vnni");
