#include "bench/model/native/pass.h"

#include <assert.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/gate/samples.h"
#include "kernels/memory.h"
#include "kernels/random.h"

static_assert((int)JOB_MAX_SAMPLES <= (int)GATE_MAX_SAMPLES, "the gate takes them all at once");

/* Lays a job out: once without memory, for its size, and then for real. */
struct builder {
    const struct instance *instance;
    const struct pass *pass;
    struct prepared **held; /* for each product */
    size_t products;
    uint8_t *memory;
    size_t bytes;
};

static bool hold(struct instance *instance, struct builder *builder, size_t slot,
                 const struct matrix *matrix, struct gate_verdict *verdict)
{
    struct prepared *prepared = instance_assign(instance, slot, matrix, verdict);
    const bool ready = prepared && prepared_make_ready(prepared, verdict);
    weights_unload(&instance->slots[slot].weights);
    builder->held[builder->products++] = prepared;
    return ready;
}

static bool hold_all(struct instance *instance, struct builder *builder,
                     struct gate_verdict *verdict)
{
    const struct network *network = instance->network;
    const struct pass *pass = builder->pass;
    for (size_t i = 0; i < pass->job.layers; i++) {
        const struct layer *layer = &network->layers[pass->layers[i]];
        for (size_t j = layer->first; j < layer->first + layer->count; j++)
            if (!hold(instance, builder, j, &network->matrices[j], verdict))
                return false;
    }
    return !pass->job.head_tokens ||
           hold(instance, builder, network->matrix_count, &pass->head, verdict);
}

static void put(const struct builder *builder, size_t offset, const void *from, size_t bytes)
{
    if (builder->memory && from)
        memcpy(builder->memory + offset, from, bytes);
}

/* Returns the offset of room for `count` items, or 0 for none. `from` may be NULL. */
static size_t place(struct builder *builder, const void *from, size_t count, size_t size)
{
    const size_t offset = builder->bytes;
    put(builder, offset, from, count * size);
    builder->bytes += qb_round_up(count * size, QB_CACHE_LINE);
    return count ? offset : 0;
}

static size_t place_vectors(struct builder *builder)
{
    const struct network *network = builder->instance->network;
    const size_t count = builder->pass->job.layers * LAYER_VECTORS;
    const size_t table = place(builder, NULL, count + 1, sizeof(size_t));
    for (size_t i = 0; i <= count; i++) {
        const struct vector *vector = &network->final_norm;
        if (i < count)
            vector = &network->layers[builder->pass->layers[i / LAYER_VECTORS]]
                          .vectors[i % LAYER_VECTORS];
        const size_t offset = place(builder, vector->values, vector->count, sizeof(float));
        put(builder, table + i * sizeof offset, &offset, sizeof offset);
    }
    return table;
}

/* The last token and the last column are picked more often, as edges are where kernels break. */
static size_t place_products(struct builder *builder)
{
    const struct forward_job *job = &builder->pass->job;
    const size_t table = place(builder, NULL, builder->products, sizeof(struct job_product));
    struct qb_random random = qb_random_stream(job->seed, 0);
    for (size_t i = 0; i < builder->products; i++) {
        const struct matrix *matrix = &builder->held[i]->weights->matrix;
        const bool is_head = job->head_tokens && i + 1 == builder->products;
        const size_t m = is_head ? job->head_tokens : job->tokens;
        struct job_product product = {.weights = builder->held[i]->number};
        product.pass = job->warm_ups + qb_random_below(&random, job->passes);
        product.token = qb_min(qb_random_below(&random, m + m / 4), m - 1);
        product.x_at = place(builder, NULL, matrix->k, sizeof(float));
        for (size_t j = 0; j < job->samples; j++)
            product.columns[j] = j ? qb_random_below(&random, matrix->n) : matrix->n - 1;
        put(builder, table + i * sizeof product, &product, sizeof product);
    }
    return table;
}

static void build(struct builder *builder)
{
    const struct pass *pass = builder->pass;
    struct forward_job job = pass->job;
    job.shape = builder->instance->network->shape;
    job.times = (struct job_times){0};
    job.products = builder->products;
    const size_t row_bytes = job.shape.hidden * sizeof(float);
    builder->bytes = qb_round_up(sizeof job, QB_CACHE_LINE);
    job.products_at = place_products(builder);
    job.vectors_at = place_vectors(builder);
    job.input_at = place(builder, pass->input, job.input_rows, row_bytes);
    job.hidden_at = place(builder, NULL, pass->hidden ? job.tokens : 0, row_bytes);
    job.logits_at =
        place(builder, NULL, pass->logits ? job.head_tokens * pass->head.n : 0, sizeof(float));
    put(builder, 0, &job, sizeof job);
}

