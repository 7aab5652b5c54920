#include "bench/worker/forward/ops_body.h"
#include "kernels/cpu.h"

const struct ops ops_avx2 = OPS(QB_CPU_AVX2);
