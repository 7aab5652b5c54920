/* A graph of one ggml_flash_attn_ext, on the caller's buffers. It is a few small structs on the
 * stack, so each call makes its own. */
#include <stdalign.h>

#include "bench/backends/ggml/adapter.h"

enum { NODES = 8, GRAPH_BYTES = 8192 };

static struct ggml_tensor *view_of(struct ggml_context *memory, const struct qb_rows *rows)
{
    struct ggml_tensor *tensor =
        ggml_new_tensor_4d(memory, (enum ggml_type)rows->type, (int64_t)rows->width,
                           (int64_t)rows->rows, (int64_t)rows->heads, (int64_t)rows->streams);
    tensor->data = (void *)rows->data;
    tensor->nb[1] = rows->row_stride;
    tensor->nb[2] = rows->head_stride;
    tensor->nb[3] = rows->stream_stride;
    return tensor;
}

static struct ggml_tensor *table_of(struct ggml_context *memory, enum ggml_type type,
                                    const void *data, size_t width, size_t rows)
{
    if (!data)
        return NULL;
    struct ggml_tensor *tensor = ggml_new_tensor_2d(memory, type, (int64_t)width, (int64_t)rows);
    tensor->data = (void *)data;
    return tensor;
}

static struct ggml_cgraph *make_graph(const struct qb_attention *a, char buffer[GRAPH_BYTES])
{
    struct ggml_context *memory = adapter_new_memory(buffer, GRAPH_BYTES);
    if (!memory)
        return NULL;
    struct ggml_tensor *const qkv[] = {view_of(memory, &a->q), view_of(memory, &a->k),
                                       view_of(memory, &a->v)};
    if (!a->row_lists)
        qkv[1]->ne[1] = qkv[2]->ne[1] = (int64_t)a->depth;
    struct ggml_tensor *y =
        flavour_attend(memory, a, qkv, a->mask.data ? view_of(memory, &a->mask) : NULL,
                       table_of(memory, GGML_TYPE_I32, a->row_lists, a->depth, a->q.streams));
    ggml_flash_attn_ext_add_sinks(y, table_of(memory, GGML_TYPE_F32, a->sinks, a->q.heads, 1));
    y->data = a->y;
    struct ggml_cgraph *graph = ggml_new_graph_custom(memory, NODES, false);
    ggml_build_forward_expand(graph, y);
    ggml_free(memory);
    return graph;
}

enum qb_status adapter_plan_attention(void *handle, const struct qb_attention *attention,
                                      int threads, struct qb_attention_plan *plan)
{
    const struct context *context = handle;
    const char *limit =
        flavour_multiplies(attention->k.type) && flavour_multiplies(attention->v.type)
            ? flavour_plan_attention(attention, plan)
            : "keeps no cache of this type";
    if (limit)
        return backend_unsupported(context->host, "%s %s", flavour_name, limit);
    alignas(max_align_t) char buffer[GRAPH_BYTES];
    struct ggml_cgraph *graph = make_graph(attention, buffer);
    if (!graph)
        return backend_failed(context->host, "out of memory");
    plan->scratch_bytes = adapter_plan_graph(graph, threads).work_size;
    plan->kernel = "flash_attn_ext";
    plan->isa = backend_isa_name(adapter_features());
    plan->warning = backend_isa_warning(context->host, adapter_features());
    return QB_OK;
}

enum qb_status adapter_attend(void *handle, const struct qb_attention *attention, void *scratch,
                              int threads)
{
    struct context *context = handle;
    alignas(max_align_t) char buffer[GRAPH_BYTES];
    struct ggml_cgraph *graph = make_graph(attention, buffer);
    if (!graph)
        return backend_failed(context->host, "out of memory");
    struct ggml_cplan plan = adapter_plan_graph(graph, threads);
    plan.work_data = scratch;
    return adapter_compute(context, graph, &plan, threads);
}
