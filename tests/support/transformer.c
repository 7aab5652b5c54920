#include "tests/support/transformer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/random.h"
#include "loaders/gguf_writer.h"
#include "tests/support/gguf_bytes.h"
#include "tests/support/support.h"

enum { QUERIES = TINY_HEADS * TINY_HEAD, KEYS = TINY_KV_HEADS * TINY_HEAD, MAX_TENSORS = 128 };
static const double rope_base = 500, llama_stretch = 2, epsilon = 1e-4;

struct table {
    struct tiny_model model;
    struct qb_gguf_tensor tensors[MAX_TENSORS];
    size_t count;
};

static void add(struct table *table, const char *name, size_t k, size_t n, size_t stack)
{
    struct qb_error error;
    struct qb_gguf_tensor *tensor = &table->tensors[table->count++];
    tensor->name = (char *)name;
    assert_true(qb_tensor_init(&tensor->tensor, qb_type_by_id(n > 1 ? table->model.type : QB_F32),
                               QB_LAYOUT_ROWS, 3, (uint64_t[]){k, n, stack}, &error));
}

static void add_layer(struct table *table, size_t layer)
{
    const bool biases = strcmp(table->model.architecture, "qwen2") == 0;
    const bool norms = strcmp(table->model.architecture, "qwen3") == 0;
    const struct {
        const char *name, *kind;
        size_t k, n;
    } parts[] = {
        {"attn_norm", "weight", TINY_HIDDEN, 1},
        {"ffn_norm", "weight", TINY_HIDDEN, 1},
        {"attn_q", "weight", TINY_HIDDEN, QUERIES},
        {"attn_q", "bias", QUERIES, biases},
        {"attn_k", "weight", TINY_HIDDEN, KEYS},
        {"attn_k", "bias", KEYS, biases},
        {"attn_v", "weight", TINY_HIDDEN, KEYS},
        {"attn_v", "bias", KEYS, biases},
        {"attn_q_norm", "weight", TINY_HEAD, norms},
        {"attn_k_norm", "weight", TINY_HEAD, norms},
        {"ffn_up", "weight", TINY_HIDDEN, TINY_WIDE},
        {"ffn_gate", "weight", TINY_HIDDEN, TINY_WIDE},
        {"ffn_down", "weight", TINY_WIDE, TINY_HIDDEN},
        {"attn_output", "weight", QUERIES, TINY_HIDDEN},
    };
    for (size_t i = 0; i < QB_COUNT(parts); i++) {
        const bool stacked = table->model.experts && parts[i].n > 1 && parts[i].name[0] == 'f';
        if (parts[i].n)
            add(table,
                format_text("blk.%zu.%s%s.%s", layer, parts[i].name, stacked ? "_exps" : "",
                            parts[i].kind),
                parts[i].k, parts[i].n, stacked ? table->model.experts : 1);
    }
}

/* A large final norm makes the model sure of its next token. */
static bool fill(void *context, size_t index, size_t first, size_t count, void *blocks,
                 struct qb_error *error)
{
    (void)error;
    const struct table *table = context;
    const struct qb_gguf_tensor *tensor = &table->tensors[index];
    const bool loud = table->model.loud && strcmp(tensor->name, table->model.loud) == 0;
    const float level = strcmp(tensor->name, "output_norm.weight") == 0 ? 30 : 1;
    struct qb_random random = qb_random_stream(index, first);
    float *values = malloc(count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        const float normal = qb_random_normal(&random);
        values[i] = tensor->tensor.extents[1] == 1
                        ? level * (1 + 0.3F * normal)
                        : normal / sqrtf((float)tensor->tensor.extents[0]);
        values[i] *= loud && i % 32 == 0 ? 30 : 1;
    }
    qb_quantize(tensor->tensor.type, values, count, blocks);
    free(values);
    return true;
}

/* The writer takes an array only from another file. */
static const struct qb_gguf *open_vocabulary(void)
{
    static const char *const special[] = {"<unk>", "<s>", "</s>"};
    static struct gguf_bytes file;
    put_header(&file, 0, 2);
    put_key(&file, "qwen3.classifier.output_labels", QB_GGUF_ARRAY);
    put_number(&file, QB_GGUF_STRING, 4);
    put_number(&file, 2, 8);
    put_string(&file, "yes", 3);
    put_string(&file, "no", 2);
    put_key(&file, "tokenizer.ggml.tokens", QB_GGUF_ARRAY);
    put_number(&file, QB_GGUF_STRING, 4);
    put_number(&file, TINY_VOCABULARY, 8);
    for (size_t i = 0; i < TINY_VOCABULARY; i++) {
        const char *token = i < 3 ? special[i] : format_text("<0x%02zX>", i - 3);
        put_string(&file, token, strlen(token));
    }
    put_padding(&file, 32);
    return open_gguf(save_gguf(&file, "vocabulary.gguf", 0));
}

