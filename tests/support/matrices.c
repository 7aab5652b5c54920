#include "tests/support/matrices.h"

#include <stdlib.h>

#include "kernels/layout.h"

static void allocate(struct qb_tensor *tensor)
{
    assert_true(qb_tensor_allocate(tensor, &(struct qb_error){""}));
    keep_until_exit(tensor->data, free);
}

struct qb_tensor gaussian_matrix(uint32_t type, size_t n, size_t k)
{
    struct qb_tensor matrix;
    assert_true(
        qb_matrix_init(&matrix, qb_type_by_id(type), QB_LAYOUT_ROWS, n, k, &(struct qb_error){""}));
    allocate(&matrix);
    const bool integers = type >= QB_I8 && type <= QB_I64;
    qb_synthesize(matrix.type, n + k, integers ? 20 : 0.02F, matrix.elements, matrix.data);
    return matrix;
}

struct qb_tensor converted(const struct qb_tensor *tensor, enum qb_layout layout)
{
    struct qb_tensor result = *tensor;
    result.layout = layout;
    allocate(&result);
    assert_true(qb_layout_convert(tensor, &result, &(struct qb_error){""}));
    return result;
}
