#include <dlfcn.h>
#include <ggml-backend.h>
#include <ggml-cpu.h>
#include <stdio.h>

#include "bench/backends/ggml/flavour.h"
#include "bench/backends/ggml/sums.h"
#include "kernels/cpu.h"

const char flavour_name[] = "ggml";

/* ggml logs each tensor that it repacks. */
static void log_problems(enum ggml_log_level level, const char *text, void *user)
{
    (void)user;
    if (level == GGML_LOG_LEVEL_WARN || level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stderr);
}

const char *flavour_version(void)
{
    static char version[96];
    ggml_log_set(log_problems, NULL);
    ggml_cpu_init();
    snprintf(version, sizeof version, "%s (%s)", ggml_version(),
             backend_isa_name(adapter_features()));
    return version;
}

unsigned flavour_arm_features(void)
{
    return (ggml_cpu_has_neon() ? QB_CPU_NEON | (qb_cpu_features() & QB_CPU_BF16) : 0U) |
           (ggml_cpu_has_dotprod() ? QB_CPU_DOTPROD : 0U) |
           (ggml_cpu_has_matmul_int8() ? QB_CPU_I8MM : 0U);
}

bool flavour_multiplies(uint32_t type)
{
    return type < GGML_TYPE_COUNT && ggml_get_type_traits_cpu((enum ggml_type)type)->vec_dot;
}

/* A buffer type takes a tensor if the device would then multiply by it. */
static bool takes(ggml_backend_dev_t device, ggml_backend_buffer_type_t kind,
                  struct ggml_tensor *weights)
{
    struct ggml_context *memory = ggml_init(
        (struct ggml_init_params){.mem_size = 4 * ggml_tensor_overhead(), .no_alloc = true});
    if (!memory)
        return false;
    weights->buffer = ggml_backend_buft_alloc_buffer(kind, 0);
    struct ggml_tensor *x = ggml_new_tensor_2d(memory, GGML_TYPE_F32, weights->ne[0], 512);
    const bool supported = ggml_backend_dev_supports_op(device, ggml_mul_mat(memory, weights, x));
    ggml_backend_buffer_free(weights->buffer);
    weights->buffer = NULL;
    ggml_free(memory);
    return supported;
}

/* Repacked layouts are the CPU device's extra buffer types, best first. */
void *flavour_repack(struct ggml_tensor *weights)
{
    ggml_backend_reg_t registry = ggml_backend_cpu_reg();
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(registry, 0);
    ggml_backend_dev_get_extra_bufts_t list =
        (ggml_backend_dev_get_extra_bufts_t)ggml_backend_reg_get_proc_address(
            registry, "ggml_backend_dev_get_extra_bufts");
    for (ggml_backend_buffer_type_t *kind = list ? list(device) : NULL; kind && *kind; kind++) {
        ggml_backend_buffer_t buffer =
            takes(device, *kind, weights)
                ? ggml_backend_buft_alloc_buffer(*kind,
                                                 ggml_backend_buft_get_alloc_size(*kind, weights))
                : NULL;
        if (!buffer)
            continue;
        const void *blocks = weights->data;
        weights->data = NULL;
        ggml_backend_tensor_alloc(buffer, weights, ggml_backend_buffer_get_base(buffer));
        ggml_backend_tensor_set(weights, blocks, 0, ggml_nbytes(weights));
        return buffer;
    }
    return NULL;
}

void flavour_release(void *memory)
{
    ggml_backend_buffer_free(memory);
}

/* Where ggml has SIMD code for a type, it keeps the scalar version as NAME_generic. Where it has
 * none, the scalar version takes the plain name. */
static bool uses_reference_code(const struct ggml_type_traits_cpu *traits)
{
    Dl_info info;
    char generic[128];
    if (!dladdr((const void *)traits->vec_dot, &info) || !info.dli_sname)
        return false;
    snprintf(generic, sizeof generic, "%s_generic", info.dli_sname);
    return !dlsym(RTLD_DEFAULT, generic);
}

/* Of the floats that it multiplies rows of this type by. */
static enum qb_rounding operand_rounding(uint32_t type)
{
    const enum ggml_type operand = ggml_get_type_traits_cpu((enum ggml_type)type)->vec_dot_type;
    return operand == GGML_TYPE_F32    ? QB_ROUND_NONE
           : operand == GGML_TYPE_F16  ? QB_ROUND_F16
           : operand == GGML_TYPE_BF16 ? QB_ROUND_BF16
                                       : QB_ROUND_INT8;
}

void flavour_describe(uint32_t type, bool repacked, size_t m, struct qb_plan *plan)
{
    const struct ggml_type_traits_cpu *traits = ggml_get_type_traits_cpu((enum ggml_type)type);
    plan->x = operand_rounding(type);
    if (type == GGML_TYPE_F16 && QB_PLAN_HAS(plan, sums) &&
        sums_in_f16(traits, ggml_cpu_has_fp16_va()))
        plan->sums = QB_ROUND_F16;
    if (plan->warning || repacked)
        return;
    if (plan->x == QB_ROUND_INT8 && uses_reference_code(traits))
        plan->warning = "it falls back to reference code for this type";
    else if (m > 1 && !ggml_cpu_has_llamafile())
        plan->warning = "it is built without GGML_LLAMAFILE, which llama.cpp turns on";
}

/* A ggml of the user's own may be older than row lists. */
__attribute__((weak)) struct ggml_tensor *
ggml_flash_attn_ext_rows(struct ggml_context *, struct ggml_tensor *, struct ggml_tensor *,
                         struct ggml_tensor *, struct ggml_tensor *, struct ggml_tensor *, float,
                         float, float);

const char *flavour_plan_attention(const struct qb_attention *attention,
                                   struct qb_attention_plan *plan)
{
    const struct qb_rows *mask = &attention->mask;
    const size_t streams = attention->row_lists ? 1 : attention->q.streams;
    const size_t row_bytes = mask->width * sizeof(ggml_fp16_t);
    if (attention->k.streams != streams || attention->v.streams != streams)
        return "shares a cache among streams only through row lists";
    if (attention->row_lists && !(mask->data && ggml_flash_attn_ext_rows))
        return "takes no such row lists";
    if (mask->data && (mask->row_stride != row_bytes ||
                       (mask->heads > 1 && mask->head_stride != mask->rows * row_bytes)))
        return "needs a mask without gaps";
    plan->q = operand_rounding(attention->k.type);
    return NULL;
}

struct ggml_tensor *flavour_attend(struct ggml_context *memory,
                                   const struct qb_attention *attention,
                                   struct ggml_tensor *const qkv[3], struct ggml_tensor *mask,
                                   struct ggml_tensor *row_lists)
{
    return row_lists ? ggml_flash_attn_ext_rows(memory, qkv[0], qkv[1], qkv[2], mask, row_lists,
                                                attention->scale, attention->max_bias,
                                                attention->soft_cap)
                     : ggml_flash_attn_ext(memory, qkv[0], qkv[1], qkv[2], mask, attention->scale,
                                           attention->max_bias, attention->soft_cap);
}
