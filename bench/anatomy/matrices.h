/* Which of a model's tensors are weight matrices, and which shapes they have. */
#ifndef QB_BENCH_ANATOMY_MATRICES_H
#define QB_BENCH_ANATOMY_MATRICES_H

#include "bench/anatomy/anatomy.h"

enum { MATRIX_MAX_EXTENT = 1 << 24, SHAPE_MAX_TYPES = 16 };

/* n rows of a tensor, which may be one expert of a stack or a slice of the head. */
struct matrix {
    const struct qb_gguf_tensor *tensor;
    size_t first_row, n, k;
};

/* Whether a token is multiplied by it, and it is more than a few coefficients. */
bool matrix_is_timed(const struct qb_gguf_tensor *tensor, const struct tensor_part *part);

/* The matrices of one shape. */
struct matrix_shape {
    size_t n, k;
    double share; /* of the multiply-adds of one token */
    bool is_head;
    bool is_blank; /* all its tensors are zeros; `tensors` then holds one */
    /* For each type the first tensor that is not all zero; most precise first. */
    const struct qb_gguf_tensor *tensors[SHAPE_MAX_TYPES];
    size_t tensor_count;
};

/* Returns how many shapes there are, largest share first, in an array to free(). */
size_t matrix_shapes(const struct qb_gguf *model, struct matrix_shape **shapes);
/* The index of the one that stands for the model: the first that is neither head nor blank, if any.
 */
size_t matrix_main_shape(const struct matrix_shape *shapes, size_t count);

/* The shape's matrix of that type, or else the one to convert from. It has no tensor if the shape
 * has none. */
struct matrix matrix_of_type(const struct matrix_shape *shape, const struct qb_type *type);

#endif
