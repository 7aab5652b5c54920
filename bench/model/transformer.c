/* Reading a llama, qwen2 or qwen3 model. Every tensor of the file must find its place, so that a
 * variant with parts unknown to us is never run as if it had none. */
#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/anatomy/settings.h"
#include "bench/base/fail.h"
#include "bench/model/network.h"

struct reader {
    struct network *network;
    struct qb_error *reason;
    char prefix[32];
    bool *used; /* for each tensor */
};

enum presence { OPTIONAL, REQUIRED };

/* Leaves `matrix` empty if an optional tensor is absent. An `n` of 0 takes any number of rows. */
static bool take(struct reader *reader, const char *name, size_t n, size_t k,
                 enum presence presence, struct matrix *matrix)
{
    const struct qb_gguf *file = &reader->network->file;
    char full[64];
    snprintf(full, sizeof full, "%s%s", reader->prefix, name);
    const struct qb_gguf_tensor *found = qb_gguf_find(file, full);
    *matrix = (struct matrix){0};
    if (!found)
        return presence == OPTIONAL || qb_fail(reader->reason, "it has no tensor '%s'", full);
    const size_t rows = found->tensor.extents[1];
    if (found->tensor.extents[0] != k || found->tensor.elements != (n ? n : rows) * k || !rows)
        return qb_fail(reader->reason, "'%s' does not have the shape that the metadata gives",
                       full);
    reader->used[found - file->tensors] = true;
    *matrix = (struct matrix){found, 0, found->tensor.elements / k, k};
    return true;
}

static bool take_vector(struct reader *reader, const char *name, size_t count,
                        enum presence presence, struct vector *vector)
{
    struct matrix row;
    if (!take(reader, name, 1, count, presence, &row))
        return false;
    if (!row.tensor)
        return true;
    struct qb_error error;
    g_autofree void *blocks = allocate(row.tensor->tensor.bytes, 1);
    if (!qb_gguf_read(&reader->network->file, row.tensor, 0, count, blocks, &error))
        die("%s", error.message);
    *vector = (struct vector){allocate(count, sizeof(float)), count};
    qb_decode(row.tensor->tensor.type, blocks, count, vector->values);
    return true;
}

static bool read_layer(struct reader *reader, size_t index)
{
    const struct shape *shape = &reader->network->shape;
    const size_t hidden = shape->hidden, wide = shape->feed_forward;
    const size_t queries = shape->heads * shape->head, keys = shape->kv_heads * shape->head;
    const struct {
        const char *name;
        size_t n, k;
    } matrices[LAYER_MATRICES] = {
        [LAYER_QUERY] = {"attn_q.weight", queries, hidden},
        [LAYER_KEY] = {"attn_k.weight", keys, hidden},
        [LAYER_VALUE] = {"attn_v.weight", keys, hidden},
        [LAYER_OUTPUT] = {"attn_output.weight", hidden, queries},
        [LAYER_GATE] = {"ffn_gate.weight", wide, hidden},
        [LAYER_UP] = {"ffn_up.weight", wide, hidden},
        [LAYER_DOWN] = {"ffn_down.weight", hidden, wide},
    };
    const struct {
        const char *name;
        size_t count;
        enum presence presence;
    } vectors[LAYER_VECTORS] = {
        [LAYER_ATTENTION_NORM] = {"attn_norm.weight", hidden, REQUIRED},
        [LAYER_FEED_FORWARD_NORM] = {"ffn_norm.weight", hidden, REQUIRED},
        [LAYER_QUERY_NORM] = {"attn_q_norm.weight", shape->head, OPTIONAL},
        [LAYER_KEY_NORM] = {"attn_k_norm.weight", shape->head, OPTIONAL},
        [LAYER_QUERY_BIAS] = {"attn_q.bias", queries, OPTIONAL},
        [LAYER_KEY_BIAS] = {"attn_k.bias", keys, OPTIONAL},
        [LAYER_VALUE_BIAS] = {"attn_v.bias", keys, OPTIONAL},
        [LAYER_OUTPUT_BIAS] = {"attn_output.bias", hidden, OPTIONAL},
    };
    snprintf(reader->prefix, sizeof reader->prefix, "blk.%zu.", index);
    struct layer *layer = network_begin_layer(reader->network);
    for (size_t i = 0; i < LAYER_MATRICES; i++) {
        struct matrix matrix;
        if (!take(reader, matrices[i].name, matrices[i].n, matrices[i].k, REQUIRED, &matrix))
            return false;
        network_add_matrix(reader->network, matrix);
    }
    for (size_t i = 0; i < LAYER_VECTORS; i++)
        if (!take_vector(reader, vectors[i].name, vectors[i].count, vectors[i].presence,
                         &layer->vectors[i]))
            return false;
    return true;
}

