#include "bench/model/tune/proposal.h"

#include "bench/model/runtime/commands.h"
#include "bench/model/runtime/record.h"

enum {
    PROBED_TOKENS = 24, /* that are generated, in all slots */
    FEWEST_STEPS = 4,
};

const char *choices_name(const struct choices *choices)
{
    const struct entrant *file = &choices->ware->entrant;
    return interned("tune/llama.cpp%s/%s%s/cache:%s/ubatch:%zu/flash_attention:%s/threads:%zu/"
                    "batch_threads:%zu",
                    choices->is_accelerated ? "+native" : "", file->name,
                    file->imatrix ? "-imatrix" : "", commands_cache_name(choices->cache_type),
                    choices->ubatch, choices->plain_attention ? "off" : "on", choices->threads,
                    choices->batch_threads);
}

const char *proposal_flags(const struct proposal *proposal)
{
    return interned("%s -t %zu -tb %zu", commands_server_flags(&proposal->launch.setup),
                    proposal->choices.threads, proposal->choices.batch_threads);
}

static void describe(const struct proposal *proposal, const struct venue *venue)
{
    const struct choices *choices = &proposal->choices;
    const struct entrant *file = &choices->ware->entrant;
    struct result *facts = proposal->facts;
    facts->backend = intern(proposal->worker.plugin->identity.name);
    facts->config = file->name;
    facts->file = intern(basename(choices->ware->name));
    facts->is_the_file = truth_of(file->offer.is_the_file);
    facts->imatrix = truth_of(file->imatrix);
    facts->in_runtime = truth_of(true);
    facts->accelerated = truth_of(choices->is_accelerated);
    facts->flash_attention = truth_of(!choices->plain_attention);
    facts->cache_type = commands_cache_name(choices->cache_type);
    facts->ubatch = (double)choices->ubatch;
    facts->compute_threads = (double)choices->threads;
    facts->batch_threads = (double)choices->batch_threads;
    facts->tokens = (double)venue->workload.prompt;
    facts->answer_tokens = (double)venue->workload.answer;
    facts->slots = (double)venue->workload.slots;
    facts->workload_assumed = truth_of(venue->workload.is_assumed);
    facts->context_size = (double)proposal->launch.setup.context;
    facts->precision = venue->precision;
    facts->baseline = facts->finalist = facts->recommended = facts->served = truth_of(false);
    if (!file->offer.is_the_file)
        facts->convert_command = commands_convert(file, file->imatrix, choices->ware->name);
    facts->serve_command =
        commands_serve(proposal->worker.plugin, choices->ware->name, proposal_flags(proposal));
}

/* A micro-batch holds a part of one prompt, or several whole ones. */
struct probes proposal_probes(const struct choices *choices, const struct workload *workload)
{
    const size_t window = qb_min(workload->prompt, choices->ubatch);
    const size_t steps =
        qb_min(1 + qb_max(PROBED_TOKENS / workload->slots, FEWEST_STEPS), workload->answer);
    return (struct probes){{(workload->prompt - window) / 2, window,
                            qb_min(choices->ubatch / window, workload->slots),
                            .threads = choices->batch_threads},
                           {workload->prompt + (workload->answer - steps) / 2, steps,
                            workload->slots, choices->threads, .generates = true}};
}

struct proposal *proposal_new(struct venue *venue, struct choices choices)
{
    const struct conditions *conditions = venue->conditions;
    const struct workload *workload = &venue->workload;
    struct proposal *proposal = g_new(struct proposal, 1);
    *proposal = (struct proposal){
        choices,
        result_new(choices_name(&choices)),
        .laps = g_array_new(false, false, sizeof(struct lap)),
        .launch = {conditions, &proposal->worker,
                   .setup = {.context = workload->slots * workload->room,
                             .sequences = workload->slots,
                             .plain_attention = choices.plain_attention,
                             .cache_type = choices.cache_type,
                             .micro_batch = choices.ubatch}},
        .worker.plugin = choices.is_accelerated ? venue->accelerated : conditions->plain_runtime,
        .probes = proposal_probes(&choices, workload),
        .quality = quality_unknown,
        .estimated_bytes = NAN};
    proposal->launch.setup.task = launch_task(&proposal->launch);
    const size_t fed = tokens_length(&conditions->texts->full.tokens, 0) - 1;
    proposal->launch.rated_prefix = workload->answer ? fed - trace_outputs(conditions) : 0;
    describe(proposal, venue);
    return proposal;
}

void proposal_free(struct proposal *proposal)
{
    worker_close(&proposal->worker);
    result_free(proposal->facts);
    g_array_unref(proposal->laps);
    g_free(proposal);
}

struct pace proposal_last_pace(const struct proposal *proposal)
{
    return g_array_index(proposal->laps, struct lap, proposal->laps->len - 1).pace;
}

/* ---- Measuring ---- */

