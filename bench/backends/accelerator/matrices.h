/* A ggml tensor as matrices that the plug-in has prepared. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_MATRICES_H
#define QB_BENCH_BACKENDS_ACCELERATOR_MATRICES_H

#include "bench/backends/accelerator/imports.h"

struct matrices {
    void **prepared; /* along the third dimension, then the fourth */
    size_t count;
};

/* Whether each row is contiguous, and of a type that is the same to ggml as to us. */
bool has_plain_rows(const struct ggml_tensor *tensor);

/* Whether each matrix is dense, as GGUF has it, and of a type and shape that the plug-in takes. */
bool matrices_are_accepted(const struct ggml_tensor *tensor);

/* `blocks` and `room`, which may be NULL, have the tensor's strides. If the plug-in declines, the
 * count is 0. */
struct matrices matrices_prepare(const struct ggml_tensor *tensor, const void *blocks, void *room);
void matrices_release(struct matrices *matrices);

#endif
