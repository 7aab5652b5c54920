/* oneDNN as a peer: matmul of f32 activations by f32, f16, bf16 or int8 weights. Q8_0 becomes int8
 * with an f32 scale for each group of 32, which loses nothing. */
#include <dnnl.h>
#include <dnnl_debug.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/support.h"
#include "kernels/cpu.h"
#include "kernels/half.h"

enum { GROUP = 32, Q8_0_BYTES = 34 };

/* Runs a call unless an earlier one has failed. */
#define TRY(call) (status = status == dnnl_success ? (call) : status)

struct context {
    const struct qb_host *host;
    bool may_reorder;
    dnnl_engine_t engine;
    dnnl_stream_t stream;

    /* The primitive of the latest call. */
    struct call {
        size_t type, n, k, m, threads;
    } call;
    dnnl_primitive_desc_t description;
    dnnl_primitive_t matmul;
    dnnl_memory_t x, y;
};

struct prepared {
    struct context *context;
    uint32_t type;
    size_t n, k;
    dnnl_memory_t plain, scales;
    dnnl_memory_t reordered; /* as the latest primitive wanted it, or NULL */
};

static dnnl_data_type_t data_type(size_t type)
{
    return type == QB_F32    ? dnnl_f32
           : type == QB_F16  ? dnnl_f16
           : type == QB_BF16 ? dnnl_bf16
           : type == QB_Q8_0 ? dnnl_s8
                             : dnnl_data_type_undef;
}

static dnnl_status_t describe_matrix(dnnl_memory_desc_t *out, size_t rows, size_t columns,
                                     dnnl_data_type_t type, dnnl_format_tag_t order)
{
    return dnnl_memory_desc_create_with_tag(
        out, 2, (dnnl_dims_t){(dnnl_dim_t)rows, (dnnl_dim_t)columns}, type, order);
}

static dnnl_status_t new_matrix(const struct context *context, dnnl_memory_t *out, size_t rows,
                                size_t columns, dnnl_data_type_t type, dnnl_format_tag_t order,
                                void *data)
{
    dnnl_memory_desc_t shape = NULL;
    dnnl_status_t status = describe_matrix(&shape, rows, columns, type, order);
    TRY(dnnl_memory_create(out, shape, context->engine, data));
    dnnl_memory_desc_destroy(shape);
    return status;
}

static enum qb_status report(const struct context *context, dnnl_status_t status)
{
    if (status == dnnl_success)
        return QB_OK;
    backend_say(context->host, "oneDNN says: %s", dnnl_status2str(status));
    return status == dnnl_unimplemented ? QB_UNSUPPORTED : QB_FAILED;
}

static void forget_primitive(struct context *context)
{
    dnnl_primitive_destroy(context->matmul);
    dnnl_primitive_desc_destroy(context->description);
    dnnl_memory_destroy(context->x);
    dnnl_memory_destroy(context->y);
    *context = (struct context){.host = context->host,
                                .may_reorder = context->may_reorder,
                                .engine = context->engine,
                                .stream = context->stream};
}

static void onednn_close(void *handle)
{
    struct context *context = handle;
    forget_primitive(context);
    dnnl_stream_destroy(context->stream);
    dnnl_engine_destroy(context->engine);
    free(context);
}

static enum qb_status onednn_open(const struct qb_host *host, void **out)
{
    const unsigned allowed = backend_allowed_features(host);
    if (allowed != qb_cpu_features() && !(allowed & QB_CPU_AVX2))
        return backend_unsupported(host, "oneDNN cannot be capped at this tier");
    if (allowed != qb_cpu_features()) /* only the first call in a process counts */
        dnnl_set_max_cpu_isa(allowed & QB_CPU_AVX512_BF16   ? dnnl_cpu_isa_avx512_core_bf16
                             : allowed & QB_CPU_AVX512_VNNI ? dnnl_cpu_isa_avx512_core_vnni
                             : allowed & QB_CPU_AVX512      ? dnnl_cpu_isa_avx512_core
                             : allowed & QB_CPU_AVX_VNNI    ? dnnl_cpu_isa_avx2_vnni
                                                            : dnnl_cpu_isa_avx2);
    struct context *context = calloc(1, sizeof *context);
    if (!context)
        return backend_failed(host, "out of memory");
    context->host = host;
    context->may_reorder = strcmp(backend_options(host).layout, "rows") != 0;
    dnnl_status_t status = dnnl_engine_create(&context->engine, dnnl_cpu, 0);
    TRY(dnnl_stream_create(&context->stream, context->engine, dnnl_stream_default_flags));
    const enum qb_status result = report(context, status);
    if (result == QB_OK)
        *out = context;
    else
        onednn_close(context);
    return result;
}