static struct gate_sample_finding judge(const struct weights *weights, struct forward_job *job,
                                        const struct job_product *product)
{
    struct gate_samples samples = {.x = job_at(job, product->x_at),
                                   .y = product->y,
                                   .declared = product->declared,
                                   .must_be_finite = job->is_timed};
    gate_reserve_samples(&samples, weights->type, job->samples, weights->matrix.k);
    for (size_t i = 0; i < job->samples; i++)
        weights_make_row(weights, product->columns[i], REFERENCE_DECODER,
                         gate_sample_row(&samples, i));
    return gate_judge_samples(&samples);
}

static bool check_product(const struct prepared *prepared, const struct job_product *product,
                          const struct gate_sample_finding *finding, struct gate_verdict *verdict)
{
    const struct matrix *matrix = &prepared->weights->matrix;
    const char *wanted = prepared->request.activations;
    const char *used = rounding_name(product->declared.x.to);
    if (!gate_accept_sample(finding, matrix->tensor->name, product->token,
                            matrix->first_row + product->columns[finding->sample], verdict))
        return false;
    return !wanted || strcmp(wanted, used) == 0 ||
           gate_skip(verdict, "it multiplies %s by %s activations, not %s",
                     prepared->weights->type->name, used, wanted);
}

static bool check_samples(const struct builder *builder, struct forward_job *job,
                          struct gate_verdict *verdict)
{
    struct job_product *products = job_at(job, job->products_at);
    for (size_t i = 0; i < builder->products; i++)
        if (products[i].declared.w.group == QB_GROUP_TENSOR)
            products[i].declared.w.tensor = weights_extent(builder->held[i]->weights);
    g_autofree struct gate_sample_finding *findings = allocate(builder->products, sizeof *findings);
#pragma omp parallel for num_threads((int)builder->instance->own_threads) schedule(dynamic)
    for (size_t i = 0; i < builder->products; i++)
        findings[i] = judge(builder->held[i]->weights, job, &products[i]);
    omp_pause_resource_all(omp_pause_soft); /* idle threads would spin into a timing */
    bool passed = true;
    for (size_t i = 0; passed && i < builder->products; i++)
        passed = check_product(builder->held[i], &products[i], &findings[i], verdict);
    return passed;
}

static void collect(struct forward_job *job, struct pass *pass)
{
    const float *hidden = job_at(job, job->hidden_at), *logits = job_at(job, job->logits_at);
    pass->job.times = job->times;
    if (job->hidden_at)
        memcpy(pass->hidden, hidden, job->tokens * job->shape.hidden * sizeof(float));
    for (size_t t = 0; job->logits_at && t < job->head_tokens; t++)
        memcpy(pass->logits + t * pass->logits_stride, logits + t * pass->head.n,
               pass->head.n * sizeof(float));
}

static bool send_job(struct instance *instance, struct builder *builder, struct pass *pass,
                     struct gate_verdict *verdict)
{
    struct shared shared;
    build(builder);
    if (!shared_allocate(&shared, builder->bytes, &verdict->reason))
        return gate_skip(verdict, "%s", verdict->reason.message);
    builder->memory = shared.data;
    build(builder);

    struct worker_reply reply;
    const struct worker_request request = {.operation = WORKER_FORWARD,
                                           .threads = pass->job.threads,
                                           .shared_offset = shared.offset,
                                           .shared_bytes = shared.bytes};
    const bool passed = worker_ask(instance->worker, &request, &reply, verdict) &&
                        check_samples(builder, shared.data, verdict);
    if (passed)
        collect(shared.data, pass);
    shared_free(&shared);
    return passed;
}

bool pass_run(struct instance *instance, struct pass *pass, struct gate_verdict *verdict)
{
    g_autofree struct prepared **held =
        allocate(instance->network->matrix_count + 1, sizeof(void *));
    struct builder builder = {instance, pass, .held = held};
    return hold_all(instance, &builder, verdict) && send_job(instance, &builder, pass, verdict);
}
