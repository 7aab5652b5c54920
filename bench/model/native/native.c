#include "bench/model/native/native.h"

#include "bench/base/outputs.h"
#include "bench/model/native/record.h"
#include "bench/model/native/timing.h"
#include "bench/model/note.h"
#include "bench/model/options.h"
#include "bench/worker/forward/forward.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "kernels/tier.h"

static bool is_replay(const struct conditions *conditions)
{
    return shape_is_replay(&conditions->reference->shape);
}

/* The layers that quality is measured over. */
static size_t depth_of(const struct conditions *conditions)
{
    const size_t wanted = conditions->options->layers, layers = conditions->reference->layer_count;
    return wanted ? qb_min(wanted, layers) : layers;
}

/* Without bf16 instructions, rounding the activations loses accuracy and gains nothing. */
static struct offer offer(const struct entrant *entrant)
{
    const struct config *config = entrant->config;
    const bool is_possible = config->scope != ONLY_IN_A_RUNTIME;
    const bool pays = config != &configs[CONFIG_BF16_BF16] || qb_tier_best(qb_cpu_features())->bf16;
    return (struct offer){is_possible, .is_usual = is_possible && pays,
                          .is_the_file = !config->type_count, .sweeps_threads = true};
}

/* ---- Opening ---- */

static void admit(const struct conditions *conditions, struct entrant *entrant, size_t rating_bytes)
{
    const struct tokens *tokens = &conditions->texts->brief.tokens;
    struct residence *own = entrant->own = allocate(1, sizeof *own);
    own->instance = instance_open(conditions, entrant);
    own->plan = plan_make(entrant, conditions, depth_of(conditions));
    const size_t needed = qb_max(entrant->held_bytes, rating_bytes);
    if (needed > conditions->options->max_memory) {
        (void)gate_skip(&entrant->verdict,
                        "a layer at a time, it takes %zu MiB, and --max-memory is %zu MiB",
                        (needed >> 20) + 1, (size_t)conditions->options->max_memory >> 20);
        return;
    }
    own->input_rows = tokens->count;
    own->input = allocate(tokens->count, entrant->network->shape.hidden * sizeof(float));
    instance_embed(&own->instance, tokens->ids, tokens->count, own->input);
}

static void write_notes(const struct conditions *conditions, const GPtrArray *entrants)
{
    struct lb_suite *suite = conditions->suite;
    const struct network *reference = conditions->reference;
    const size_t caches = conditions->topology->cache_bytes;
    bool is_cached = false, is_too_warm = false;
    FOR_EACH_IN(const struct entrant *, entrant, entrants) {
        is_too_warm |= ((const struct residence *)entrant->own)->plan.is_too_warm;
        FOR_EACH_IN(const struct heat *, heat, entrant->heats)
            is_cached |= heat->generates && entrant->weight_bytes < caches;
    }
    if (is_replay(conditions))
        model_note(suite, interned("The native rows are matrix time only, as %s.",
                                   reference->why_replay.message));
    else if (depth_of(conditions) < reference->layer_count)
        model_note(suite, interned("Native quality is that of the first %zu of %zu layers.",
                                   depth_of(conditions), reference->layer_count));
    if (is_too_warm)
        model_note(suite, "Some timed layers fit in the caches, as --max-memory allows no more, so "
                          "generation may seem faster than it is.");
    else if (is_cached && !network_is_synthetic(reference))
        model_note(suite, interned("In some formats the whole model is smaller than the caches "
                                   "(%zu MiB), and may generate faster than memory allows.",
                                   caches >> 20));
}

static void open_native(const struct conditions *conditions, const GPtrArray *entrants)
{
    const struct model_options *options = conditions->options;
    const struct network *reference = conditions->reference;
    const size_t rating_bytes = is_replay(conditions)
                                    ? 0
                                    : plan_rating_bytes(reference, depth_of(conditions),
                                                        conditions->texts->brief.tokens.count);

    const bool saves = options->save_tokens || options->save_logits;
    const char *saver = options->save_tokens ? "--save-tokens" : "--save-logits";
    if (saves && is_replay(conditions))
        die("%s needs a forward pass, but %s", saver, reference->why_replay.message);
    if (saves && rating_bytes > options->max_memory)
        die("%s needs %zu MiB, which is more than --max-memory", saver, (rating_bytes >> 20) + 1);
    output_claim("--save-tokens", options->save_tokens, OUTPUT_TOKENS);
    output_claim("--save-logits", options->save_logits, OUTPUT_LOGITS);

    FOR_EACH_IN(struct entrant *, entrant, entrants)
        admit(conditions, entrant, rating_bytes);
    if (entrants->len)
        write_notes(conditions, entrants);
}

static void close_native(struct entrant *entrant)
{
    struct residence *own = entrant->own;
    instance_close(&own->instance);
    free(own->plan.layers);
    free(own->input);
    free(own);
}

/* ---- Quality ---- */

static void save_tokens(const char *path, const struct tokens *tokens)
{
    struct qb_output output;
    output_open(&output, path, OUTPUT_TOKENS);
    for (size_t i = 0; i < tokens->count; i++)
        fprintf(output.stream, "%u\n", tokens->ids[i]);
    output_commit(&output, OUTPUT_TOKENS);
}