static void onednn_release(void *handle)
{
    struct prepared *prepared = handle;
    dnnl_memory_destroy(prepared->plain);
    dnnl_memory_destroy(prepared->scales);
    dnnl_memory_destroy(prepared->reordered);
    free(prepared);
}

/* Codes go to [n][k], and scales to [k / 32][n]. */
static void split_q8_0(const struct qb_weights *weights, uint8_t *codes, float *scales)
{
    const size_t groups = weights->k / GROUP;
    for (size_t i = 0; i < weights->n * groups; i++) {
        const uint8_t *block = (const uint8_t *)weights->blocks + i * Q8_0_BYTES;
        scales[i % groups * weights->n + i / groups] =
            qb_f16_to_f32((uint16_t)(block[0] | block[1] << 8));
        memcpy(codes + i * GROUP, block + 2, GROUP);
    }
}

static enum qb_status onednn_prepare(void *handle, const struct qb_weights *weights, void **out)
{
    struct context *context = handle;
    const size_t n = weights->n, k = weights->k;
    const dnnl_data_type_t type = data_type(weights->type);
    if (type == dnnl_data_type_undef)
        return backend_unsupported(context->host,
                                   "oneDNN takes F32, F16, BF16 and Q8_0 weights only");
    struct prepared *prepared = calloc(1, sizeof *prepared);
    if (!prepared)
        return backend_failed(context->host, "out of memory");
    *prepared = (struct prepared){.context = context, .type = weights->type, .n = n, .k = k};

    void *const allocate = DNNL_MEMORY_ALLOCATE, *values = NULL,
                *scales = NULL; /* NOLINT(performance-no-int-to-ptr) */
    dnnl_status_t status = new_matrix(context, &prepared->plain, k, n, type, dnnl_ba, allocate);
    TRY(dnnl_memory_get_data_handle(prepared->plain, &values));
    if (type == dnnl_s8) {
        TRY(new_matrix(context, &prepared->scales, k / GROUP, n, dnnl_f32, dnnl_ab, allocate));
        TRY(dnnl_memory_get_data_handle(prepared->scales, &scales));
    }
    if (status != dnnl_success) {
        onednn_release(prepared);
        return report(context, status);
    }
    if (type == dnnl_s8)
        split_q8_0(weights, values, scales);
    else
        memcpy(values, weights->blocks, n * k * dnnl_data_type_size(type));
    *out = prepared;
    return QB_OK;
}

static dnnl_status_t describe_matmul(struct context *context, struct call call)
{
    dnnl_memory_desc_t x = NULL, w = NULL, y = NULL;
    dnnl_primitive_attr_t attributes = NULL;
    dnnl_status_t status = dnnl_primitive_attr_create(&attributes);
    if (call.type == QB_Q8_0) {
        TRY(dnnl_primitive_attr_set_fpmath_mode_v2(attributes, dnnl_fpmath_mode_strict, 1));
        TRY(dnnl_primitive_attr_set_scales(attributes, DNNL_ARG_WEIGHTS, 3, 2,
                                           (dnnl_dims_t){GROUP, 1}, dnnl_f32));
    }
    TRY(describe_matrix(&x, call.m, call.k, dnnl_f32, dnnl_ab));
    TRY(describe_matrix(&w, call.k, call.n, data_type(call.type),
                        context->may_reorder ? dnnl_format_tag_any : dnnl_ba));
    TRY(describe_matrix(&y, call.m, call.n, dnnl_f32, dnnl_ab));
    TRY(dnnl_matmul_primitive_desc_create(&context->description, context->engine, x, w, NULL, y,
                                          attributes));
    dnnl_memory_desc_destroy(x);
    dnnl_memory_desc_destroy(w);
    dnnl_memory_desc_destroy(y);
    dnnl_primitive_attr_destroy(attributes);
    return status;
}

static dnnl_status_t use_primitive(const struct prepared *prepared, size_t m, int threads)
{
    struct context *context = prepared->context;
    const struct call call = {prepared->type, prepared->n, prepared->k, m, (size_t)threads};
    omp_set_num_threads(threads);
    if (memcmp(&call, &context->call, sizeof call) == 0)
        return dnnl_success;
    forget_primitive(context);
    dnnl_status_t status = describe_matmul(context, call);
    TRY(dnnl_primitive_create(&context->matmul, context->description));
    TRY(new_matrix(context, &context->x, m, call.k, dnnl_f32, dnnl_ab, DNNL_MEMORY_NONE));
    TRY(new_matrix(context, &context->y, m, call.n, dnnl_f32, dnnl_ab, DNNL_MEMORY_NONE));
    if (status == dnnl_success)
        context->call = call;
    return status;
}

