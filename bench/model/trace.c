#include "bench/model/trace.h"

#include <math.h>
#include <stdlib.h>

#include "bench/anatomy/settings.h"
#include "bench/base/fail.h"
#include "bench/model/pass.h"
#include "kernels/memory.h"

size_t trace_head_rows(const struct network *network)
{
    const size_t like_a_layer =
        network->elements / network->layer_count / qb_max(network->head.k, 1);
    return qb_min(network->head.n, qb_round_up(like_a_layer / 2 + 1, 64));
}

size_t trace_bytes(const struct network *network, size_t layers, size_t tokens)
{
    if (shape_is_replay(&network->shape))
        return network->matrix_count * JOB_MAX_SAMPLES * sizeof(float);
    return tokens * ((layers + 1) * network->shape.hidden + network->head.n) * sizeof(float);
}

static void begin_trace(struct trace *trace, const struct network *network, size_t layers,
                        size_t tokens)
{
    const bool replay = shape_is_replay(&network->shape);
    *trace = (struct trace){.layers = layers,
                            .width = replay ? JOB_MAX_SAMPLES : network->shape.hidden,
                            .starts = allocate(layers + 2, sizeof(size_t)),
                            .is_replay = replay};
    for (size_t i = 0; i < layers; i++)
        trace->starts[i + 1] = trace->starts[i] + (replay ? network->layers[i].count : tokens);
    trace->starts[layers + 1] = trace->starts[layers] + (replay ? 0 : tokens);
    trace->rows = allocate(trace->starts[layers + 1], trace->width * sizeof(float));
    if (replay)
        return;
    trace->tokens = tokens;
    trace->vocabulary = network->head.n;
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
        *(trace->is_replay ? &pass.sampled : &pass.hidden) =
            trace_row(trace, trace->starts[layer] + start);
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
        return trace->is_replay || pass_run(instance, pass, verdict);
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

static void conclude(struct trace *trace, const struct network *network,
                     const struct trace_request *request)
{
    trace->unrated_rows = request->tokens->starts[request->unrated_sequences];
    if (network->kind == KIND_RERANKER)
        score(trace, request->tokens);
    else if (network->kind == KIND_ENCODER)
        pool(trace, request->tokens, setting_number(&network->file, "pooling_type", POOLING_MEAN));
    else if (request->is_text)
        mark_next_tokens(trace, request->tokens);
}

bool trace_record(struct trace *trace, struct instance *instance,
                  const struct trace_request *request, struct gate_verdict *verdict)
{
    const size_t count = request->tokens->count;
    begin_trace(trace, instance->network, request->layers, count);
    float *embedded = allocate(count, instance->network->shape.hidden * sizeof(float));
    instance_embed(instance, request->tokens->ids, count, embedded);
    struct pass pass = {.job = {.threads = request->threads,
                                .samples = JOB_MAX_SAMPLES,
                                .passes = 1,
                                .seed = request->seed,
                                .tokens = count,
                                .capacity = count,
                                .input_rows = count},
                        .input = embedded};
    bool passed = true;
    for (size_t layer = 0; passed && layer < trace->layers; layer++) {
        passed = record_layer(trace, instance, pass, layer, request->tokens, verdict);
        pass.input = trace_row(trace, trace->starts[layer]);
    }
    passed = passed && record_head(trace, instance, &pass, verdict);
    if (passed && !trace->is_replay)
        conclude(trace, instance->network, request);
    instance_rest(instance);
    free(embedded);
    return passed;
}

void trace_free(struct trace *trace)
{
    free(trace->starts);
    free(trace->rows);
    free(trace->logits);
    free(trace->next);
    free(trace->embeddings);
    free(trace->scores);
    *trace = (struct trace){0};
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