const char *write_tiny_model(const char *name, struct tiny_model model)
{
    struct table table = {.model = model};
    const bool llama = strcmp(model.architecture, "llama") == 0;
    add(&table, "token_embd.weight", TINY_HIDDEN, TINY_VOCABULARY, 1);
    add(&table, "output_norm.weight", TINY_HIDDEN, 1, 1);
    for (size_t layer = 0; layer < model.layers; layer++)
        add_layer(&table, layer);
    if (llama)
        add(&table, "output.weight", TINY_HIDDEN, TINY_VOCABULARY, 1);
    if (model.pooling == 4)
        add(&table, "cls.output.weight", TINY_HIDDEN, 2, 1);
    for (size_t layer = 0; model.experts && model.has_tokenizer && layer < model.layers; layer++)
        add(&table, format_text("blk.%zu.ffn_gate_inp.weight", layer), TINY_HIDDEN, model.experts,
            1);
    if (model.extra)
        add(&table, model.extra, TINY_HIDDEN, 1, 1);

    enum { GENERAL_KEYS = 5 };
    const struct qb_gguf *vocabulary = open_vocabulary();
    struct qb_gguf_entry entries[] = {
        vocabulary->entries[0], /* only for a reranker */
        vocabulary->entries[1],
        {"tokenizer.ggml.model", QB_GGUF_STRING,
         .text = model.has_tokenizer ? "llama" : "no_vocab"},
        {model.rerank_template ? "tokenizer.chat_template.rerank" : "general.name", QB_GGUF_STRING,
         .text = (char *)(model.rerank_template ? model.rerank_template : "tiny")},
        {"general.architecture", QB_GGUF_STRING, .text = (char *)model.architecture},
        {"vocab_size", QB_GGUF_U32, .natural = TINY_VOCABULARY},
        {"context_length", QB_GGUF_U32, .natural = TINY_CONTEXT},
        {"pooling_type", QB_GGUF_U32, .natural = model.pooling},
        {"attention.value_length", QB_GGUF_U32, .natural = TINY_HEAD},
        {"block_count", QB_GGUF_U32, .natural = model.layers},
        {"embedding_length", QB_GGUF_U32, .natural = TINY_HIDDEN},
        {"feed_forward_length", QB_GGUF_U32, .natural = TINY_WIDE},
        {"attention.head_count", QB_GGUF_U32, .natural = TINY_HEADS},
        {"attention.head_count_kv", QB_GGUF_U32, .natural = TINY_KV_HEADS},
        {"attention.key_length", QB_GGUF_U32, .natural = TINY_HEAD},
        {"attention.layer_norm_rms_epsilon", QB_GGUF_F32, .real = epsilon},
        {"rope.freq_base", QB_GGUF_F32, .real = rope_base},
        {"rope.scaling.factor", QB_GGUF_F32, .real = llama ? llama_stretch : 1},
        {"expert_count", QB_GGUF_U32, .natural = model.experts},
        {"expert_used_count", QB_GGUF_U32, .natural = model.experts ? 2 : 0},
    };
    for (size_t i = GENERAL_KEYS; i < QB_COUNT(entries); i++)
        entries[i].key = (char *)format_text("%s.%s", model.architecture, entries[i].key);
    const size_t first = model.pooling != 4;
    const struct qb_gguf_contents contents = {entries + first,
                                              QB_COUNT(entries) - first,
                                              vocabulary->shards,
                                              table.tensors,
                                              table.count,
                                              fill,
                                              &table};
    struct qb_error error;
    if (!qb_gguf_write(scratch_path(name), &contents, &error))
        fail_msg("%s", error.message);
    return scratch_path(name);
}

/* ---- The forward pass, on tables of `count` rows that last until exit ---- */

struct textbook {
    struct qb_gguf file;
    size_t count;
    const char *prefix;
    bool llama;
};

static double *table_of(size_t values)
{
    return keep_until_exit(calloc(values, sizeof(double)), free);
}

/* NULL if there is no such tensor. */
static const float *weights(const struct textbook *book, const char *name, const char *kind)
{
    const struct qb_gguf_tensor *found =
        qb_gguf_find(&book->file, format_text("%s%s.%s", book->prefix, name, kind));
    if (!found)
        return NULL;
    struct qb_error error;
    void *blocks = table_of(found->tensor.elements);
    float *values = (float *)table_of(found->tensor.elements);
    assert_true(qb_gguf_read(&book->file, found, 0, found->tensor.elements, blocks, &error));
    qb_decode(found->tensor.type, blocks, found->tensor.elements, values);
    return values;
}

static double *linear(const struct textbook *book, const char *name, const double *x, size_t k,
                      size_t n)
{
    const float *w = weights(book, name, "weight"), *bias = weights(book, name, "bias");
    double *y = table_of(book->count * n);
    for (size_t i = 0; w && i < book->count * n; i++) {
        y[i] = bias ? bias[i % n] : 0;
        for (size_t j = 0; j < k; j++)
            y[i] += x[i / n * k + j] * w[i % n * k + j];
    }
    return y;
}

