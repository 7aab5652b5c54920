/* Matrices for tests. They last until exit. */
#ifndef QB_TESTS_SUPPORT_MATRICES_H
#define QB_TESTS_SUPPORT_MATRICES_H

#include "kernels/tensor.h"
#include "tests/support/support.h"

/* In layout `rows`, with a deviation of 0.02, or of 20 for integers. */
struct qb_tensor gaussian_matrix(uint32_t type, size_t n, size_t k);

struct qb_tensor converted(const struct qb_tensor *tensor, enum qb_layout layout);

#endif
