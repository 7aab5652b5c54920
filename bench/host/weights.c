#include "bench/host/weights.h"

#include <omp.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/gate/key.h"
#include "bench/gate/oracle.h"
#include "bench/gate/room.h"
#include "kernels/cpu.h"
#include "kernels/fast_decode.h"
#include "kernels/layout.h"
#include "kernels/memory.h"

static const float sigma = 0.02F; /* of synthetic weights, as in a freshly initialised model */

bool weights_are_converted(const struct weights *weights)
{
    return weights->matrix.tensor && weights->matrix.tensor->tensor.type != weights->type;
}

static bool describe(const struct weights *weights, struct qb_tensor *tensor,
                     struct qb_error *error)
{
    if (weights_are_converted(weights) && !weights->type->quantize)
        return qb_fail(
            error, "the model has no %s matrix of this shape, and quantbench only reads that type",
            weights->type->name);
    return qb_matrix_init(tensor, weights->type, QB_LAYOUT_ROWS, weights->matrix.n,
                          weights->matrix.k, error);
}

bool weights_are_possible(const struct weights *weights, struct qb_error *error)
{
    return describe(weights, &(struct qb_tensor){0}, error);
}

static void read_blocks(const struct weights *weights, size_t first, size_t count, void *blocks)
{
    struct qb_error error;
    if (!qb_gguf_read(weights->file, weights->matrix.tensor, first, count, blocks, &error))
        die("%s", error.message);
}

static void convert_row(const struct weights *weights, size_t first, enum decoder decoder,
                        void *blocks)
{
    enum { STEP = 8 * QB_MAX_BLOCK_ELEMENTS };
    const struct qb_type *from = weights->matrix.tensor->tensor.type, *to = weights->type;
    for (size_t done = 0; done < weights->matrix.k; done += STEP) {
        alignas(QB_CACHE_LINE) uint8_t stored[STEP * sizeof(double)];
        alignas(QB_CACHE_LINE) float values[STEP];
        const size_t count = qb_min(STEP, weights->matrix.k - done);
        uint8_t *out = (uint8_t *)blocks + qb_type_bytes(to, done);
        read_blocks(weights, first + done, count, stored);
        if (decoder == TUNED_DECODER && !qb_type_is_packed(to)) {
            qb_fast_decode(from, stored, count, to, out, qb_cpu_features());
            continue;
        }
        if (decoder == TUNED_DECODER)
            qb_fast_decode(from, stored, count, qb_type_by_id(QB_F32), values, qb_cpu_features());
        else
            qb_decode(from, stored, count, values);
        qb_quantize(to, values, count, out);
    }
}

void weights_make_row(const struct weights *weights, size_t row, enum decoder decoder, void *blocks)
{
    const size_t k = weights->matrix.k, first = (weights->matrix.first_row + row) * k;
    if (!weights->matrix.tensor)
        qb_synthesize(weights->type, qb_random_stream(weights->seed, row).state, sigma, k, blocks);
    else if (weights_are_converted(weights))
        convert_row(weights, first, decoder, blocks);
    else
        read_blocks(weights, first, k, blocks);
}

struct extent weights_extent(struct weights *weights)
{
    struct qb_tensor row;
    if (weights->extent.low < weights->extent.high ||
        !qb_matrix_init(&row, weights->type, QB_LAYOUT_ROWS, 1, weights->matrix.k,
                        &(struct qb_error){""}))
        return weights->extent;
    row.data = allocate(row.bytes, 1);
    for (size_t i = 0; i < weights->matrix.n; i++) {
        weights_make_row(weights, i, TUNED_DECODER, row.data);
        weights->extent = oracle_extent(weights->extent, &row);
    }
    free(row.data);
    return weights->extent;
}

bool weights_load(struct weights *weights, struct gate_verdict *verdict)
{
    struct qb_tensor *tensor = &weights->tensor;
    struct qb_error error;
    if (weights->blocks.data)
        return true;
    if (!describe(weights, tensor, &error) ||
        !shared_allocate(&weights->blocks, tensor->bytes, &error))
        return gate_skip(verdict, "%s", error.message);
    tensor->data = weights->blocks.data;
#pragma omp parallel for num_threads((int)weights->threads) schedule(dynamic, 16)
    for (size_t row = 0; row < weights->matrix.n; row++)
        weights_make_row(weights, row, TUNED_DECODER,
                         (uint8_t *)tensor->data + row * qb_tensor_row_bytes(tensor));
    omp_pause_resource_all(omp_pause_soft); /* idle threads would spin into a timing */
    return true;
}

bool weights_copy(struct weights *weights, struct qb_tensor *copy, struct gate_verdict *verdict)
{
    struct qb_error error;
    return weights_load(weights, verdict) && gate_has_memory(weights->tensor.bytes, verdict) &&
           ((qb_matrix_init(copy, weights->type, copy->layout, weights->matrix.n, weights->matrix.k,
                            &error) &&
             qb_tensor_allocate(copy, &error) &&
             qb_layout_convert(&weights->tensor, copy, &error)) ||
            gate_skip(verdict, "%s", error.message));
}

const struct shared *weights_keep_key(struct weights *weights, struct shared key)
{
    weights->keys = g_slist_prepend(weights->keys, g_memdup2(&key, sizeof key));
    return weights->keys->data;
}

const struct shared *weights_key(struct weights *weights, const struct candidate_plan *plan,
                                 struct gate_verdict *verdict)
{
    if (!weights_load(weights, verdict))
        return NULL;
    for (const GSList *item = weights->keys; item; item = item->next) {
        const struct shared *known = item->data;
        if (arithmetic_equals(&((const struct gate_key *)known->data)->declared, &plan->declared))
            return known;
    }
    struct shared key = {0};
    struct qb_error error;
    if (shared_allocate(&key, gate_key_bytes(weights->matrix.n, weights->matrix.k), &error) &&
        gate_key_make(key.data, &weights->tensor, weights->seed, &plan->declared, weights->threads,
                      &error))
        return weights_keep_key(weights, key);
    shared_free(&key);
    (void)gate_skip(verdict, "%s", error.message);
    return NULL;
}

void weights_unload(struct weights *weights)
{
    shared_free(&weights->blocks);
    for (const GSList *item = weights->keys; item; item = item->next)
        shared_free(item->data);
    g_clear_slist(&weights->keys, g_free);
}

void weights_let_go(struct weights *weights)
{
    if (--weights->users == 0)
        weights_unload(weights);
}
