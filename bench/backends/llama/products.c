/* The weight products and the attention in ggml's graph, as a watcher sees them. */
#include <dlfcn.h>
#include <string.h>

#include "bench/backends/ggml/sums.h"
#include "bench/backends/llama/parts.h"

const struct accelerator *accelerator;

static const struct ggml_tensor *whole_of(const struct ggml_tensor *view)
{
    return view->view_src ? view->view_src : view;
}

static bool multiplies_weights(const struct ggml_tensor *node)
{
    if ((node->op != GGML_OP_MUL_MAT && node->op != GGML_OP_MUL_MAT_ID) || ggml_is_empty(node))
        return false;
    const struct ggml_tensor *whole = whole_of(node->src[0]);
    /* The key-value cache keeps fixed rotations in such a buffer too. They come from no file. */
    return whole->buffer &&
           ggml_backend_buffer_get_usage(whole->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS &&
           strncmp(whole->name, "cache_", strlen("cache_")) != 0;
}

static size_t elements_in(const struct ggml_tensor *tensor, size_t bytes)
{
    return bytes / ggml_type_size(tensor->type) * (size_t)ggml_blck_size(tensor->type);
}

static size_t offset_of(const struct ggml_tensor *tensor, int64_t i1, int64_t i2, int64_t i3)
{
    return (size_t)i1 * tensor->nb[1] + (size_t)i2 * tensor->nb[2] + (size_t)i3 * tensor->nb[3];
}

static const void *row_at(const struct ggml_tensor *tensor, int64_t i1, int64_t i2, int64_t i3)
{
    return (const char *)tensor->data + offset_of(tensor, i1, i2, i3);
}

/* With experts, i1 counts a token's choices and i2 the tokens. Otherwise neighbours along i2 and i3
 * share a matrix. */
static struct runtime_row find_row(const struct runtime_product *product, size_t index)
{
    const struct ggml_tensor *y = product->own, *w = y->src[0], *x = y->src[1];
    const int64_t i1 = (int64_t)index % y->ne[1], i2 = (int64_t)index / y->ne[1] % y->ne[2],
                  i3 = (int64_t)index / y->ne[1] / y->ne[2];
    const int64_t w2 = y->op == GGML_OP_MUL_MAT_ID
                           ? ((const int32_t *)row_at(y->src[2], i2, 0, 0))[i1]
                           : i2 * w->ne[2] / y->ne[2];
    const int64_t w3 = i3 * w->ne[3] / y->ne[3];
    if (w2 < 0)
        return (struct runtime_row){0};
    return (struct runtime_row){row_at(x, i1 % x->ne[1], i2, i3), row_at(y, i1, i2, i3),
                                (size_t)(w3 * w->ne[2] + w2),
                                elements_in(w, w->view_offs + offset_of(w, 0, w2, w3))};
}

/* ggml may round activations to the weights' own type, or to int8 for any type with blocks. */
static enum qb_rounding rounding_for(enum ggml_type weights)
{
    return ggml_blck_size(weights) > 1 ? QB_ROUND_INT8
           : weights == GGML_TYPE_F16  ? QB_ROUND_F16
           : weights == GGML_TYPE_BF16 ? QB_ROUND_BF16
                                       : QB_ROUND_NONE;
}

/* The CPU backend may be a library that ggml has loaded for itself, out of this file's sight. */
static enum qb_rounding find_f16_sums(void)
{
    ggml_backend_reg_t cpu = ggml_backend_reg_by_name("CPU");
    const void *inside =
        cpu ? ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features") : NULL;
    Dl_info info;
    void *library =
        inside && dladdr(inside, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return QB_ROUND_NONE;
    __typeof__(ggml_get_type_traits_cpu) *traits = dlsym(library, "ggml_get_type_traits_cpu");
    __typeof__(ggml_cpu_has_fp16_va) *has_fp16_va = dlsym(library, "ggml_cpu_has_fp16_va");
    const bool narrow = traits && has_fp16_va && sums_in_f16(traits(GGML_TYPE_F16), has_fp16_va());
    dlclose(library);
    return narrow ? QB_ROUND_F16 : QB_ROUND_NONE;
}

static bool describe(const struct runtime_product *product, size_t m, struct qb_plan *plan)
{
    const struct ggml_tensor *w = ((const struct ggml_tensor *)product->own)->src[0];
    if (accelerator && accelerator->describe(w, m, plan))
        return true;
    *plan = (struct qb_plan){sizeof *plan, .x = rounding_for(w->type)};
    if (w->type == GGML_TYPE_F16)
        plan->sums = find_f16_sums();
    return false;
}

bool watch_node(struct ggml_tensor *node, bool is_question, void *watcher)
{
    struct runtime_watcher *own = *(struct runtime_watcher **)watcher;
    const bool is_attention = node->op == GGML_OP_FLASH_ATTN_EXT;
    if (is_question)
        return own && (multiplies_weights(node) || (accelerator && is_attention));
    if (is_attention) {
        struct qb_attention attention;
        struct qb_attention_plan plan;
        if (accelerator->describe_attention(node, &attention, &plan))
            own->see_attention(own, node->name, &attention, &plan);
        return true;
    }
    const struct ggml_tensor *w = node->src[0], *x = node->src[1];
    const bool is_readable = x->type == GGML_TYPE_F32 && x->nb[0] == sizeof(float);
    own->see(own, &(struct runtime_product){.tensor = whole_of(w)->name,
                                            .n = (size_t)w->ne[1],
                                            .k = (size_t)w->ne[0],
                                            .stride = elements_in(w, w->nb[1]),
                                            .rows = (size_t)ggml_nrows(node),
                                            .matrices = (size_t)(w->ne[2] * w->ne[3]),
                                            .describe = describe,
                                            .row = is_readable ? find_row : NULL,
                                            .own = node});
    return true;
}