/* Of a new worker, before the rating has added its outputs to the peak. */
static void estimate_memory(struct proposal *proposal, const struct runtime_result *seen)
{
    const struct probe *deepest = &proposal->probes.generation;
    proposal->estimated_bytes =
        (double)commands_server_bytes(seen->peak_rss, seen->vocabulary.size);
    if (deepest->tokens)
        proposal->facts->kv_cache_bytes = (double)deepest->seen.prefix_bytes /
                                          (double)deepest->position * proposal->facts->context_size;
}

/* From the shallowest to the deepest, so that each prefix goes on from the last. */
bool proposal_prepare(struct proposal *proposal, struct venue *venue)
{
    struct ware *ware = proposal->choices.ware;
    struct launch *launch = &proposal->launch;
    struct gate_verdict *verdict = &proposal->verdict;
    struct probe waypoint = {launch->rated_prefix, 1, 1,
                             .threads = proposal->choices.batch_threads};
    struct probe *prompt = &proposal->probes.prompt, *generation = &proposal->probes.generation;
    const bool generates = generation->tokens;
    if (gate_has_failed(verdict) || !shelf_make(&venue->shelf, ware, verdict))
        return false;
    launch->path = ware->path;
    if (!probe_check(prompt, launch, verdict) ||
        (generates && isnan(proposal->quality.cosine) && !proposal->laps->len &&
         !probe_check(&waypoint, launch, verdict)) ||
        (generates && !probe_check(generation, launch, verdict)))
        return false;
    proposal->facts->weight_bytes = (double)ware->entrant.weight_bytes;
    proposal->facts->outcome = OUTCOME_PASSED;
    if (isnan(proposal->estimated_bytes))
        estimate_memory(proposal, generates ? &generation->seen : &prompt->seen);
    return true;
}

static void describe_quality(const struct proposal *proposal)
{
    const struct tokens *tokens = &proposal->launch.conditions->texts->full.tokens;
    quality_describe(&proposal->quality, proposal->facts);
    proposal->facts->quality_tokens = (double)tokens->count;
    proposal->facts->quality_depth = (double)tokens_longest(tokens);
}

void proposal_inherit(struct proposal *proposal, const struct proposal *other)
{
    const struct choices *a = &proposal->choices, *b = &other->choices;
    if (a->ware != b->ware || a->is_accelerated != b->is_accelerated ||
        a->plain_attention != b->plain_attention || a->cache_type != b->cache_type)
        return;
    proposal->quality = other->quality;
    describe_quality(proposal);
    if (a->ubatch != b->ubatch)
        return;
    proposal->launch.worker = other->launch.worker;
    proposal->estimated_bytes = other->estimated_bytes;
    proposal->facts->kv_cache_bytes = other->facts->kv_cache_bytes;
}

/* The most precise file in plain llama.cpp, as in llama-perplexity. */
static bool trace_reference(struct venue *venue, struct gate_verdict *verdict)
{
    const struct conditions *conditions = venue->conditions;
    const struct launch launch = {conditions, &(struct worker){.plugin = conditions->plain_runtime},
                                  .path = conditions->reference->file.shards[0].path};
    if (venue->reference.rows || trace_in_runtime(&venue->reference, &launch, verdict))
        return true;
    trace_free(&venue->reference);
    return qb_fail(&verdict->reason, "the reference: %s", verdict->reason.message);
}

bool is_reference_file(const struct ware *ware, const struct venue *venue)
{
    return ware->entrant.offer.is_the_file && ware->entrant.network == venue->conditions->reference;
}

/* Slots, threads and the micro-batch change only the order of sums. */
static bool is_the_reference(const struct choices *choices, const struct venue *venue)
{
    return is_reference_file(choices->ware, venue) && !choices->is_accelerated &&
           !choices->plain_attention && !choices->cache_type;
}

bool proposal_rate(struct proposal *proposal, struct venue *venue)
{
    if (!isnan(proposal->quality.cosine))
        return true;
    /* The passages of a ranking may be longer than the workload's, so they get a worker. */
    struct launch launch = proposal->launch;
    struct worker worker = {.plugin = proposal->worker.plugin};
    if (!venue->workload.answer) {
        launch.worker = &worker;
        launch.setup = (struct runtime_setup){.plain_attention = launch.setup.plain_attention};
    }
    struct trace trace = {0};
    const bool is_itself = is_the_reference(&proposal->choices, venue);
    const bool is_rated = trace_reference(venue, &proposal->verdict) &&
                          (is_itself || trace_in_runtime(&trace, &launch, &proposal->verdict));
    if (is_rated) {
        proposal->quality = quality_of(is_itself ? &venue->reference : &trace, &venue->reference,
                                       &venue->conditions->texts->full.ranking);
        describe_quality(proposal);
    }
    trace_free(&trace);
    return is_rated;
}

bool proposal_lap(struct proposal *proposal, struct venue *venue, struct lap *lap)
{
    return proposal_prepare(proposal, venue) &&
           probes_time(&proposal->probes, &proposal->launch, lap, &proposal->verdict);
}
