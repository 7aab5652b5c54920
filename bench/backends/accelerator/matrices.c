#include "bench/backends/accelerator/matrices.h"

#include <stdlib.h>

#include "bench/backends/accelerator/nodes.h"
#include "bench/backends/accelerator/plugin.h"
#include "kernels/types.h"

static struct qb_weights shape_of(const struct ggml_tensor *tensor)
{
    return (struct qb_weights){sizeof(struct qb_weights), tensor->type, .n = (size_t)tensor->ne[1],
                               .k = (size_t)tensor->ne[0]};
}

/* A fork of ggml may give an id to another layout. ggml's own code has no products of integers. */
bool has_plain_rows(const struct ggml_tensor *tensor)
{
    const struct qb_type *ours = qb_type_by_id(tensor->type);
    const struct ggml_type_traits *theirs = ggml_get_type_traits(tensor->type);
    return ours && ours->block_elements == theirs->blck_size &&
           ours->block_bytes == theirs->type_size && tensor->nb[0] == theirs->type_size &&
           (tensor->type == QB_F32 || theirs->to_float);
}

static bool is_dense(const struct ggml_tensor *tensor)
{
    return elements_of(tensor) && has_plain_rows(tensor) &&
           tensor->nb[1] == qb_type_bytes(qb_type_by_id(tensor->type), (size_t)tensor->ne[0]);
}

bool matrices_are_accepted(const struct ggml_tensor *tensor)
{
    return is_dense(tensor) && plugin_accepts(shape_of(tensor), tensor->nb[1]);
}

struct matrices matrices_prepare(const struct ggml_tensor *tensor, const void *blocks, void *room)
{
    const size_t across = (size_t)tensor->ne[2], count = across * (size_t)tensor->ne[3];
    struct matrices matrices = {is_dense(tensor) ? calloc(count, sizeof(void *)) : NULL, 0};
    for (; matrices.prepared && matrices.count < count; matrices.count++) {
        const size_t offset =
            matrices.count % across * tensor->nb[2] + matrices.count / across * tensor->nb[3];
        struct qb_weights weights = shape_of(tensor);
        weights.blocks = (const char *)blocks + offset;
        weights.room = room ? (char *)room + offset : NULL;
        if (!plugin_prepare(&weights, &matrices.prepared[matrices.count])) {
            matrices_release(&matrices);
            break;
        }
    }
    return matrices;
}

void matrices_release(struct matrices *matrices)
{
    for (size_t i = 0; i < matrices->count; i++)
        plugin_release(matrices->prepared[i]);
    free(matrices->prepared);
    *matrices = (struct matrices){0};
}
