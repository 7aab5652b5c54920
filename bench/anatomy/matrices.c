#include "bench/anatomy/matrices.h"

#include <stdlib.h>

#include "bench/anatomy/scan.h"
#include "bench/base/fail.h"

/* Shorter rows hold no block of any packed type. */
enum { SHORTEST_ROW = 32 };

bool matrix_is_timed(const struct qb_gguf_tensor *tensor, const struct tensor_part *part)
{
    const size_t k = tensor->tensor.extents[0], n = tensor->tensor.extents[1];
    return part->use > 0 && k >= SHORTEST_ROW && n >= 2 && k <= MATRIX_MAX_EXTENT &&
           n <= MATRIX_MAX_EXTENT;
}

static void add_tensor(const struct qb_gguf *model, struct matrix_shape *shape,
                       const struct qb_gguf_tensor *tensor)
{
    /* A matrix of zeros proves nothing, so it stays only until there is another. */
    if (shape->is_blank)
        shape->tensors[--shape->tensor_count] = NULL;
    const struct qb_gguf_tensor *known = matrix_of_type(shape, tensor->tensor.type).tensor;
    if ((known && known->tensor.type == tensor->tensor.type) ||
        shape->tensor_count == SHAPE_MAX_TYPES)
        return;
    const bool is_blank = scan_rows_are_zero(model, tensor, 0, shape->n);
    if (is_blank && known)
        return;
    shape->is_blank = is_blank;
    size_t at = shape->tensor_count++;
    for (; at > 0 && qb_tensor_row_bytes(&shape->tensors[at - 1]->tensor) <
                         qb_tensor_row_bytes(&tensor->tensor);
         at--)
        shape->tensors[at] = shape->tensors[at - 1];
    shape->tensors[at] = tensor;
}

static int by_share(const void *left, const void *right)
{
    const struct matrix_shape *a = left, *b = right;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return a->k != b->k ? (a->k > b->k ? 1 : -1) : (a->n > b->n ? 1 : -1);
}

size_t matrix_shapes(const struct qb_gguf *model, struct matrix_shape **shapes)
{
    struct matrix_shape *found = allocate(model->tensor_count, sizeof *found);
    struct tensor_part *parts = anatomy_of(model).parts;
    size_t count = 0;
    double total = 0;
    for (size_t i = 0; i < model->tensor_count; i++) {
        const struct qb_gguf_tensor *tensor = &model->tensors[i];
        if (!matrix_is_timed(tensor, &parts[i]))
            continue;
        const size_t k = tensor->tensor.extents[0], n = tensor->tensor.extents[1];
        const double work = parts[i].use * (double)tensor->tensor.elements;
        struct matrix_shape *shape = found;
        while (shape < found + count && (shape->n != n || shape->k != k))
            shape++;
        if (shape == found + count)
            found[count++] = (struct matrix_shape){n, k, .is_head = true};
        shape->is_head &= parts[i].role == ROLE_HEAD;
        shape->share += work;
        total += work;
        add_tensor(model, shape, tensor);
    }
    free(parts);
    for (size_t i = 0; i < count; i++)
        found[i].share /= total;
    qsort(found, count, sizeof *found, by_share);
    *shapes = found;
    return count;
}

size_t matrix_main_shape(const struct matrix_shape *shapes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!shapes[i].is_head && !shapes[i].is_blank)
            return i;
    return 0;
}

struct matrix matrix_of_type(const struct matrix_shape *shape, const struct qb_type *type)
{
    struct matrix matrix = {shape->tensors[0], 0, shape->n, shape->k};
    for (size_t i = 0; i < shape->tensor_count; i++)
        if (shape->tensors[i]->tensor.type == type)
            matrix.tensor = shape->tensors[i];
    return matrix;
}
