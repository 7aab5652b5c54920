#include "bench/model/config.h"

#include "bench/base/interned.h"

/* The fallbacks are llama-quantize's. The types of its mixes serve only to estimate their size. */
const struct config configs[CONFIG_COUNT] = {
    [CONFIG_AS_STORED] = {"as-stored", 0, {0}, NULL, NULL, 0, IN_ALL},
    [CONFIG_F32] = {"f32", 1, {QB_F32}, "f32", "F32", 0, NOT_IN_A_RUNTIMES_ALL},
    [CONFIG_F16] = {"f16", 1, {QB_F16}, NULL, "F16", 1, IN_ALL},
    {"bf16", 1, {QB_BF16}, NULL, "BF16", 32, NOT_IN_A_RUNTIMES_ALL},
    [CONFIG_BF16_BF16] = {"bf16-bf16", 1, {QB_BF16}, "bf16", "BF16", 32, NOT_IN_A_RUNTIMES_ALL},
    [CONFIG_INT8] = {"int8", 2, {QB_Q8_0, QB_F16}, "int8", "Q8_0", 7, IN_ALL},
    {"int8-f16", 2, {QB_Q8_0, QB_F16}, "f16", NULL, 0, NOT_IN_A_RUNTIMES_ALL},
    [CONFIG_Q4_0] = {"q4_0", 2, {QB_Q4_0, QB_F16}, NULL, "Q4_0", 2, IN_ALL},
    {"q4_k", 3, {QB_Q4_K, QB_Q5_0, QB_F16}, NULL, "Q4_K_M", 15, NOT_IN_A_RUNTIMES_ALL},
    {"q6_k", 3, {QB_Q6_K, QB_Q8_0, QB_F16}, NULL, "Q6_K", 18, IN_ALL},
    {"q4_k_m", 3, {QB_Q5_K, QB_Q5_1, QB_F16}, NULL, "Q4_K_M", 15, ONLY_IN_A_RUNTIME},
    {"q5_k_m", 3, {QB_Q6_K, QB_Q8_0, QB_F16}, NULL, "Q5_K_M", 17, ONLY_IN_A_RUNTIME},
    {"q5_0", 2, {QB_Q5_0, QB_F16}, NULL, "Q5_0", 8, IN_ALL, true},
    {"q4_k_s", 3, {QB_Q4_K, QB_Q5_0, QB_F16}, NULL, "Q4_K_S", 14, ONLY_IN_A_RUNTIME, true},
    {"iq4_nl", 2, {QB_IQ4_NL, QB_F16}, NULL, "IQ4_NL", 25, ONLY_IN_A_RUNTIME, true},
    {"iq4_xs", 3, {QB_IQ4_XS, QB_IQ4_NL, QB_F16}, NULL, "IQ4_XS", 30, ONLY_IN_A_RUNTIME, true},
    {"q3_k_m", 3, {QB_Q3_K, QB_Q4_0, QB_F16}, NULL, "Q3_K_M", 12, ONLY_IN_A_RUNTIME, true},
};

const struct qb_type *config_type(const struct config *config, const struct matrix *matrix)
{
    for (size_t i = 0; i < config->type_count; i++)
        if (matrix->k % qb_type_by_id(config->types[i])->block_elements == 0)
            return qb_type_by_id(config->types[i]);
    return matrix->tensor->tensor.type;
}

const char *config_activations(const struct config *config, const struct matrix *matrix)
{
    const struct qb_type *type = config_type(config, matrix);
    return type->id == config->types[0] || qb_type_is_packed(type) ? config->activations : NULL;
}

size_t config_bytes(const struct config *config, const struct matrix *matrix)
{
    return matrix->n ? qb_type_bytes(config_type(config, matrix), matrix->n * matrix->k) : 0;
}

const char *config_fallbacks(const struct config *config, const struct network *network)
{
    const char *text = "";
    for (size_t i = 1; i < config->type_count; i++) {
        const struct qb_type *type = qb_type_by_id(config->types[i]);
        size_t count = network->head.n && config_type(config, &network->head) == type;
        for (size_t j = 0; j < network->matrix_count; j++)
            count += config_type(config, &network->matrices[j]) == type;
        if (count)
            text = interned("%s%s%s for %zu of %zu matrices", text, *text ? ", " : "", type->name,
                            count, network->matrix_count + (network->head.n > 0));
    }
    return text;
}

bool config_is_lossless(const struct config *config, const struct network *network)
{
    for (size_t i = 0; i <= network->matrix_count; i++) {
        const struct matrix *matrix =
            i < network->matrix_count ? &network->matrices[i] : &network->head;
        if (matrix->n && config_type(config, matrix) != matrix->tensor->tensor.type &&
            config_type(config, matrix)->id != QB_F32)
            return false;
    }
    return true;
}

bool config_takes_imatrix(const struct config *config)
{
    return config->type_count > 1 && config->types[0] != QB_Q8_0;
}

bool config_is_format_of(const struct config *config, const struct network *network)
{
    uint64_t type;
    return config->format && qb_gguf_natural(&network->file, "general.file_type", &type) &&
           type == config->file_type;
}

size_t config_model_bytes(const struct config *config, const struct network *network)
{
    size_t bytes = 0;
    for (size_t i = 0; i < network->file.tensor_count; i++) {
        const struct qb_gguf_tensor *tensor = &network->file.tensors[i];
        const size_t k = tensor->tensor.extents[0], elements = tensor->tensor.elements;
        bytes += elements > k ? config_bytes(config, &(struct matrix){tensor, 0, elements / k, k})
                              : tensor->tensor.bytes;
    }
    return bytes;
}