/* A `fallback` of 0 makes the key required. */
static bool read_size(const struct reader *reader, const char *key, size_t fallback, size_t limit,
                      size_t *size)
{
    const struct qb_gguf_entry *entry = setting_entry(&reader->network->file, key);
    if (entry && entry->kind == QB_GGUF_ARRAY)
        return qb_fail(reader->reason, "%s is a list, with a value for each layer", entry->key);
    const double value = setting_number(&reader->network->file, key, (double)fallback);
    if (!(value >= 1 && value <= (double)limit))
        return qb_fail(reader->reason, "%s.%s is not one number from 1 to %zu",
                       reader->network->architecture, key, limit);
    *size = (size_t)value;
    return true;
}

static bool read_shape(const struct reader *reader, struct shape *shape)
{
    const size_t most = MATRIX_MAX_EXTENT;
    if (!read_size(reader, "embedding_length", 0, most, &shape->hidden) ||
        !read_size(reader, "feed_forward_length", 0, most, &shape->feed_forward) ||
        !read_size(reader, "attention.head_count", 0, most, &shape->heads) ||
        !read_size(reader, "attention.head_count_kv", shape->heads, most, &shape->kv_heads) ||
        !read_size(reader, "attention.key_length", shape->hidden / shape->heads, SHAPE_MAX_HEAD,
                   &shape->head))
        return false;
    size_t value_length;
    if (!read_size(reader, "attention.value_length", shape->head, most, &value_length))
        return false;
    if (value_length != shape->head)
        return qb_fail(reader->reason, "%s.attention.value_length differs from the keys' length",
                       reader->network->architecture);
    shape->epsilon =
        (float)setting_number(&reader->network->file, "attention.layer_norm_rms_epsilon", 1e-5);
    return shape->heads % shape->kv_heads == 0 ||
           qb_fail(reader->reason, "its %zu heads cannot share %zu key-value heads evenly",
                   shape->heads, shape->kv_heads);
}

/* YaRN (Peng et al., 2023) leaves alone the pairs that turn 32 times or more in the context that
 * the model was trained on, stretches those that turn once or less, and blends between them. */
static double yarn_stretched_share(const struct network *network, double base, size_t pair)
{
    const double pairs = (double)network->shape.rope_pairs;
    const double context = setting_number(&network->file, "rope.scaling.original_context_length",
                                          setting_number(&network->file, "context_length", 2048));
    const double low = fmax(floor(pairs * log(context / (32 * 2 * M_PI)) / log(base)), 0);
    const double high = fmin(ceil(pairs * log(context / (2 * M_PI)) / log(base)), 2 * pairs - 1);
    return fmin(fmax(((double)pair - low) / fmax(high - low, 1e-3), 0), 1);
}

static bool read_rope(struct reader *reader, struct shape *shape)
{
    const struct network *network = reader->network;
    const char *scaling = setting_text(&network->file, "rope.scaling.type", "linear");
    const bool yarn = strcmp(scaling, "yarn") == 0, none = strcmp(scaling, "none") == 0;
    if (!yarn && !none && strcmp(scaling, "linear") != 0)
        return qb_fail(reader->reason, "its RoPE scaling is '%s'", scaling);
    double factor = setting_number(&network->file, "rope.scaling.factor",
                                   setting_number(&network->file, "rope.scale_linear", 1));
    factor = none || factor == 0 ? 1 : factor;
    const double base = setting_number(&network->file, "rope.freq_base", 10000);

    size_t rotated;
    struct vector divisors = {0}; /* Llama 3's scaling */
    if (!read_size(reader, "rope.dimension_count", shape->head, shape->head, &rotated) ||
        !take_vector(reader, "rope_freqs.weight", (rotated + 1) / 2, OPTIONAL, &divisors))
        return false;
    shape->rope_pairs = rotated / 2;
    shape->rope_halves = strcmp(network->architecture, "llama") != 0;
    shape->rope_gain = setting_number(&network->file, "rope.scaling.attn_factor", 1) *
                       (yarn && factor > 1 ? 1 + 0.1 * log(factor) : 1);
    for (size_t i = 0; i < shape->rope_pairs; i++) {
        const double stretched = yarn ? yarn_stretched_share(network, base, i) : 1;
        shape->rope_frequencies[i] = pow(base, -(double)i / (double)shape->rope_pairs) /
                                     (divisors.values ? divisors.values[i] : 1) *
                                     (1 - stretched + stretched / factor);
    }
    free(divisors.values);
    return true;
}

