#include "bench/model/runtime/record.h"

#include "bench/model/options.h"

size_t trace_outputs(const struct conditions *conditions)
{
    const size_t length = tokens_length(&conditions->texts->full.tokens, 0);
    return conditions->reference->kind == KIND_DECODER ? texts_rated_in(length) : 1;
}

static bool begin_trace(const struct conditions *conditions, struct trace *trace,
                        struct gate_verdict *verdict)
{
    const struct network *network = conditions->reference;
    const struct tokens *tokens = &conditions->texts->full.tokens;
    const size_t rows = tokens->sequences * trace_outputs(conditions);
    const size_t vocabulary = network->kind == KIND_DECODER ? conditions->texts->vocabulary : 0;
    const double width = setting_number(&network->file, "embedding_length", 0);
    *trace = (struct trace){.unrated_rows = conditions->texts->full.unrated_sequences};
    if (!(width >= 1 && width <= MATRIX_MAX_EXTENT))
        return gate_skip(verdict, "the file gives no embedding_length");
    trace->width = (size_t)width;
    if (2 * rows * (trace->width + vocabulary) * sizeof(float) > conditions->options->max_memory)
        return gate_skip(verdict,
                         "the results of %zu tokens exceed --max-memory: give fewer "
                         "--quality-tokens",
                         tokens->count);
    trace->starts = allocate(2, sizeof *trace->starts);
    trace->starts[1] = rows;
    trace->rows = allocate(rows, trace->width * sizeof(float));
    if (network->kind == KIND_RERANKER) {
        trace->scores = allocate(rows, sizeof(float));
    } else if (network->kind == KIND_DECODER) {
        trace->tokens = rows;
        trace->vocabulary = vocabulary;
        trace->logits = allocate(rows, vocabulary * sizeof(float));
        trace->next = allocate(rows, sizeof *trace->next);
    }
    return true;
}

static bool record_sequence(const struct launch *launch, struct runtime_job *job, size_t sequence,
                            struct trace *trace, struct gate_verdict *verdict)
{
    const struct conditions *conditions = launch->conditions;
    const struct tokens *tokens = &conditions->texts->full.tokens;
    const uint32_t *ids = tokens->ids + tokens->starts[sequence];
    const size_t outputs = trace_outputs(conditions), first = sequence * outputs;
    const size_t length = tokens_length(tokens, sequence);
    const size_t fed = trace->next && length > 1 ? length - 1 : length;
    for (size_t i = 0; trace->next && i < outputs; i++)
        trace->next[first + i] = fed < length ? (int32_t)ids[length - outputs + i] : TRACE_NO_TOKEN;
    job->pass = (struct runtime_pass){fed, outputs, .is_watched = true,
                                      .seed = conditions->seed + sequence};
    job->pass.prefix = sequence == 0 ? launch->rated_prefix : 0;
    job->bytes[RUNTIME_INPUT] = fed * sizeof *ids;
    const size_t row_bytes = outputs * trace->width * sizeof(float);
    if (!trace->logits && !trace->scores) { /* an embedder's output is its final state */
        job->bytes[RUNTIME_OUTPUT] = row_bytes;
        return runtime_ask(launch->worker, job, ids, trace_row(trace, first), NULL, verdict);
    }
    const size_t width = trace->logits ? trace->vocabulary : 1;
    job->bytes[RUNTIME_OUTPUT] = outputs * width * sizeof(float);
    job->bytes[RUNTIME_HIDDEN] = row_bytes;
    return runtime_ask(launch->worker, job, ids,
                       (trace->logits ? trace->logits : trace->scores) + first * width,
                       trace_row(trace, first), verdict);
}

bool trace_in_runtime(struct trace *trace, const struct launch *launch,
                      struct gate_verdict *verdict)
{
    const struct conditions *conditions = launch->conditions;
    const struct tokens *tokens = &conditions->texts->full.tokens;
    struct runtime_job job =
        launch_job(launch, 1, tokens_longest(tokens), conditions->topology->usable_cores);
    bool passed = begin_trace(conditions, trace, verdict);
    for (size_t i = 0; passed && i < tokens->sequences; i++)
        passed = record_sequence(launch, &job, i, trace, verdict);
    if (!launch->setup.context)
        worker_close(launch->worker);
    if (passed && conditions->reference->kind == KIND_ENCODER)
        trace->embeddings =
            g_memdup2(trace->rows, tokens->sequences * trace->width * sizeof(float));
    return passed;
}
