/* quantbench's own kernels, as a backend. */
#include <stdlib.h>
#include <strings.h>

#include "bench/backends/numa.h"
#include "bench/backends/support.h"
#include "bench/backends/tuning.h"
#include "kernels/attention/attention.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "kernels/storage.h"

enum { BEST = -1 };

struct context {
    const struct qb_host *host;
    const struct qb_tier *tier;
    size_t l1_bytes, l2_bytes; /* or 0 */
    size_t numa_nodes;
    struct tuning tuning;
    int layout, activations; /* or BEST */
    struct qb_workspace workspace;
    char attention_name[64];
};

struct prepared {
    struct qb_kernel kernel;
    struct qb_tensor weights; /* in `rows`, the caller's own bytes */
    void *memory;             /* that was allocated for them, or NULL */
    char name[64], tuning[96];
};

static bool choose(const char *what, const char *name, const char *const *names, int count,
                   int *choice, struct qb_error *error)
{
    *choice = count - 1;
    while (*choice != BEST && strcasecmp(name, names[*choice]) != 0)
        --*choice;
    return *choice != BEST || !*name || qb_fail(error, "there is no %s '%s'", what, name);
}

/* Learns the machine from the host and by measuring, and lets the environment overrule that. */
static bool tune(struct context *context, struct qb_error *error)
{
    const struct qb_host *host = context->host;
    if (host->size >= offsetof(struct qb_host, numa_nodes) + sizeof host->numa_nodes) {
        context->l1_bytes = host->l1_bytes;
        context->l2_bytes = host->l2_bytes;
        context->numa_nodes = qb_max(host->numa_nodes, 1);
    }
    return tuning_choose(&context->tuning, context->tier, error);
}

static void apply_tuning(const struct context *context, struct qb_kernel *kernel)
{
    kernel->l1_bytes = context->l1_bytes ? context->l1_bytes : kernel->l1_bytes;
    kernel->l2_bytes = context->l2_bytes ? context->l2_bytes : kernel->l2_bytes;
    kernel->numa_nodes = context->numa_nodes;
    kernel->fetch = context->tuning.of[tuning_family_of(kernel->type)];
    kernel->fetch.batch_bytes = qb_kernel_batch_bytes(kernel);
}

static enum qb_status native_open(const struct qb_host *host, void **out)
{
    const struct backend_options options = backend_options(host);
    struct context context = {
        .host = host, .tier = qb_tier_best(qb_cpu_features()), .numa_nodes = 1};
    struct qb_error error;
    if ((*options.isa && !qb_tier_by_name(options.isa, qb_cpu_features(), &context.tier, &error)) ||
        !choose("layout", options.layout, qb_layout_names, QB_LAYOUT_COUNT, &context.layout,
                &error) ||
        !choose("activation type", options.activations, qb_activation_names, QB_ACT_COUNT,
                &context.activations, &error) ||
        !tune(&context, &error))
        return backend_unsupported(host, "%s", error.message);
    struct context *kept = malloc(sizeof *kept);
    if (!kept)
        return backend_failed(host, "out of memory");
    *kept = context;
    *out = kept;
    return QB_OK;
}

static void native_release(void *handle)
{
    struct prepared *prepared = handle;
    free(prepared->memory);
    free(prepared);
}

static bool convert(const struct context *context, const struct qb_tensor *source, void *room,
                    struct prepared *prepared, struct qb_error *error)
{
    struct qb_tensor *weights = &prepared->weights;
    if (room && !qb_storage_of(weights)->reencoded)
        weights->data = room;
    else if (qb_tensor_allocate(weights, error))
        prepared->memory = weights->data;
    else
        return false;
    numa_spread(context->host, context->numa_nodes, weights->data, weights->bytes);
    return qb_layout_convert(source, weights, error);
}

