/* What the nodes of ggml's graphs do. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_NODES_H
#define QB_BENCH_BACKENDS_ACCELERATOR_NODES_H

#include "bench/backends/accelerator/imports.h"

enum operation {
    OP_OTHER = 1,
    OP_LEAF,
    OP_VIEW,
    OP_MUL_MAT,
    OP_MUL_MAT_ID,
    OP_GET_ROWS,
    OP_ATTENTION,
    OP_GLUE, /* the cheap steps between products: norms, sums, RoPE and the like */
};

enum operation operation_of(const struct ggml_tensor *node);

static inline const struct ggml_tensor *whole_of(const struct ggml_tensor *view)
{
    return view->view_src ? view->view_src : view;
}

static inline size_t rows_of(const struct ggml_tensor *tensor)
{
    return (size_t)(tensor->ne[1] * tensor->ne[2] * tensor->ne[3]);
}

static inline size_t elements_of(const struct ggml_tensor *tensor)
{
    return (size_t)tensor->ne[0] * rows_of(tensor);
}

/* Whether it only names memory. */
bool is_view(const struct ggml_tensor *node);
/* Whether there is nothing to compute, for that or another reason. */
bool is_idle(const struct ggml_tensor *node);
/* Whether it is a product for which ggml has a short cut, as for a Hadamard matrix. */
bool is_hinted(const struct ggml_tensor *node);
/* Whether it is another product, of rows of f32. This says nothing of its weights. */
bool is_product(const struct ggml_tensor *node);
/* Whether two of those differ only in their weights, as a layer's gate and up do. */
bool are_siblings(const struct ggml_tensor *first, const struct ggml_tensor *second);
/* Whether it looks up f32 rows of one matrix, as of a token embedding. */
bool is_lookup(const struct ggml_tensor *node);
/* Whether weights outside our buffer can be prepared for one product and released again. */
bool is_loose(const struct ggml_tensor *weights);
bool is_in_host_memory(const struct ggml_tensor *tensor); /* or in none yet */

/* Moves siblings next to each other, as those for Q, K and V are not. The nodes must have no memory
 * yet, since ggml shares that out by their order. */
void join_siblings(struct ggml_tensor **nodes, size_t count);

#endif
