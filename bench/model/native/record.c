#include "bench/model/native/record.h"

#include <math.h>
#include <stdlib.h>

#include "bench/anatomy/settings.h"
#include "bench/base/fail.h"
#include "bench/model/native/pass.h"
#include "kernels/memory.h"

size_t trace_head_rows(const struct network *network)
{
    const size_t like_a_layer =
        network->elements / network->layer_count / qb_max(network->head.k, 1);
    return qb_min(network->head.n, qb_round_up(like_a_layer / 2 + 1, 64));
}

size_t trace_bytes(const struct network *network, size_t layers, size_t tokens)
{
    return tokens * ((layers + 1) * network->shape.hidden + network->head.n) * sizeof(float);
}

static void begin_trace(struct trace *trace, const struct network *network, size_t layers,
                        size_t tokens)
{
    *trace = (struct trace){
        .layers = layers,
        .width = network->shape.hidden,
        .starts = allocate(layers + 2, sizeof(size_t)),
        .rows = allocate((layers + 1) * tokens, network->shape.hidden * sizeof(float)),
        .tokens = tokens,
        .vocabulary = network->head.n};
    for (size_t i = 0; i <= layers + 1; i++)
        trace->starts[i] = i * tokens;
    if (network->head.n)
        trace->logits = allocate(tokens, network->head.n * sizeof(float));
}

static bool record_layer(struct trace *trace, struct instance *instance, struct pass pass,
                         size_t layer, const struct tokens *tokens, struct gate_verdict *verdict)
{
    const float *input = pass.input;
    pass.job.layers = 1;
    pass.job.seed += layer;
    pass.layers = &layer;
    for (size_t i = 0; i < tokens->sequences; i++) {
        const size_t start = tokens->starts[i];
        pass.job.tokens = pass.job.capacity = pass.job.input_rows = tokens_length(tokens, i);
        pass.input = input + start * trace->width;
        pass.hidden = trace_row(trace, trace->starts[layer] + start);
        if (!pass_run(instance, &pass, verdict))
            return false;
    }
    return instance_release_layer(instance, layer, verdict);
}

static bool record_head(struct trace *trace, struct instance *instance, struct pass *pass,
                        struct gate_verdict *verdict)
{
    const size_t step = trace_head_rows(instance->network);
    pass->hidden = trace_row(trace, trace->starts[trace->layers]);
    if (!trace->logits)
        return pass_run(instance, pass, verdict);
    pass->job.head_tokens = trace->tokens;
    pass->logits_stride = trace->vocabulary;
    pass->head = instance->network->head;
    for (size_t first = 0; first < trace->vocabulary; first += step) {
        pass->head.first_row = first;
        pass->head.n = qb_min(step, trace->vocabulary - first);
        pass->logits = trace->logits + first;
        pass->job.seed++;
        if (!pass_run(instance, pass, verdict))
            return false;
    }
    return true;
}

/* A Qwen3 reranker's logits are those of "yes" and "no". */
static void score(struct trace *trace, const struct tokens *tokens)
{
    trace->scores = allocate(tokens->sequences, sizeof(float));
    for (size_t i = 0; i < tokens->sequences; i++) {
        const float *logits = trace->logits + (tokens->starts[i + 1] - 1) * trace->vocabulary;
        trace->scores[i] = logits[0] - (trace->vocabulary > 1 ? logits[1] : 0);
    }
}

/* A sum does for a mean, since only the direction counts. */
static void pool(struct trace *trace, const struct tokens *tokens, double pooling)
{
    trace->embeddings = allocate(tokens->sequences, trace->width * sizeof(float));
    for (size_t i = 0; i < tokens->sequences; i++) {
        const size_t first =
            pooling == POOLING_LAST ? tokens->starts[i + 1] - 1 : tokens->starts[i];
        const size_t end = pooling == POOLING_CLS ? first + 1 : tokens->starts[i + 1];
        for (size_t t = first; t < end; t++)
            for (size_t j = 0; j < trace->width; j++)
                trace->embeddings[i * trace->width + j] +=
                    trace_row(trace, trace->starts[trace->layers] + t)[j];
    }
}

/* As in llama-perplexity, the first half is only context. */
static void mark_next_tokens(struct trace *trace, const struct tokens *tokens)
{
    trace->next = allocate(tokens->count, sizeof *trace->next);
    for (size_t t = 0; t < tokens->count; t++)
        trace->next[t] = t >= tokens->count / 2 && t + 1 < tokens->count
                             ? (int32_t)tokens->ids[t + 1]
                             : TRACE_NO_TOKEN;
}

static void conclude(struct trace *trace, const struct network *network, const struct text *text)
{
    trace->unrated_rows = text->tokens.starts[text->unrated_sequences];
    if (network->kind == KIND_RERANKER)
        score(trace, &text->tokens);
    else if (network->kind == KIND_ENCODER)
        pool(trace, &text->tokens, setting_number(&network->file, "pooling_type", POOLING_MEAN));
    else if (text->has_perplexity)
        mark_next_tokens(trace, &text->tokens);
}

bool trace_record(struct trace *trace, struct instance *instance, const struct text *text,
                  size_t layers, struct gate_verdict *verdict)
{
    const size_t count = text->tokens.count;
    begin_trace(trace, instance->network, layers, count);
    g_autofree float *embedded = allocate(count, instance->network->shape.hidden * sizeof(float));
    instance_embed(instance, text->tokens.ids, count, embedded);
    struct pass pass = {.job = {.threads = instance->own_threads,
                                .samples = JOB_MAX_SAMPLES,
                                .passes = 1,
                                .seed = instance->seed,
                                .tokens = count,
                                .capacity = count,
                                .input_rows = count},
                        .input = embedded};
    bool passed = true;
    for (size_t layer = 0; passed && layer < trace->layers; layer++) {
        passed = record_layer(trace, instance, pass, layer, &text->tokens, verdict);
        pass.input = trace_row(trace, trace->starts[layer]);
    }
    passed = passed && record_head(trace, instance, &pass, verdict);
    if (passed)
        conclude(trace, instance->network, text);
    worker_close(instance->worker);
    return passed;
}

static bool all_finite(const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}

bool trace_is_finite(const struct trace *trace)
{
    return all_finite(trace->rows, trace->starts[trace->layers + 1] * trace->width) &&
           all_finite(trace->logits, trace->tokens * trace->vocabulary);
}