/* Only a decoder multiplies by output.weight, though files of the other kinds may keep it. */
static bool read_head(struct reader *reader)
{
    struct network *network = reader->network;
    const size_t hidden = network->shape.hidden;
    struct matrix output;
    if (!take(reader, "output.weight", network->embedding.n, hidden, OPTIONAL, &output))
        return false;
    if (network->kind == KIND_DECODER)
        network->head = output.tensor ? output : network->embedding;
    return network->kind != KIND_RERANKER ||
           take(reader, "cls.output.weight", 0, hidden, REQUIRED, &network->head);
}

static bool read_all(struct reader *reader)
{
    struct network *network = reader->network;
    struct shape *shape = &network->shape;
    size_t layers;
    if (!read_size(reader, "block_count", 0, NETWORK_MAX_LAYERS, &layers) ||
        !read_shape(reader, shape) || !read_rope(reader, shape) ||
        !take(reader, "token_embd.weight", 0, shape->hidden, REQUIRED, &network->embedding) ||
        !read_head(reader) ||
        !take_vector(reader, "output_norm.weight", shape->hidden, REQUIRED, &network->final_norm))
        return false;
    for (size_t i = 0; i < layers; i++)
        if (!read_layer(reader, i))
            return false;
    for (size_t i = 0; i < network->file.tensor_count; i++)
        if (!reader->used[i])
            return qb_fail(reader->reason, "its tensor '%s' has no place in the forward pass",
                           network->file.tensors[i].name);
    return true;
}

/* The key that asks for arithmetic which our pass lacks, or NULL. Writers put 0 for "not set".
 * Windows and soft caps are not here: files of these architectures carry them to no effect. */
static const char *foreign_key(const struct qb_gguf *file)
{
    static const struct {
        const char *key;
        double plain[2]; /* the values that change nothing */
    } settings[] = {
        {"attention.causal", {1, 1}},    {"attention.scale", {0, 0}},
        {"attention.clamp_kqv", {0, 0}}, {"attention.max_alibi_bias", {0, 0}},
        {"embedding_scale", {0, 1}},     {"residual_scale", {0, 1}},
        {"logit_scale", {0, 1}},         {"nextn_predict_layers", {0, 0}},
        {"num_loops", {0, 1}},
    };
    for (size_t i = 0; i < QB_COUNT(settings); i++) {
        const double *plain = settings[i].plain;
        const double value = setting_number(file, settings[i].key, plain[0]);
        if (value != plain[0] && value != plain[1])
            return setting_entry(file, settings[i].key)->key;
    }
    /* A reranker that scores the mean of its tokens, and not the last. */
    if (setting_number(file, "classifier.pooling_type", 0) == POOLING_MEAN)
        return setting_entry(file, "classifier.pooling_type")->key;
    /* Weights that expect their inputs to have been rotated. */
    for (size_t i = 0; i < file->entry_count; i++)
        if (anatomy_matches(file->entries[i].key, "prism.hadamard.*"))
            return file->entries[i].key;
    return NULL;
}

bool network_read_transformer(struct network *network, struct qb_error *reason)
{
    const char *name = network->architecture;
    if (strcmp(name, "llama") != 0 && strcmp(name, "qwen2") != 0 && strcmp(name, "qwen3") != 0)
        return qb_fail(reason, "its architecture is '%s', not llama, qwen2 or qwen3", name);
    if (setting_number(&network->file, "expert_count", 0) > 1)
        return qb_fail(reason, "it is a mixture of experts");
    const char *key = foreign_key(&network->file);
    if (key)
        return qb_fail(reason, "its key %.200s changes the arithmetic", key);
    g_autofree bool *used = allocate(network->file.tensor_count, sizeof *used);
    return read_all(&(struct reader){network, reason, .used = used});
}
