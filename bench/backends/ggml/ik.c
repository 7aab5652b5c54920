#include <stdlib.h>
#include <string.h>

#include "bench/backends/ggml/flavour.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"

/* Exported by the fork's libggml. Its installed headers lack them. */
void iqk_repack_tensor(struct ggml_tensor *tensor);
int iqk_repacked_type(const struct ggml_tensor *tensor);
int iqk_dequant_type(int type, int tokens);

const char flavour_name[] = "ik";

const char *flavour_version(void)
{
    return QB_IK;
}

/* The fork does not say, so it is taken to be built for this CPU. */
unsigned flavour_arm_features(void)
{
    return qb_cpu_features() & QB_CPU_NEON ? qb_cpu_features() : 0;
}

/* Beyond these, the fork's ids and mainline's go separate ways. */
bool flavour_multiplies(uint32_t type)
{
    return (type <= QB_IQ4_XS && type != QB_Q8_1 && type != QB_Q8_K) || type == QB_IQ1_M ||
           type == QB_BF16 || type == QB_MXFP4;
}

void *flavour_repack(struct ggml_tensor *weights)
{
    /* With AVX512-BF16 it would turn F16 into BF16, which is another format, not another layout. */
    if (iqk_repacked_type(weights) == (int)weights->type || weights->type == GGML_TYPE_F16)
        return NULL;
    void *copy = qb_allocate(ggml_nbytes(weights));
    if (copy) {
        weights->data = memcpy(copy, weights->data, ggml_nbytes(weights));
        iqk_repack_tensor(weights);
    }
    return copy;
}

void flavour_release(void *memory)
{
    free(memory);
}

void flavour_describe(uint32_t type, bool repacked, size_t m, struct qb_plan *plan)
{
    const bool packed = ggml_is_quantized((enum ggml_type)type);
    plan->x = packed                                                         ? QB_ROUND_INT8
              : type == QB_BF16 && (adapter_features() & QB_CPU_AVX512_BF16) ? QB_ROUND_BF16
              : type != QB_F32 && flavour_arm_features()
                  ? (type == QB_F16 ? QB_ROUND_F16 : QB_ROUND_BF16)
                  : QB_ROUND_NONE;
    /* For many tokens it first converts plain blocks to 8 bits, which is exact only for types with
     * one scale for 32 values. */
    if (!repacked && ggml_blck_size((enum ggml_type)type) > 32 &&
        iqk_dequant_type((int)type, (int)m) != (int)type)
        plan->w = QB_ROUND_INT8;
}

static bool has_kernel_for(size_t k_width, size_t v_width)
{
    static const size_t widths[][2] = {{64, 64},   {96, 96},   {128, 128}, {192, 128}, {192, 192},
                                       {256, 256}, {320, 256}, {512, 512}, {576, 512}};
    for (size_t i = 0; i < QB_COUNT(widths); i++)
        if (widths[i][0] == k_width && widths[i][1] == v_width)
            return true;
    return false;
}

/* Only what the fork's own kernels do. The rest goes to an old copy of ggml's, which sums in f16,
 * or ends the process. */
const char *flavour_plan_attention(const struct qb_attention *attention,
                                   struct qb_attention_plan *plan)
{
    const struct qb_rows *k = &attention->k, *v = &attention->v, *mask = &attention->mask;
    if (k->type != v->type || (k->type != QB_F16 && k->type != QB_Q8_0))
        return "has kernels in every build only for a cache that is all F16 or all Q8_0";
    if (!has_kernel_for(k->width, v->width) || k->heads != v->heads)
        return "has no kernel for these heads";
    if (!mask->data || mask->heads > 1 || attention->q.streams > 1 || attention->depth % 32)
        return "needs one stream with one mask, whose depth is a multiple of 32";
    if (attention->row_lists || attention->max_bias > 0)
        return "has no kernel for row lists or ALiBi";
    if (flavour_arm_features())
        return "sums attention in f16 on Arm, which cannot be declared";
    plan->q = k->type == QB_Q8_0 ? QB_ROUND_INT8 : QB_ROUND_NONE;
    return NULL;
}

struct ggml_tensor *flavour_attend(struct ggml_context *memory,
                                   const struct qb_attention *attention,
                                   struct ggml_tensor *const qkv[3], struct ggml_tensor *mask,
                                   struct ggml_tensor *row_lists)
{
    (void)row_lists;
    enum { MASK_ROWS = 16 }; /* it insists on a multiple, which only its GPU kernels read */
    mask->ne[1] = GGML_PAD(mask->ne[1], MASK_ROWS);
    return ggml_flash_attn_ext(memory, qkv[0], qkv[1], qkv[2], mask, attention->scale,
                               attention->max_bias, attention->soft_cap);
}
