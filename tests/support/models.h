/* Small GGUF files of seeded weights, in the scratch directory. */
#ifndef QB_TESTS_SUPPORT_MODELS_H
#define QB_TESTS_SUPPORT_MODELS_H

#include "kernels/types.h"

struct test_tensor {
    uint32_t type;
    uint64_t k, n, stack;
};

/* Tensor i is called "t<i>". Returns the path. */
const char *write_test_model(const char *name, const struct test_tensor *tensors, size_t count);

#endif
