/* The text through a whole file in a runtime, with every product watched. */
#include <string.h>

#include "bench/anatomy/settings.h"
#include "bench/model/model_run.h"
#include "kernels/memory.h"

static enum runtime_task task_for(const struct network *network)
{
    if (network->kind != KIND_ENCODER)
        return network->kind == KIND_RERANKER ? RUNTIME_RANK : RUNTIME_PREDICT;
    return setting_number(&network->file, "pooling_type", POOLING_NONE) >= POOLING_MEAN
               ? RUNTIME_EMBED
               : RUNTIME_EMBED_MEAN;
}

struct runtime_job model_runtime_job(const struct model_run *run, const char *path, size_t context,
                                     size_t threads)
{
    enum { CONTEXT_STEP = 256 }; /* llama.cpp rounds up to it anyway */
    struct runtime_job job = {.action = RUNTIME_RUN,
                              .threads = threads,
                              .setup = {task_for(run->reference),
                                        qb_round_up(context, CONTEXT_STEP), 1,
                                        run->plain_attention}};
    snprintf(job.path, sizeof job.path, "%s", path);
    return job;
}

/* A decoder's window has as many outputs as tokens in its second half that have a successor. */
static size_t outputs_of(const struct model_run *run)
{
    const size_t length = tokens_length(&run->text, 0);
    return run->reference->kind == KIND_DECODER ? qb_max((length - 1) / 2, 1) : 1;
}

static bool begin_trace(const struct model_run *run, struct trace *trace,
                        struct gate_verdict *verdict)
{
    const struct network *network = run->reference;
    const size_t rows = run->text.sequences * outputs_of(run);
    const size_t vocabulary = network->kind == KIND_DECODER ? run->vocabulary.size : 0;
    const double width = setting_number(&network->file, "embedding_length", 0);
    *trace = (struct trace){.unrated_rows = run->unrated_sequences};
    if (!(width >= 1 && width <= MATRIX_MAX_EXTENT))
        return gate_skip(verdict, "the file gives no embedding_length");
    trace->width = (size_t)width;
    if (2 * rows * (trace->width + vocabulary) * sizeof(float) > run->options.max_memory)
        return gate_skip(verdict,
                         "the results of %zu tokens exceed --max-memory: give fewer "
                         "--quality-tokens",
                         run->text.count);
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

static bool record_sequence(const struct model_run *run, struct worker *worker,
                            struct runtime_job *job, size_t sequence, struct trace *trace,
                            struct gate_verdict *verdict)
{
    const uint32_t *ids = run->text.ids + run->text.starts[sequence];
    const size_t outputs = outputs_of(run), first = sequence * outputs;
    const size_t length = tokens_length(&run->text, sequence);
    const size_t fed = trace->next && length > 1 ? length - 1 : length;
    for (size_t i = 0; trace->next && i < outputs; i++)
        trace->next[first + i] = fed < length ? (int32_t)ids[length - outputs + i] : TRACE_NO_TOKEN;
    job->pass = (struct runtime_pass){fed, outputs, .is_watched = true,
                                      .seed = run->session.seed + sequence};
    job->bytes[RUNTIME_INPUT] = fed * sizeof *ids;
    const size_t row_bytes = outputs * trace->width * sizeof(float);
    if (!trace->logits && !trace->scores) { /* an embedder's output is its final state */
        job->bytes[RUNTIME_OUTPUT] = row_bytes;
        return runtime_ask(worker, job, ids, trace_row(trace, first), NULL, verdict);
    }
    const size_t width = trace->logits ? trace->vocabulary : 1;
    job->bytes[RUNTIME_OUTPUT] = outputs * width * sizeof(float);
    job->bytes[RUNTIME_HIDDEN] = row_bytes;
    return runtime_ask(worker, job, ids,
                       (trace->logits ? trace->logits : trace->scores) + first * width,
                       trace_row(trace, first), verdict);
}

bool model_trace_in_runtime(const struct model_run *run, struct worker *worker, const char *path,
                            struct trace *trace, struct gate_verdict *verdict)
{
    size_t longest = 0;
    for (size_t i = 0; i < run->text.sequences; i++)
        longest = qb_max(longest, tokens_length(&run->text, i));
    struct runtime_job job =
        model_runtime_job(run, path, longest, run->session.topology.usable_cores);
    bool passed = begin_trace(run, trace, verdict);
    for (size_t i = 0; passed && i < run->text.sequences; i++)
        passed = record_sequence(run, worker, &job, i, trace, verdict);
    worker_close(worker);
    if (passed && run->reference->kind == KIND_ENCODER) {
        const size_t bytes = run->text.sequences * trace->width * sizeof(float);
        trace->embeddings = memcpy(allocate(bytes, 1), trace->rows, bytes);
    }
    return passed;
}
