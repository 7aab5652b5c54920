#include "bench/worker/runtime/watch.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/gate/attention/judge.h"
#include "bench/gate/samples.h"
#include "bench/worker/runtime/importance.h"
#include "kernels/memory.h"

enum { SAMPLES = 8 }; /* outputs of each row that is checked */
enum { ATTENTION_ROWS = 4 };

static struct extent extent_of_matrix(const struct watch *watch,
                                      const struct runtime_product *product,
                                      const struct qb_gguf_tensor *tensor, size_t first)
{
    struct extent extent = {0};
    struct qb_error error; /* the samples are read next, and say it */
    float *values = allocate(product->k, sizeof *values);
    void *blocks = allocate(qb_type_bytes(tensor->tensor.type, product->k), 1);
    for (size_t i = 0;
         i < product->n &&
         qb_gguf_read(watch->file, tensor, first + i * product->stride, product->k, blocks, &error);
         i++) {
        qb_decode(tensor->tensor.type, blocks, product->k, values);
        extent = extent_with(extent, values, product->k);
    }
    free(values);
    free(blocks);
    return extent;
}

/* The arithmetic of the matrix that `row` met, together with `count` rows in all. */
static bool declare(const struct watch *watch, const struct runtime_product *product,
                    const struct qb_gguf_tensor *tensor, struct runtime_row row, size_t count,
                    struct arithmetic *declared)
{
    struct qb_plan plan;
    struct qb_error error;
    product->describe(product, count, &plan);
    if (!arithmetic_from_plan(&plan, declared, &error))
        return gate_reject(watch->verdict, "in its declared rounding, %s", error.message);
    for (size_t i = 0; declared->x.group == QB_GROUP_TENSOR && i < product->rows; i++) {
        const struct runtime_row other = product->row(product, i);
        if (other.x && other.matrix == row.matrix)
            declared->x.tensor = extent_with(declared->x.tensor, other.x, product->k);
    }
    if (declared->w.group == QB_GROUP_TENSOR)
        declared->w.tensor = extent_of_matrix(watch, product, tensor, row.first);
    return true;
}

/* The last column is always among them, as edges are where kernels break. */
static bool check_row(struct watch *watch, const struct runtime_product *product,
                      const struct qb_gguf_tensor *tensor, size_t index, size_t matrix_rows)
{
    const struct runtime_row row = product->row(product, index);
    size_t columns[SAMPLES];
    float y[SAMPLES];
    struct gate_samples samples = {.x = row.x, .y = y, .must_be_finite = true};
    if (!declare(watch, product, tensor, row, matrix_rows, &samples.declared))
        return false;
    gate_reserve_samples(&samples, tensor->tensor.type, SAMPLES, product->k);
    for (size_t i = 0; i < SAMPLES; i++) {
        struct qb_error error;
        columns[i] = i ? qb_random_below(&watch->random, product->n) : product->n - 1;
        y[i] = row.y[columns[i]];
        if (!qb_gguf_read(watch->file, tensor, row.first + columns[i] * product->stride, product->k,
                          gate_sample_row(&samples, i), &error)) {
            free(samples.rows.data);
            return gate_skip(watch->verdict, "%s", error.message);
        }
    }
    const struct gate_sample_finding finding = gate_judge_samples(&samples);
    return gate_accept_sample(&finding, tensor->name, index, columns[finding.sample],
                              watch->verdict);
}

/* Checks the last row, and one row for each matrix that is used, such as each expert. */
static void check_product(struct watch *watch, const struct runtime_product *product,
                          const struct qb_gguf_tensor *tensor)
{
    bool *seen = allocate(product->matrices, sizeof *seen), passed = true;
    size_t *counts = allocate(product->matrices, sizeof *counts);
    for (size_t i = 0; i < product->rows; i++) {
        const struct runtime_row row = product->row(product, i);
        counts[row.matrix] += row.x != NULL;
    }
    const bool is_inner = product->describe(product, product->rows, &(struct qb_plan){0});
    const bool is_whole = product->rows == watch->rows, is_head = product->n == watch->vocabulary;
    const size_t start = qb_random_below(&watch->random, product->rows);
    for (size_t i = 0; passed && i < product->rows; i++) {
        const size_t index = (start + i) % product->rows;
        const struct runtime_row row = product->row(product, index);
        if (!row.x)
            continue;
        if (!seen[row.matrix] || index + 1 == product->rows)
            passed = check_row(watch, product, tensor, index, counts[row.matrix]);
        seen[row.matrix] = true;
        watch->multiply_adds += (double)product->n * (double)product->k;
        watch->inner_multiply_adds += is_inner ? (double)product->n * (double)product->k : 0;
        if (watch->hidden && (is_whole || (is_head && watch->head_rows + index < watch->rows)))
            memcpy(watch->hidden + (is_whole ? index : watch->head_rows + index) * watch->width,
                   row.x, qb_min(product->k, watch->width) * sizeof(float));
    }
    watch->head_rows += is_head ? product->rows : 0;
    if (watch->importances)
        importance_add(watch->importances, product);
    free(seen);
    free(counts);
}

static void see(struct runtime_watcher *self, const struct runtime_product *product)
{
    struct watch *watch = (struct watch *)self;
    const struct qb_gguf_tensor *tensor = qb_gguf_find(watch->file, product->tensor);
    watch->products++;
    if (gate_has_failed(watch->verdict))
        return;
    if (tensor && product->row)
        check_product(watch, product, tensor);
    else
        (void)gate_skip(watch->verdict, "its product with %s cannot be checked: %s",
                        product->tensor,
                        tensor ? "the activations are not f32" : "the file has no such tensor");
}

static void see_attention(struct runtime_watcher *self, const char *name,
                          const struct qb_attention *attention,
                          const struct qb_attention_plan *plan)
{
    struct watch *watch = (struct watch *)self;
    struct gate_verdict *verdict = watch->verdict;
    struct attention_rounding declared;
    struct qb_error error;
    if (gate_has_failed(verdict))
        return;
    if (!attention_rounding_from_plan(plan, &declared, &error))
        (void)gate_reject(verdict, "in its attention's declared rounding, %s", error.message);
    else if (!attention_judge_samples(attention, &declared, ATTENTION_ROWS, &watch->random,
                                      verdict))
        (void)gate_reject(verdict, "attention %s: %s", name, verdict->reason.message);
}

struct watch watch_over(const struct qb_gguf *file, uint64_t seed, struct gate_verdict *verdict)
{
    return (struct watch){
        {see, see_attention}, file, qb_random_stream(seed, 0), .verdict = verdict};
}
