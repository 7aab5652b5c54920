/* ggml as a peer: a graph of one ggml_mul_mat, on the caller's x and y. As in llama.cpp, each
 * matrix keeps its graphs, and all share one work buffer and one thread pool. */
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "bench/backends/ggml/adapter.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"

/* The graph of one matrix for m tokens on some threads. */
struct product {
    size_t m;
    int threads;
    struct ggml_cgraph *graph;
    struct ggml_tensor *y;
    struct ggml_cplan plan;
    SLIST_ENTRY(product) link;
    alignas(max_align_t) char memory[]; /* of the graph and its tensors */
};

struct prepared {
    const struct context *context;
    uint32_t type;
    struct ggml_tensor weights; /* outside any ggml_context, of which the fork allows only 64 */
    void *repacked;             /* or NULL */
    void *aligned; /* a copy of blocks that were not aligned as in a GGUF file, or NULL */
    char kernel[64];
    SLIST_HEAD(, product) products;
};

unsigned adapter_features(void)
{
    return flavour_arm_features() | (ggml_cpu_has_avx2() ? QB_CPU_AVX2 : 0U) |
           (ggml_cpu_has_avx_vnni() ? QB_CPU_AVX_VNNI : 0U) |
           (ggml_cpu_has_avx512() ? QB_CPU_AVX512 : 0U) |
           (ggml_cpu_has_avx512_vnni() ? QB_CPU_AVX512_VNNI : 0U) |
           (ggml_cpu_has_avx512_bf16() ? QB_CPU_AVX512_BF16 : 0U);
}

static enum qb_status adapter_open(const struct qb_host *host, void **out)
{
    const unsigned built_for = adapter_features();
    if ((built_for & backend_allowed_features(host)) != built_for)
        return backend_unsupported(
            host, "%s is built for %s: for a lower tier, run `make peers ISA=avx2`", flavour_name,
            backend_isa_name(built_for));
    struct context *context = calloc(1, sizeof *context);
    if (!context)
        return backend_failed(host, "out of memory");
    context->host = host;
    context->may_repack = strcmp(backend_options(host).layout, "rows") != 0;
    *out = context;
    return QB_OK;
}

struct ggml_context *adapter_new_memory(void *buffer, size_t bytes)
{
    return ggml_init(
        (struct ggml_init_params){.mem_size = bytes, .mem_buffer = buffer, .no_alloc = true});
}

static void adapter_release(void *handle)
{
    struct prepared *prepared = handle;
    for (struct product *product; (product = SLIST_FIRST(&prepared->products)); free(product))
        SLIST_REMOVE_HEAD(&prepared->products, link);
    if (prepared->repacked)
        flavour_release(prepared->repacked);
    free(prepared->aligned);
    free(prepared);
}

static enum qb_status adapter_prepare(void *handle, const struct qb_weights *weights, void **out)
{
    const struct context *context = handle;
    if (!flavour_multiplies(weights->type))
        return backend_unsupported(context->host, "%s does not multiply this type", flavour_name);
    struct prepared *prepared = calloc(1, sizeof *prepared);
    struct ggml_context *memory =
        prepared ? adapter_new_memory(NULL, 2 * ggml_tensor_overhead()) : NULL;
    if (!memory) {
        free(prepared);
        return backend_failed(context->host, "out of memory");
    }
    *prepared = (struct prepared){.context = context, .type = weights->type};
    struct ggml_tensor *tensor = &prepared->weights;
    *tensor = *ggml_new_tensor_2d(memory, (enum ggml_type)weights->type, (int64_t)weights->k,
                                  (int64_t)weights->n);
    ggml_free(memory);
    tensor->data = (void *)weights->blocks;
    if ((uintptr_t)weights->blocks % 32 != 0) {
        tensor->data = prepared->aligned = qb_allocate(ggml_nbytes(tensor));
        if (!prepared->aligned) {
            adapter_release(prepared);
            return backend_failed(context->host, "out of memory");
        }
        memcpy(prepared->aligned, weights->blocks, ggml_nbytes(tensor));
    }
    if (context->may_repack)
        prepared->repacked = flavour_repack(tensor);
    snprintf(prepared->kernel, sizeof prepared->kernel, "mul_mat_%s%s",
             ggml_type_name(tensor->type), prepared->repacked ? "_repacked" : "");
    *out = prepared;
    return QB_OK;
}

#ifdef QB_IK
struct ggml_cplan adapter_plan_graph(struct ggml_cgraph *graph, int threads)
{
    return ggml_graph_plan(graph, threads);
}

