#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/cpu.h"
#include "tests/faults/faults.h"

static const char control[] = "control:";

static const struct fault *find(const char *options)
{
    const char *name = strstr(options, control) ? options + strlen(control) : options;
    for (size_t i = 0; i < fault_count; i++)
        if (strcmp(faults[i].name, name) == 0)
            return &faults[i];
    return NULL;
}

static enum qb_status fault_open(const struct qb_host *host, void **context)
{
    *context = (void *)host->options;
    return find(host->options) ? QB_OK : QB_FAILED;
}

static void fault_release(void *handle)
{
    struct victim *v = handle;
    free(v->weights.data);
    free(v->workspace.memory);
    free(v->cache[0].y);
    free(v->cache[1].y);
    free(v);
}

static enum qb_status fault_prepare(void *options, const struct qb_weights *weights,
                                    void **prepared)
{
    struct victim *v = malloc(sizeof *v);
    if (!v)
        return QB_FAILED;
    *v = (struct victim){.fault = find(options),
                         .broken = !strstr(options, control),
                         .n = weights->n,
                         .k = weights->k};
    const struct qb_type *type = qb_type_by_id(weights->type);
    struct qb_error error;
    if (!v->fault || weights->type != v->fault->type ||
        !qb_matrix_init(&v->weights, type, QB_LAYOUT_ROWS, v->n, v->k, &error) ||
        !qb_tensor_allocate(&v->weights, &error)) {
        fault_release(v);
        return QB_UNSUPPORTED;
    }
    memcpy(v->weights.data, weights->blocks, v->weights.bytes);
    if (v->broken && v->fault->spoil_weights)
        v->fault->spoil_weights(v);
    *prepared = v;
    return QB_OK;
}

void victim_multiply(struct victim *v)
{
    struct qb_error error;
    const bool done = qb_kernel_init(&v->kernel, qb_tier_best(qb_cpu_features()), v->weights.type,
                                     v->fault->activations, v->weights.layout, &error) &&
                      qb_gemm(&v->kernel, &v->weights, v->x, v->m, v->y, 1, &v->workspace, &error);
    assert(done);
    (void)done;
}

static enum qb_status fault_multiply(void *options, void *prepared, const float *x, size_t m,
                                     float *y, int threads)
{
    (void)options;
    struct victim *v = prepared;
    float *spoiled = NULL;
    if (v->broken && v->fault->spoil_x) {
        spoiled = malloc(m * v->k * sizeof *x);
        if (!spoiled)
            return QB_FAILED;
        memcpy(spoiled, x, m * v->k * sizeof *x);
        for (size_t token = 0; token < m; token++)
            v->fault->spoil_x(spoiled + token * v->k, v->k);
    }
    v->x = spoiled ? spoiled : x;
    v->y = y;
    v->m = m;
    v->threads = (size_t)threads;
    v->calls++;
    (v->fault->multiply ? v->fault->multiply : victim_multiply)(v);
    if (v->broken && v->fault->spoil_y)
        v->fault->spoil_y(v);
    free(spoiled);
    return QB_OK;
}

static void fault_describe(void *prepared, size_t m, struct qb_plan *plan)
{
    (void)m;
    const struct victim *v = prepared;
    plan->needs_source = false;
    /* The two enumerations list the formats in one order. */
    plan->x =
        v->broken && v->fault->undeclared ? QB_ROUND_NONE : (enum qb_rounding)v->fault->activations;
}

const struct qb_backend fault_backend = {sizeof fault_backend, "faulty",      "1",
                                         fault_open,           fault_prepare, fault_multiply,
                                         fault_describe,       fault_release, NULL};
