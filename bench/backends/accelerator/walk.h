/* Computing a graph, node by node: products and attention by the plug-in, and the rest by ggml. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_WALK_H
#define QB_BENCH_BACKENDS_ACCELERATOR_WALK_H

#include "bench/backends/accelerator/crew.h"
#include "bench/backends/accelerator/delegate.h"
#include "bench/backends/accelerator/products.h"

/* What lasts from graph to graph. After opening, set the crew's threads. */
struct walker {
    struct crew crew;
    struct multiplier multiplier;
    struct scratch attention_scratch;
    struct delegate delegate;
    bool leaves_attention;
    bool (*aborts)(void *argument); /* asked between steps; or NULL */
    void *abort_argument;
};

bool walker_open(struct walker *walker, struct qb_error *error);
void walker_close(struct walker *walker);

/* Whether the plug-in is to compute this node of attention, and how. */
bool walk_plans_attention(struct walker *walker, const struct ggml_tensor *node,
                          struct qb_attention *attention, struct qb_attention_plan *plan);

enum ggml_status walk_graph(struct walker *walker, struct ggml_tensor *const *nodes, size_t count,
                            struct qb_error *error);

/* As describe_attention in accelerator.h. */
bool walk_last_attention(const struct ggml_tensor *node, struct qb_attention *attention,
                         struct qb_attention_plan *plan);

#endif