/* NumPy's format 1.0: a magic, the length of the rest of a 128-byte header, and the array. An
 * encoder has its final hidden state instead. */
static void save_logits(const char *path, const struct trace *trace)
{
    struct qb_output output;
    const float *values =
        trace->logits ? trace->logits : trace_row(trace, trace->starts[trace->layers]);
    const size_t width = trace->logits ? trace->vocabulary : trace->width;
    char header[118];
    snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %zu)}",
             trace->tokens, width);
    output_open(&output, path, OUTPUT_LOGITS);
    fprintf(output.stream, "\x93NUMPY\x01%c%c%c%-117s\n", 0, (int)sizeof header, 0, header);
    fwrite(values, sizeof(float), trace->tokens * width, output.stream);
    output_commit(&output, OUTPUT_LOGITS);
}

static void record_reference(const struct conditions *conditions, struct trace *trace)
{
    const struct text *text = &conditions->texts->brief;
    lb_set_activity(conditions->suite, "running the f32 reference");
    g_autoptr(GPtrArray) plugins = plugins_find(&backend_kind, (const char *[]){"native"}, 1,
                                                conditions->options->timeout, conditions->suite);
    struct entrant f32 = {conditions->reference, &configs[CONFIG_F32],
                          .worker.plugin = plugins->pdata[0]};
    struct instance instance = instance_open(conditions, &f32);
    const bool recorded = trace_record(trace, &instance, text, depth_of(conditions), &f32.verdict);
    instance_close(&instance);
    if (lb_interrupted())
        return;
    if (!recorded)
        die("the f32 reference failed: %s", f32.verdict.reason.message);
    if (!trace_is_finite(trace))
        die("%s gives NaN or infinity even in f32: the file is damaged", f32.network->path);
    if (conditions->options->save_tokens)
        save_tokens(conditions->options->save_tokens, &text->tokens);
    if (conditions->options->save_logits)
        save_logits(conditions->options->save_logits, trace);
}

static void rate_entrant(const struct conditions *conditions, struct entrant *entrant,
                         const struct trace *reference)
{
    const struct text *text = &conditions->texts->brief;
    struct residence *own = entrant->own;
    struct gate_verdict verdict = {0};
    struct trace trace;
    lb_set_activity(conditions->suite, "measuring the quality of %s", entrant->name);
    if (trace_record(&trace, &own->instance, text, depth_of(conditions), &verdict) &&
        (trace_is_finite(&trace) ||
         gate_reject(&verdict, "it gives NaN or infinity where f32 does not")))
        entrant->quality = quality_of(&trace, reference, &text->ranking);
    trace_free(&trace);
    /* A few wrong samples say little of their cause, so its rows get the gate's diagnosis. */
    if (verdict.outcome == GATE_REJECTED && verdict.error_over_bound > 1)
        residence_check(entrant);
    worker_close(&entrant->worker);
    entrant->verdict = verdict;
}

static void rate(const struct conditions *conditions, const GPtrArray *entrants)
{
    struct trace reference = {0};
    if (conditions->options->save_tokens || conditions->options->save_logits)
        record_reference(conditions, &reference);
    FOR_EACH_IN(struct entrant *, entrant, entrants) {
        if (is_replay(conditions) || gate_has_failed(&entrant->verdict))
            continue;
        if (!reference.rows)
            record_reference(conditions, &reference);
        if (!lb_interrupted())
            rate_entrant(conditions, entrant, &reference);
    }
    trace_free(&reference);
}

/* ---- Rows ---- */

static void describe(const struct conditions *conditions, struct heat *heat)
{
    const struct entrant *entrant = heat->entrant;
    const struct network *network = entrant->network;
    const struct plan *plan = &((const struct residence *)entrant->own)->plan;
    const size_t layers = network->layer_count, timed = plan_timed_layers(plan, heat->tokens);
    const size_t cache =
        layers * forward_cache_bytes(&network->shape, heat->position + heat->tokens);
    struct result *result = heat->result;
    heat->needed_bytes = entrant->weight_bytes + cache;
    result->in_runtime = truth_of(false);
    result->fallback = config_fallbacks(entrant->config, network);
    result->kv_cache_bytes = (double)cache;
    result->timed_layers = (double)timed;
    result->weight_copies = (double)plan->copies;
    result->scaled = truth_of(timed < layers);
    result->matrix_time_only = truth_of(is_replay(conditions));
    if (is_replay(conditions)) {
        lb_add_label(heat->row->self, "matrix time only");
        if (network != conditions->reference || !config_is_lossless(entrant->config, network))
            result->unrated = UNRATED_REPLAYED;
    } else {
        result->quality_layers = (double)depth_of(conditions);
        result->quality_tokens = (double)conditions->texts->brief.tokens.count;
        if (depth_of(conditions) < layers)
            result->unrated = UNRATED_PARTIAL;
    }
    if (timed < layers)
        lb_add_label(heat->row->self, "scaled from %zu of %zu layers", timed, layers);
}

const struct engine native_engine = {offer,          open_native,  rate,           describe,
                                     residence_turn, close_native, .activities = 1};