static enum qb_status native_prepare(void *handle, const struct qb_weights *weights, void **out)
{
    const struct context *context = handle;
    const struct qb_type *type = qb_type_by_id(weights->type);
    if (!type)
        return backend_unsupported(context->host, "there is no type %u", weights->type);
    const enum qb_layout layout = context->layout == BEST
                                      ? qb_layout_for(type, QB_TARGET_CPU, context->tier->needs)
                                      : (enum qb_layout)context->layout;
    const enum qb_activations activations = context->activations == BEST
                                                ? qb_default_activations(qb_twin_type(type, layout))
                                                : (enum qb_activations)context->activations;
    struct qb_kernel kernel;
    struct qb_tensor source, laid_out;
    struct qb_error error;
    if (!qb_kernel_init(&kernel, context->tier, type, activations, layout, &error) ||
        !qb_matrix_init(&source, type, QB_LAYOUT_ROWS, weights->n, weights->k, &error) ||
        !qb_matrix_init(&laid_out, type, layout, weights->n, weights->k, &error))
        return backend_unsupported(context->host, "%s", error.message);
    apply_tuning(context, &kernel);
    source.data = (void *)weights->blocks;

    struct prepared *prepared = malloc(sizeof *prepared);
    if (!prepared)
        return backend_failed(context->host, "out of memory");
    *prepared = (struct prepared){.kernel = kernel,
                                  .weights = layout == QB_LAYOUT_ROWS ? source : laid_out};
    void *room = weights->size > offsetof(struct qb_weights, room) ? weights->room : NULL;
    if (layout != QB_LAYOUT_ROWS && !convert(context, &source, room, prepared, &error)) {
        native_release(prepared);
        return backend_failed(context->host, "%s", error.message);
    }
    *out = prepared;
    return QB_OK;
}

/* On the threads of `member`, or else on `threads` of OpenMP's. After a failure the members still
 * keep in step. */
static enum qb_status multiply_jobs(struct context *context, const struct qb_job *jobs,
                                    size_t count, size_t threads, const struct qb_member *member)
{
    enum qb_status status = QB_OK;
    for (size_t first = 0; first < count; first += QB_MAX_GEMM_JOBS) {
        struct qb_gemm_job part[QB_MAX_GEMM_JOBS];
        const size_t size = qb_min(count - first, QB_MAX_GEMM_JOBS);
        for (size_t i = 0; i < size && !(member && member->thread); i++) {
            const struct qb_job *job = &jobs[first + i];
            const struct prepared *prepared = job->prepared;
            part[i] =
                (struct qb_gemm_job){&prepared->kernel, &prepared->weights, job->x, job->m, job->y};
        }
        struct qb_error error;
        if (member ? !qb_gemm_in_team(part, size, member, &context->workspace, &error)
                   : !qb_gemm_all(part, size, threads, &context->workspace, &error))
            status = backend_failed(context->host, "%s", error.message);
    }
    return status;
}

static enum qb_status native_multiply_all(void *handle, const struct qb_job *jobs, size_t count,
                                          int threads)
{
    struct context *context = handle;
    if (threads < 1)
        return backend_failed(context->host, "cannot run on %d threads", threads);
    backend_pin_team(context->host, threads);
    return multiply_jobs(context, jobs, count, (size_t)threads, NULL);
}

static enum qb_status native_multiply_in_team(void *handle, const struct qb_job *jobs, size_t count,
                                              const struct qb_team *team)
{
    const struct qb_member member = {(size_t)team->thread, (size_t)team->threads, team->wait,
                                     team->barrier};
    return multiply_jobs(handle, jobs, count, member.threads, &member);
}

static enum qb_status native_multiply(void *handle, void *weights, const float *x, size_t m,
                                      float *y, int threads)
{
    return native_multiply_all(handle, &(struct qb_job){weights, x, m, y}, 1, threads);
}

static void native_restore(void *handle, size_t first, size_t rows, void *blocks)
{
    qb_layout_read_rows(&((const struct prepared *)handle)->weights, first, rows, blocks);
}

static void native_describe(void *handle, size_t m, struct qb_plan *plan)
{
    static const enum qb_rounding roundings[QB_ACT_COUNT] = {[QB_ACT_F32] = QB_ROUND_NONE,
                                                             [QB_ACT_F16] = QB_ROUND_F16,
                                                             [QB_ACT_BF16] = QB_ROUND_BF16,
                                                             [QB_ACT_INT8] = QB_ROUND_INT8};
    struct prepared *prepared = handle;
    qb_kernel_name(&prepared->kernel, m, prepared->name, sizeof prepared->name);
    plan->x = roundings[prepared->kernel.activations];
    if (prepared->kernel.layout == QB_LAYOUT_NBITS &&
        qb_nbits_format_for(prepared->kernel.type).fidelity == QB_NBITS_REQUANTIZED)
        plan->w = QB_ROUND_INT8;
    plan->needs_source = prepared->kernel.layout == QB_LAYOUT_ROWS;
    plan->kernel = prepared->name;
    plan->isa = prepared->kernel.tier->name;
    plan->layout = qb_layout_names[prepared->kernel.layout];
    tuning_describe(&prepared->kernel.fetch, prepared->tuning, sizeof prepared->tuning);
    if (plan->size >= offsetof(struct qb_plan, tuning) + sizeof plan->tuning)
        plan->tuning = prepared->tuning;
}

