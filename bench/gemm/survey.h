/* The distinct weight matrices of a model. */
#ifndef QB_BENCH_GEMM_SURVEY_H
#define QB_BENCH_GEMM_SURVEY_H

#include "bench/gemm/options.h"

enum { SURVEY_MAX_TYPES = 16 };

struct surveyed {
    struct gemm_shape shape;
    double share; /* of the multiply-adds of one token */
    bool is_head; /* it gives logits, which a prompt needs for its last token only */
    /* The first tensor of each type that has this shape, most precise first. */
    const struct qb_gguf_tensor *tensors[SURVEY_MAX_TYPES];
    size_t tensor_count;
};

/* Returns how many shapes there are, largest share first, in an array to free(). */
size_t survey_model(const struct qb_gguf *model, struct surveyed **shapes);

/* The tensor of that type, or else the one to convert from. NULL for a shape without tensors. */
const struct qb_gguf_tensor *survey_source(const struct surveyed *shape,
                                           const struct qb_type *type);

#endif
