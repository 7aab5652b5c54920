/* What comes before the first timing: the tokens, the reference, each entrant's quality, and the
 * gate. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/outputs.h"
#include "bench/model/model_run.h"

/* The reference writes the text, so that it stays the same whichever files compete. */
static void sample_tokens(struct model_run *run)
{
    const struct network *writer = run->reference;
    const struct config *config = model_sampling_config(run, writer);
    lb_set_context(run->session.suite, "token_source", config ? "sampled" : "random");
    if (!config) {
        tell("warning: the tokens are random, as the model does not fit in --max-memory to "
             "write any; real text in a --token-file gives truer figures");
        return;
    }
    lb_set_activity(run->session.suite, "sampling %zu tokens from %s", run->tokens.count,
                    writer->name);
    struct instance instance = model_instance(run, writer, config, run->native.items[0]);
    struct gate_verdict verdict = {0};
    const size_t cores = run->session.topology.usable_cores;
    instance_open(&instance);
    if (!tokens_sample(&run->tokens, &instance, run->depth, cores, run->session.seed, &verdict) &&
        !lb_interrupted())
        die("cannot sample tokens from %s: %s", writer->path, verdict.reason.message);
    instance_close(&instance);
}

static void write_tokens(FILE *stream, const struct model_run *run, const struct trace *reference)
{
    (void)reference;
    for (size_t i = 0; i < run->tokens.count; i++)
        fprintf(stream, "%u\n", run->tokens.ids[i]);
}

/* NumPy's format 1.0: a magic, the length of the rest of a 128-byte header, and the array. An
 * encoder has its final hidden state instead. */
static void write_logits(FILE *stream, const struct model_run *run, const struct trace *reference)
{
    const float *values = reference->logits
                              ? reference->logits
                              : trace_row(reference, reference->starts[reference->layers]);
    const size_t width = reference->logits ? reference->vocabulary : reference->width;
    char header[118];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu)}",
             run->tokens.count, width);
    fprintf(stream, "\x93NUMPY\x01%c%c%c%-117s\n", 0, (int)sizeof header, 0, header);
    fwrite(values, sizeof(float), run->tokens.count * width, stream);
}

static void save(const char *path, enum output_kind kind, const struct model_run *run,
                 const struct trace *reference)
{
    struct qb_output output;
    if (!path)
        return;
    output_open(&output, path, kind);
    (kind == OUTPUT_TOKENS ? write_tokens : write_logits)(output.stream, run, reference);
    output_commit(&output, kind);
}

static bool record(const struct model_run *run, struct instance *instance, struct trace *trace,
                   struct gate_verdict *verdict)
{
    const struct trace_request request = {
        &run->tokens,      run->depth,        run->session.topology.usable_cores,
        run->session.seed, run->has_own_text, run->unrated_sequences};
    return trace_record(trace, instance, &request, verdict);
}

static void record_reference(const struct model_run *run, struct trace *reference)
{
    lb_set_activity(run->session.suite, "running the f32 reference");
    struct instance instance =
        model_instance(run, run->reference, &configs[CONFIG_F32], run->native.items[0]);
    struct gate_verdict verdict = {0};
    instance_open(&instance);
    const bool recorded = record(run, &instance, reference, &verdict);
    instance_close(&instance);
    if (lb_interrupted())
        return;
    if (!recorded)
        die("the f32 reference failed: %s", verdict.reason.message);
    if (!trace_is_finite(reference))
        die("%s gives NaN or infinity even in f32: the file is damaged", run->reference->path);
    save(run->options.save_tokens, OUTPUT_TOKENS, run, reference);
    save(run->options.save_logits, OUTPUT_LOGITS, run, reference);
}

static void measure_quality(const struct model_run *run, struct entrant *entrant,
                            const struct trace *reference)
{
    lb_set_activity(run->session.suite, "measuring the quality of %s", entrant->name);
    struct trace trace;
    if (record(run, &entrant->instance, &trace, &entrant->verdict)) {
        entrant->quality = quality_of(&trace, reference,
                                      run->has_own_text ? &run->ranking : &(struct ranking_set){0});
        if (!trace_is_finite(&trace))
            (void)gate_reject(&entrant->verdict, "it gives NaN or infinity where f32 does not");
    }
    trace_free(&trace);
    entrant->embedded = allocate(run->tokens.count, run->reference->shape.hidden * sizeof(float));
    instance_embed(&entrant->instance, run->tokens.ids, run->tokens.count, entrant->embedded);
}