static struct qb_heads heads_of(const struct qb_rows *rows)
{
    return (struct qb_heads){rows->data,       rows->type,        rows->width,
                             rows->rows,       rows->heads,       rows->streams,
                             rows->row_stride, rows->head_stride, rows->stream_stride};
}

static bool schedule_attention(const struct context *context, const struct qb_attention *attention,
                               int threads, struct qb_attention_schedule *schedule,
                               struct qb_error *error)
{
    const struct qb_attention_job job = {
        .q = heads_of(&attention->q),
        .k = heads_of(&attention->k),
        .v = heads_of(&attention->v),
        .mask = heads_of(&attention->mask),
        .depth = attention->depth,
        .row_lists = attention->row_lists,
        .sinks = attention->sinks,
        .scale = attention->scale,
        .soft_cap = attention->soft_cap,
        .max_bias = attention->max_bias,
        .y = attention->y,
    };
    return threads < 1
               ? qb_fail(error, "cannot run on %d threads", threads)
               : qb_attention_schedule(schedule, &job, context->tier, (size_t)threads, error);
}

static enum qb_status native_plan_attention(void *handle, const struct qb_attention *attention,
                                            int threads, struct qb_attention_plan *plan)
{
    struct context *context = handle;
    struct qb_attention_schedule schedule;
    struct qb_error error;
    if (!schedule_attention(context, attention, threads, &schedule, &error))
        return backend_unsupported(context->host, "%s", error.message);
    qb_attention_name(&schedule, context->attention_name, sizeof context->attention_name);
    plan->scratch_bytes = schedule.scratch_bytes;
    plan->kernel = context->attention_name;
    plan->isa = schedule.isa;
    if (schedule.rounds_queries) {
        plan->q = QB_ROUND_INT8;
        plan->q_bits = 16;
        plan->q_group = QB_GROUP_ROW;
    }
    return QB_OK;
}

static enum qb_status native_attend(void *handle, const struct qb_attention *attention,
                                    void *scratch, int threads)
{
    const struct context *context = handle;
    struct qb_attention_schedule schedule;
    struct qb_error error;
    if (!schedule_attention(context, attention, threads, &schedule, &error))
        return backend_unsupported(context->host, "%s", error.message);
    backend_pin_team(context->host, threads);
    qb_attend(&schedule, scratch);
    return QB_OK;
}

static void native_attend_in_team(void *handle, const struct qb_attention *attention, void *scratch,
                                  const struct qb_team *team)
{
    struct qb_attention_schedule schedule;
    struct qb_error error;
    if (!schedule_attention(handle, attention, team->threads, &schedule, &error))
        abort(); /* planning would have declined it */
    if (team->thread == 0)
        qb_attention_begin(&schedule, scratch);
    team->wait(team->barrier);
    qb_attention_work(&schedule, scratch, (size_t)team->thread);
    if (qb_attention_merges(&schedule)) {
        team->wait(team->barrier);
        qb_attention_merge(&schedule, scratch, (size_t)team->thread);
    }
}

static void native_close(void *handle)
{
    struct context *context = handle;
    free(context->workspace.memory);
    free(context);
}

const struct qb_backend *qb_backend_entry(void)
{
    static const struct qb_backend backend = {
        .size = sizeof backend,
        .name = "native",
        .version = QB_VERSION,
        .open = native_open,
        .prepare = native_prepare,
        .multiply = native_multiply,
        .describe = native_describe,
        .release = native_release,
        .close = native_close,
        .multiply_all = native_multiply_all,
        .multiply_in_team = native_multiply_in_team,
        .restore = native_restore,
        .is_reentrant = true,
        .plan_attention = native_plan_attention,
        .attend = native_attend,
        .attend_in_team = native_attend_in_team,
    };
    return &backend;
}