static void lend_pool(struct context *context, struct ggml_cplan *plan)
{
    (void)context, (void)plan;
}

static void free_pool(struct context *context)
{
    (void)context;
}
#else
struct ggml_cplan adapter_plan_graph(struct ggml_cgraph *graph, int threads)
{
    return ggml_graph_plan(graph, threads, NULL);
}

static void free_pool(struct context *context)
{
    if (context->pool)
        ggml_threadpool_free(context->pool);
}

static void lend_pool(struct context *context, struct ggml_cplan *plan)
{
    if (plan->n_threads > context->pool_threads) {
        struct ggml_threadpool_params parameters = ggml_threadpool_params_default(plan->n_threads);
        free_pool(context);
        context->pool = ggml_threadpool_new(&parameters);
        context->pool_threads = plan->n_threads;
    }
    plan->threadpool = context->pool;
}
#endif

enum qb_status adapter_compute(struct context *context, struct ggml_cgraph *graph,
                               struct ggml_cplan *plan, int threads)
{
    lend_pool(context, plan);
    backend_pin_team(context->host, threads);
    const enum ggml_status status = ggml_graph_compute(graph, plan);
    return status == GGML_STATUS_SUCCESS
               ? QB_OK
               : backend_failed(context->host, "%s", ggml_status_to_string(status));
}

static bool lend_work(struct context *context, struct ggml_cplan *plan)
{
    if (plan->work_size > context->work_bytes) {
        free(context->work);
        context->work = qb_allocate(plan->work_size);
        context->work_bytes = context->work ? plan->work_size : 0;
    }
    plan->work_data = context->work;
    return plan->work_size <= context->work_bytes;
}

/* Built on first use, which is a warm-up. NULL without memory. */
static struct product *product_for(struct prepared *prepared, size_t m, int threads)
{
    enum { NODES = 8 };
    struct product *product;
    SLIST_FOREACH(product, &prepared->products, link)
        if (product->m == m && product->threads == threads)
            return product;

    const size_t bytes = NODES * ggml_tensor_overhead() + ggml_graph_overhead_custom(NODES, false);
    product = malloc(sizeof *product + bytes);
    struct ggml_context *memory = product ? adapter_new_memory(product->memory, bytes) : NULL;
    if (!memory) {
        free(product);
        return NULL;
    }
    *product = (struct product){.m = m, .threads = threads};
    struct ggml_tensor *x =
        ggml_new_tensor_2d(memory, GGML_TYPE_F32, prepared->weights.ne[0], (int64_t)m);
    product->y = ggml_mul_mat(memory, &prepared->weights, x);
    product->graph = ggml_new_graph_custom(memory, NODES, false);
    ggml_build_forward_expand(product->graph, product->y);
    product->plan = adapter_plan_graph(product->graph, threads);
    ggml_free(memory);
    SLIST_INSERT_HEAD(&prepared->products, product, link);
    return product;
}

static enum qb_status adapter_multiply(void *handle, void *weights, const float *x, size_t m,
                                       float *y, int threads)
{
    struct context *context = handle;
    struct product *product = product_for(weights, m, threads);
    if (!product || !lend_work(context, &product->plan))
        return backend_failed(context->host, "out of memory");
    product->y->src[1]->data = (void *)x;
    product->y->data = y;
    return adapter_compute(context, product->graph, &product->plan, threads);
}

static void adapter_describe(void *handle, size_t m, struct qb_plan *plan)
{
    const struct prepared *prepared = handle;
    plan->needs_source = !prepared->repacked && !prepared->aligned;
    plan->kernel = prepared->kernel;
    plan->isa = backend_isa_name(adapter_features());
    plan->layout = prepared->repacked ? "panels" : "rows";
    plan->warning = backend_isa_warning(prepared->context->host, adapter_features());
    flavour_describe(prepared->type, prepared->repacked, m, plan);
}

static void adapter_close(void *handle)
{
    struct context *context = handle;
    free_pool(context);
    free(context->work);
    free(context);
}

const struct qb_backend *qb_backend_entry(void)
{
    static struct qb_backend backend = {
        .size = sizeof backend,
        .name = flavour_name,
        .open = adapter_open,
        .prepare = adapter_prepare,
        .multiply = adapter_multiply,
        .describe = adapter_describe,
        .release = adapter_release,
        .close = adapter_close,
        .plan_attention = adapter_plan_attention,
        .attend = adapter_attend,
    };
    backend.version = flavour_version();
    return &backend;
}