static bool has_layout(const_dnnl_memory_t memory, const_dnnl_memory_desc_t wanted)
{
    const_dnnl_memory_desc_t actual;
    return memory && dnnl_memory_get_memory_desc(memory, &actual) == dnnl_success &&
           dnnl_memory_desc_equal(actual, wanted);
}

/* The best layout is only known with the token count, so the first call does this, not prepare. */
static dnnl_status_t reorder(struct prepared *prepared, const_dnnl_memory_desc_t wanted)
{
    const struct context *context = prepared->context;
    const_dnnl_memory_desc_t plain = NULL;
    dnnl_primitive_desc_t description = NULL;
    dnnl_primitive_t primitive = NULL;
    dnnl_memory_destroy(prepared->reordered);
    prepared->reordered = NULL;
    dnnl_status_t status = dnnl_memory_get_memory_desc(prepared->plain, &plain);
    TRY(dnnl_memory_create(&prepared->reordered, wanted, context->engine,
                           DNNL_MEMORY_ALLOCATE)); /* NOLINT(performance-no-int-to-ptr) */
    TRY(dnnl_reorder_primitive_desc_create(&description, plain, context->engine, wanted,
                                           context->engine, NULL));
    TRY(dnnl_primitive_create(&primitive, description));
    const dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, prepared->plain},
                                         {DNNL_ARG_TO, prepared->reordered}};
    TRY(dnnl_primitive_execute(primitive, context->stream, 2, arguments));
    TRY(dnnl_stream_wait(context->stream));
    dnnl_primitive_destroy(primitive);
    dnnl_primitive_desc_destroy(description);
    return status;
}

static enum qb_status onednn_multiply(void *handle, void *weights, const float *x, size_t m,
                                      float *y, int threads)
{
    struct context *context = handle;
    struct prepared *prepared = weights;
    backend_pin_team(context->host, threads);
    dnnl_status_t status = use_primitive(prepared, m, threads);
    if (status != dnnl_success)
        return report(context, status);
    const_dnnl_memory_desc_t wanted =
        dnnl_primitive_desc_query_md(context->description, dnnl_query_weights_md, 0);
    const bool plain = has_layout(prepared->plain, wanted);
    if (!plain && !has_layout(prepared->reordered, wanted))
        TRY(reorder(prepared, wanted));
    const dnnl_exec_arg_t arguments[] = {
        {DNNL_ARG_SRC, context->x},
        {DNNL_ARG_DST, context->y},
        {DNNL_ARG_WEIGHTS, plain ? prepared->plain : prepared->reordered},
        {DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, prepared->scales},
    };
    TRY(dnnl_memory_set_data_handle(context->x, (void *)x));
    TRY(dnnl_memory_set_data_handle(context->y, y));
    TRY(dnnl_primitive_execute(context->matmul, context->stream, prepared->scales ? 4 : 3,
                               arguments));
    TRY(dnnl_stream_wait(context->stream));
    return report(context, status);
}

static void onednn_describe(void *handle, size_t m, struct qb_plan *plan)
{
    const struct prepared *prepared = handle;
    const struct context *context = prepared->context;
    plan->needs_source = false;
    plan->layout = context->may_reorder ? "panels" : "rows";
    plan->isa = dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa());
    if (use_primitive(prepared, m, context->call.threads ? (int)context->call.threads : 1) !=
        dnnl_success)
        return;
    dnnl_primitive_desc_query(context->description, dnnl_query_impl_info_str, 0,
                              (void *)&plan->kernel);
    if (plan->kernel && strncmp(plan->kernel, "ref", 3) == 0)
        plan->warning = "it falls back to reference code for this type";
}

const struct qb_backend *qb_backend_entry(void)
{
    static char version[32];
    static const struct qb_backend backend = {
        .size = sizeof backend,
        .name = "onednn",
        .version = version,
        .open = onednn_open,
        .prepare = onednn_prepare,
        .multiply = onednn_multiply,
        .describe = onednn_describe,
        .release = onednn_release,
        .close = onednn_close,
    };
    snprintf(version, sizeof version, "%d.%d.%d", dnnl_version()->major, dnnl_version()->minor,
             dnnl_version()->patch);
    return &backend;
}
