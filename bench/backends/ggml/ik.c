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