static bool is_in_the_race(const struct entrant *entrant, bool in_runtime)
{
    return entrant->selected && entrant_is_in_runtime(entrant) == in_runtime &&
           !gate_has_failed(&entrant->verdict) && !lb_interrupted();
}

static void prepare_native_pass(struct model_run *run)
{
    struct trace reference;
    record_reference(run, &reference);
    for (size_t i = 0; i < run->entrant_count; i++) {
        if (!is_in_the_race(&run->entrants[i], false))
            continue;
        measure_quality(run, &run->entrants[i], &reference);
        model_diagnose_entrant(run, &run->entrants[i]);
    }
    trace_free(&reference);

    for (size_t i = 0; i < run->entrant_count; i++) {
        if (!is_in_the_race(&run->entrants[i], false))
            continue;
        lb_set_activity(run->session.suite, "checking the kernels of %s", run->entrants[i].name);
        run->entrants[i].instance.copies = run->entrants[i].copies;
        model_check_entrant(run, &run->entrants[i]);
    }
}

static void measure_in_runtime(struct model_run *run, struct entrant *entrant,
                               const struct trace *reference)
{
    lb_set_activity(run->session.suite, "measuring the quality of %s", entrant->name);
    const bool is_the_reference = entrant->is_the_file &&
                                  entrant_backend(entrant) == run->runtime &&
                                  entrant->instance.network == run->reference;
    struct trace trace = {0};
    if (is_the_reference || model_trace_in_runtime(run, &entrant->instance.worker, entrant->path,
                                                   &trace, &entrant->verdict))
        entrant->quality =
            quality_of(is_the_reference ? reference : &trace, reference, &run->ranking);
    trace_free(&trace);
}

/* The reference is the most precise file as the runtime runs it, which is llama-perplexity's way.
 */
static void prepare_runtimes(struct model_run *run)
{
    struct entrant *const end = run->entrants + run->entrant_count, *smallest = NULL;
    struct gate_verdict *verdict = &run->runtime_verdict;
    for (struct entrant *entrant = run->entrants; entrant < end; entrant++) {
        if (is_in_the_race(entrant, true) && !gate_has_failed(verdict))
            model_make_file(run, entrant);
        if (is_in_the_race(entrant, true) &&
            (!smallest || entrant->weight_bytes < smallest->weight_bytes))
            smallest = entrant;
    }
    struct trace reference = {0};
    if (smallest && !gate_has_failed(verdict)) {
        model_share_tokens(run);
        model_choose_attention(run, smallest);
        lb_set_activity(run->session.suite, "running %s in %s", run->reference->name,
                        run->runtime->identity.name);
        if (!model_trace_in_runtime(run, &(struct worker){.plugin = run->runtime},
                                    run->reference->file.shards[0].path, &reference, verdict))
            qb_error_set(&verdict->reason, "the reference: %s", verdict->reason.message);
    }
    for (struct entrant *entrant = run->entrants; entrant < end; entrant++) {
        if (is_in_the_race(entrant, true) && gate_has_failed(verdict))
            gate_include(&entrant->verdict, verdict);
        if (is_in_the_race(entrant, true))
            measure_in_runtime(run, entrant, &reference);
    }
    trace_free(&reference);
}

void model_prepare(struct model_run *run)
{
    const bool has_native =
        model_selects(run, false) || run->options.save_tokens || run->options.save_logits;
    if (!run->has_own_text && (has_native || (model_selects(run, true) && !run->text.count)) &&
        !shape_is_replay(&run->reference->shape) && run->reference->kind == KIND_DECODER)
        sample_tokens(run);
    if (model_selects(run, true))
        prepare_runtimes(run);
    if (has_native)
        prepare_native_pass(run);
    run->prepared = true;
}