static double *rms_norm(const struct textbook *book, const char *name, double *x, size_t width,
                        size_t heads)
{
    const float *w = weights(book, name, "weight");
    double *y = w ? table_of(book->count * heads * width) : x;
    for (size_t at = 0; w && at < book->count * heads * width; at += width) {
        double squares = 0;
        for (size_t i = 0; i < width; i++)
            squares += x[at + i] * x[at + i];
        for (size_t i = 0; i < width; i++)
            y[at + i] = x[at + i] * w[i] / sqrt(squares / (double)width + epsilon);
    }
    return y;
}

static double *rope(const struct textbook *book, double *x, size_t heads)
{
    for (size_t row = 0; row < book->count * heads; row++) {
        for (size_t i = 0, position = row / heads; i < TINY_HEAD / 2; i++) {
            double *a = x + row * TINY_HEAD + (book->llama ? 2 * i : i);
            double *b = a + (book->llama ? 1 : TINY_HEAD / 2);
            const double angle = (double)position / (book->llama ? llama_stretch : 1) /
                                 pow(rope_base, 2.0 * (double)i / TINY_HEAD);
            const double turned = *a * cos(angle) - *b * sin(angle);
            *b = *a * sin(angle) + *b * cos(angle);
            *a = turned;
        }
    }
    return x;
}

static double *attention(const struct textbook *book, const double *x)
{
    double *q = linear(book, "attn_q", x, TINY_HIDDEN, QUERIES);
    double *k = linear(book, "attn_k", x, TINY_HIDDEN, KEYS);
    double *v = linear(book, "attn_v", x, TINY_HIDDEN, KEYS), *y = table_of(book->count * QUERIES);
    q = rope(book, rms_norm(book, "attn_q_norm", q, TINY_HEAD, TINY_HEADS), TINY_HEADS);
    k = rope(book, rms_norm(book, "attn_k_norm", k, TINY_HEAD, TINY_KV_HEADS), TINY_KV_HEADS);
    for (size_t row = 0; row < book->count * TINY_HEADS; row++) {
        double total = 0, *out = y + row * TINY_HEAD;
        for (size_t seen = 0; seen <= row / TINY_HEADS; seen++) {
            const size_t at =
                seen * KEYS + row % TINY_HEADS / (TINY_HEADS / TINY_KV_HEADS) * TINY_HEAD;
            double score = 0;
            for (size_t i = 0; i < TINY_HEAD; i++)
                score += q[row * TINY_HEAD + i] * k[at + i];
            total += score = exp(score / sqrt(TINY_HEAD));
            for (size_t i = 0; i < TINY_HEAD; i++)
                out[i] += score * v[at + i];
        }
        for (size_t i = 0; i < TINY_HEAD; i++)
            out[i] /= total;
    }
    return linear(book, "attn_output", y, QUERIES, TINY_HIDDEN);
}

static double *feed_forward(const struct textbook *book, const double *x)
{
    double *gate = linear(book, "ffn_gate", x, TINY_HIDDEN, TINY_WIDE);
    const double *up = linear(book, "ffn_up", x, TINY_HIDDEN, TINY_WIDE);
    for (size_t i = 0; i < book->count * TINY_WIDE; i++)
        gate[i] *= up[i] / (1 + exp(-gate[i]));
    return linear(book, "ffn_down", gate, TINY_WIDE, TINY_HIDDEN);
}

static void add_to(double *x, const double *change, size_t count)
{
    for (size_t i = 0; i < count * TINY_HIDDEN; i++)
        x[i] += change[i];
}

const double *tiny_logits(const char *path, const uint32_t *tokens, size_t count)
{
    struct qb_error error;
    struct textbook book = {.count = count, .prefix = ""};
    assert_true(qb_gguf_open(&book.file, path, &error));
    book.llama = weights(&book, "output", "weight");
    const float *embedding = weights(&book, "token_embd", "weight");
    double *x = table_of(count * TINY_HIDDEN);
    for (size_t i = 0; embedding && i < count * TINY_HIDDEN; i++)
        x[i] = embedding[(size_t)tokens[i / TINY_HIDDEN] * TINY_HIDDEN + i % TINY_HIDDEN];
    for (size_t layer = 0;; layer++) {
        book.prefix = format_text("blk.%zu.", layer);
        if (!weights(&book, "attn_norm", "weight"))
            break;
        add_to(x, attention(&book, rms_norm(&book, "attn_norm", x, TINY_HIDDEN, 1)), count);
        add_to(x, feed_forward(&book, rms_norm(&book, "ffn_norm", x, TINY_HIDDEN, 1)), count);
    }
    book.prefix = "";
    const double *logits =
        linear(&book, book.llama ? "output" : "token_embd",
               rms_norm(&book, "output_norm", x, TINY_HIDDEN, 1), TINY_HIDDEN, TINY_VOCABULARY);
    qb_gguf_close(&book.file);
    return logits;
}
