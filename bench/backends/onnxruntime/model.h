/* An ONNX model of one MatMulNBits node, from input "x" to output "y". */
#ifndef QB_BENCH_BACKENDS_ONNXRUNTIME_MODEL_H
#define QB_BENCH_BACKENDS_ONNXRUNTIME_MODEL_H

#include "kernels/nbits.h"

/* Protocol buffers end at 2 GiB, and the weights are inside. */
enum { ONNX_MAX_WEIGHT_BYTES = INT32_MAX - 4096 };

struct onnx_model {
    uint8_t *bytes; /* to free(); NULL if there was no memory */
    size_t size;
};

struct onnx_model onnx_matmul_nbits(const struct qb_nbits *weights, unsigned accuracy_level);

#endif
