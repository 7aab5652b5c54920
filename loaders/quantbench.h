/* libquantbench: reading GGUF models, loading their tensors, and multiplying by them.
 *
 *     cc example.c $(pkg-config --cflags --libs libquantbench)
 *
 * The headers below are the public API: they are installed, and the library exports what they
 * declare and nothing else. Include this one, not them. */
#ifndef QB_LOADERS_QUANTBENCH_H
#define QB_LOADERS_QUANTBENCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#include "kernels/cpu.h"
#include "kernels/error.h"
#include "kernels/gemm.h"
#include "kernels/layout.h"
#include "kernels/memory.h"
#include "kernels/nbits.h"
#include "kernels/tensor.h"
#include "kernels/tier.h"
#include "kernels/types.h"
#include "loaders/gguf.h"
#include "loaders/load.h"

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
