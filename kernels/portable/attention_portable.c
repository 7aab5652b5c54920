/* Attention for the fallback tier. */
#include "kernels/portable/vector.h"

enum { TILE_ROWS = 4, BAND_VECTORS = 3 };

#include "kernels/attention/simd/kernels.h"

const struct qb_attention_kernels qb_attention_portable = ATTENTION_KERNELS("portable");
