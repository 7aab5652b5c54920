#include "bench/backends/accelerator/attention.h"

#include <string.h>

#include "bench/backends/accelerator/matrices.h"
#include "bench/backends/accelerator/nodes.h"
#include "kernels/types.h"

enum source { Q, K, V, MASK, SINKS, ROW_LISTS, SOURCES };
/* We always sum in f32, and the last only bounds what the mask leaves visible. */
enum parameter { SCALE, MAX_BIAS, SOFT_CAP, PRECISION, MOST_VISIBLE, PARAMETERS };

static const void *data_of(const struct ggml_tensor *tensor)
{
    return !tensor ? NULL : tensor->data ? tensor->data : tensor;
}

static struct qb_rows rows_in(const struct ggml_tensor *tensor)
{
    if (!tensor)
        return (struct qb_rows){0};
    return (struct qb_rows){data_of(tensor),       tensor->type,          (size_t)tensor->ne[0],
                            (size_t)tensor->ne[1], (size_t)tensor->ne[2], (size_t)tensor->ne[3],
                            tensor->nb[1],         tensor->nb[2],         tensor->nb[3]};
}

static float parameter_of(const struct ggml_tensor *node, enum parameter parameter)
{
    float value;
    memcpy(&value, &node->op_params[parameter], sizeof value);
    return value;
}

static bool is_absent_or_dense(const struct ggml_tensor *tensor, uint32_t type)
{
    return !tensor || (tensor->type == type && ggml_is_contiguous(tensor));
}

/* A later ggml may give the operation more sources or parameters. */
static bool is_understood(const struct ggml_tensor *node)
{
    struct ggml_tensor *const *src = node->src;
    for (size_t i = PARAMETERS; i < GGML_OP_PARAMS; i++)
        if (node->op_params[i])
            return false;
    for (size_t i = 0; i < GGML_MAX_SRC; i++)
        if (src[i] && (i >= SOURCES || (i <= MASK && !has_plain_rows(src[i]))))
            return false;
    return src[Q]->type == QB_F32 && (!src[MASK] || src[MASK]->type == QB_F16) &&
           is_absent_or_dense(node, QB_F32) && is_absent_or_dense(src[SINKS], QB_F32) &&
           is_absent_or_dense(src[ROW_LISTS], QB_I32);
}

bool attention_of(const struct ggml_tensor *node, struct qb_attention *attention)
{
    if (operation_of(node) != OP_ATTENTION || !is_understood(node))
        return false;
    struct ggml_tensor *const *src = node->src;
    *attention = (struct qb_attention){
        .size = sizeof *attention,
        .q = rows_in(src[Q]),
        .k = rows_in(src[K]),
        .v = rows_in(src[V]),
        .mask = rows_in(src[MASK]),
        .depth = (size_t)(src[ROW_LISTS] ? src[ROW_LISTS]->ne[0] : src[K]->ne[1]),
        .row_lists = data_of(src[ROW_LISTS]),
        .sinks = data_of(src[SINKS]),
        .scale = parameter_of(node, SCALE),
        .soft_cap = parameter_of(node, SOFT_CAP),
        .max_bias = parameter_of(node, MAX_BIAS),
        .y = (float *)data_of(node)};
    return true;
}

bool may_be_trial(struct trials *trials, const struct ggml_tensor *node)
{
    enum { MOST_SEQUENCES = 256 };
    const int64_t *shape = node->src[Q]->ne;
    const size_t tokens = (size_t)(shape[1] * shape[3]), queries = tokens * (size_t)shape[2];
    if (!trials->tokens)
        *trials = (struct trials){tokens, queries, trials->are_over || tokens > MOST_SEQUENCES};
    trials->are_over |= tokens != trials->tokens && queries != trials->queries;
    return !trials->are_over;
}
