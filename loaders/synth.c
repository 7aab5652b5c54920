#include "loaders/synth.h"

#include <stdio.h>
#include <stdlib.h>

#include "kernels/random.h"
#include "loaders/gguf_writer.h"

enum { HIDDEN = 1024, FEED_FORWARD = 3072, HEADS = 16, KV_HEADS = 8, HEAD = 128 };

const struct qb_synth qb_synth_defaults = {.layers = 4, .vocabulary = 8192, .seed = 1};

struct part {
    const char *name;
    size_t k, n;    /* n is 0 in a norm */
    bool sensitive; /* Q4_K_M gives it more bits in some layers */
};

static const struct part layer_parts[] = {
    {"attn_norm", HIDDEN, 0, false},
    {"attn_q", HIDDEN, HEADS *HEAD, false},
    {"attn_k", HIDDEN, KV_HEADS *HEAD, false},
    {"attn_v", HIDDEN, KV_HEADS *HEAD, true},
    {"attn_q_norm", HEAD, 0, false},
    {"attn_k_norm", HEAD, 0, false},
    {"attn_output", HEADS *HEAD, HIDDEN, false},
    {"ffn_norm", HIDDEN, 0, false},
    {"ffn_gate", HIDDEN, FEED_FORWARD, false},
    {"ffn_up", HIDDEN, FEED_FORWARD, false},
    {"ffn_down", FEED_FORWARD, HIDDEN, true},
};

struct table {
    const struct qb_synth *synth;
    struct qb_gguf_tensor *tensors;
    size_t count, matrices;
};

static uint32_t matrix_type(const struct qb_synth *synth, size_t matrix, bool more_bits)
{
    static const uint32_t mixed[] = {QB_Q6_K, QB_Q4_K, QB_F32,  QB_F16,  QB_Q8_0, QB_Q4_0,
                                     QB_Q5_K, QB_Q4_1, QB_Q5_0, QB_BF16, QB_Q5_1};
    switch (synth->recipe) {
    case QB_RECIPE_MIXED:
        return mixed[matrix % QB_COUNT(mixed)];
    case QB_RECIPE_Q4_K_M:
        return more_bits ? QB_Q6_K : QB_Q4_K;
    default:
        return synth->types[matrix % synth->type_count];
    }
}

static bool add_tensor(struct table *table, const char *prefix, struct part part,
                       struct qb_error *error)
{
    char *name;
    if (asprintf(&name, "%s%s.weight", prefix, part.name) < 0)
        return qb_fail(error, "out of memory");
    struct qb_gguf_tensor *tensor = &table->tensors[table->count++];
    tensor->name = name;
    uint32_t id = part.n ? matrix_type(table->synth, table->matrices++, part.sensitive) : QB_F32;
    return qb_tensor_init(&tensor->tensor, qb_type_by_id(id), QB_LAYOUT_ROWS, part.n ? 2 : 1,
                          (const uint64_t[]){part.k, part.n}, error);
}

/* The embedding is also the output head, as in the real model. */
static bool list_tensors(struct table *table, struct qb_error *error)
{
    if (!add_tensor(table, "", (struct part){"token_embd", HIDDEN, table->synth->vocabulary, true},
                    error))
        return false;
    for (size_t layer = 0, layers = table->synth->layers; layer < layers; layer++) {
        /* The first and last eighths of the layers, and every third between. */
        bool favoured =
            layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
        char prefix[32];
        snprintf(prefix, sizeof prefix, "blk.%zu.", layer);
        for (size_t i = 0; i < QB_COUNT(layer_parts); i++) {
            struct part part = layer_parts[i];
            part.sensitive &= favoured;
            if (!add_tensor(table, prefix, part, error))
                return false;
        }
    }
    return add_tensor(table, "", (struct part){"output_norm", HIDDEN, 0, false}, error);
}

static bool make_chunk(void *context, size_t index, size_t first, size_t count, void *blocks,
                       struct qb_error *error)
{
    (void)error;
    const struct table *table = context;
    const struct qb_tensor *tensor = &table->tensors[index].tensor;
    struct qb_random random = qb_random_stream(table->synth->seed, index << 40 | first);
    if (tensor->rank == 2)
        qb_synthesize(tensor->type, qb_random_next(&random), 0.03F, count, blocks);
    else
        for (size_t i = 0; i < count; i++)
            ((float *)blocks)[i] = 1 + 0.1F * qb_random_normal(&random);
    return true;
}

static bool write_model(struct table *table, const char *path, struct qb_error *error)
{
    const struct qb_gguf_entry entries[] = {
        {"general.architecture", QB_GGUF_STRING, .text = "qwen3"},
        {"general.name", QB_GGUF_STRING, .text = "Synthetic weights in Qwen3-0.6B's shapes"},
        {"general.quantization_version", QB_GGUF_U32, .natural = 2},
        {"quantbench.synthetic.seed", QB_GGUF_U64, .natural = table->synth->seed},
        {"qwen3.block_count", QB_GGUF_U32, .natural = table->synth->layers},
        {"qwen3.vocab_size", QB_GGUF_U32, .natural = table->synth->vocabulary},
        {"qwen3.context_length", QB_GGUF_U32, .natural = 40960},
        {"qwen3.embedding_length", QB_GGUF_U32, .natural = HIDDEN},
        {"qwen3.feed_forward_length", QB_GGUF_U32, .natural = FEED_FORWARD},
        {"qwen3.attention.head_count", QB_GGUF_U32, .natural = HEADS},
        {"qwen3.attention.head_count_kv", QB_GGUF_U32, .natural = KV_HEADS},
        {"qwen3.attention.key_length", QB_GGUF_U32, .natural = HEAD},
        {"qwen3.attention.value_length", QB_GGUF_U32, .natural = HEAD},
        {"qwen3.attention.layer_norm_rms_epsilon", QB_GGUF_F32, .real = 1e-6},
        {"qwen3.rope.freq_base", QB_GGUF_F32, .real = 1e6},
        {"tokenizer.ggml.model", QB_GGUF_STRING, .text = "no_vocab"},
    };
    const struct qb_gguf_contents contents = {
        .entries = entries,
        .entry_count = QB_COUNT(entries),
        .tensors = table->tensors,
        .tensor_count = table->count,
        .fill = make_chunk,
        .context = table,
    };
    return qb_gguf_write(path, &contents, error);
}

bool qb_synth_write(const struct qb_synth *synth, const char *path, struct qb_error *error)
{
    struct table table = {.synth = synth};
    table.tensors = calloc(synth->layers * QB_COUNT(layer_parts) + 2, sizeof *table.tensors);
    if (!table.tensors)
        return qb_fail(error, "out of memory");
    bool written = list_tensors(&table, error) && write_model(&table, path, error);
    for (size_t i = 0; i < table.count; i++)
        free(table.tensors[i].name);
    free(table.tensors);
    return written;
}
