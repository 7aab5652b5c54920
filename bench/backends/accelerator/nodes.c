#include "bench/backends/accelerator/nodes.h"

#include <stdatomic.h>
#include <string.h>

#include "bench/backends/accelerator/tables.h"
#include "kernels/memory.h"
#include "kernels/types.h"

/* Glue is named one by one: llama.cpp switches a fused operation off if its trial finds it on
 * another device than the CPU, and adds such operations all the time. */
static enum operation operation_named(const char *name)
{
    static const char *const names[] = {
        [OP_LEAF] = " NONE ",
        [OP_VIEW] = " RESHAPE VIEW PERMUTE TRANSPOSE ",
        [OP_MUL_MAT] = " MUL_MAT ",
        [OP_MUL_MAT_ID] = " MUL_MAT_ID ",
        [OP_GET_ROWS] = " GET_ROWS ",
        [OP_ATTENTION] = " FLASH_ATTN_EXT ",
        [OP_GLUE] =
            (" ADD ADD_ID ARGSORT CLAMP CONCAT CONT CPY DIV DUP GLU L2_NORM MUL NORM REPEAT "
             "RMS_NORM ROPE SCALE SET_ROWS SOFT_MAX SUB SUM_ROWS UNARY "),
    };
    const size_t length = strlen(name);
    for (enum operation operation = OP_LEAF; operation <= OP_GLUE; operation++)
        for (const char *at = names[operation]; at[1]; at = strchr(at + 1, ' '))
            if (strncmp(at + 1, name, length) == 0 && at[length + 1] == ' ')
                return operation;
    return OP_OTHER;
}

enum operation operation_of(const struct ggml_tensor *node)
{
    static atomic_uchar learnt[256];
    if (node->op >= QB_COUNT(learnt))
        return OP_OTHER;
    if (!learnt[node->op])
        learnt[node->op] = (unsigned char)operation_named(ggml_op_name(node->op));
    return learnt[node->op];
}

bool is_view(const struct ggml_tensor *node)
{
    const enum operation operation = operation_of(node);
    return operation == OP_LEAF || operation == OP_VIEW;
}

bool is_idle(const struct ggml_tensor *node)
{
    return is_view(node) || !elements_of(node) ||
           (layout.marks_nodes && !(node->flags & GGML_TENSOR_FLAG_COMPUTE));
}

bool is_hinted(const struct ggml_tensor *node)
{
    return operation_of(node) == OP_MUL_MAT && node->op_params[1] != 0;
}

bool is_product(const struct ggml_tensor *node)
{
    const enum operation operation = operation_of(node);
    const struct ggml_tensor *x = node->src[1];
    return (operation == OP_MUL_MAT || operation == OP_MUL_MAT_ID) && !is_hinted(node) &&
           node->type == QB_F32 && ggml_is_contiguous(node) && x->type == QB_F32 &&
           x->nb[0] == sizeof(float) && !node->src[operation == OP_MUL_MAT ? 2 : 3];
}

bool are_siblings(const struct ggml_tensor *first, const struct ggml_tensor *second)
{
    return first->op == second->op && first->src[1] == second->src[1] &&
           first->src[2] == second->src[2] && first->src[0]->ne[2] == second->src[0]->ne[2] &&
           first->src[0]->ne[3] == second->src[0]->ne[3];
}

bool is_lookup(const struct ggml_tensor *node)
{
    const struct ggml_tensor *table = node->src[0];
    return operation_of(node) == OP_GET_ROWS && node->type == QB_F32 && table->ne[2] == 1 &&
           table->ne[3] == 1 &&
           (table->type == QB_F32 || ggml_get_type_traits(table->type)->to_float);
}

bool is_in_host_memory(const struct ggml_tensor *tensor)
{
    struct ggml_backend_buffer *buffer = whole_of(tensor)->buffer;
    return !buffer || ggml_backend_buft_is_host(ggml_backend_buffer_get_type(buffer));
}

bool is_loose(const struct ggml_tensor *weights)
{
    const struct ggml_tensor *whole = whole_of(weights);
    return operation_of(whole) == OP_LEAF && !(whole->flags & GGML_TENSOR_FLAG_INPUT) &&
           is_in_host_memory(whole);
}

/* A node that is computed in place is a view of what it overwrites. */
static bool overwrites_a_source(const struct ggml_tensor *node, const struct ggml_tensor *product)
{
    for (size_t i = 0; node->view_src && !is_view(node) && i < 3; i++)
        if (product->src[i] && whole_of(product->src[i]) == node->view_src)
            return true;
    return false;
}

static bool can_move_up(struct ggml_tensor *const *nodes, size_t first, size_t later)
{
    if (!are_siblings(nodes[first], nodes[later]) || !is_product(nodes[later]) ||
        operation_of(nodes[later]->src[0]) != OP_LEAF)
        return false;
    for (size_t i = first + 1; i < later; i++)
        if (overwrites_a_source(nodes[i], nodes[later]))
            return false;
    return true;
}

/* Neighbours of one type share their packed activations, so those of the first's type go first. */
void join_siblings(struct ggml_tensor **nodes, size_t count)
{
    enum { REACH = 32 };
    for (size_t first = 0, end; first < count; first = end) {
        end = first + 1;
        if (!is_product(nodes[first]))
            continue;
        for (size_t later = end, alike = end; later < qb_min(count, first + REACH); later++) {
            struct ggml_tensor *node = nodes[later];
            if (!can_move_up(nodes, first, later))
                continue;
            const size_t place = node->src[0]->type == nodes[first]->src[0]->type ? alike++ : end;
            memmove(nodes + place + 1, nodes + place, (later - place) * sizeof(void *));
            nodes[place] = node;
            end++;
        }
    }
}
