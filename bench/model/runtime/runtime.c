#include "bench/model/runtime/runtime.h"

#include <string.h>

#include "bench/base/outputs.h"
#include "bench/model/options.h"
#include "bench/model/runtime/commands.h"
#include "bench/model/runtime/files.h"
#include "bench/model/runtime/imatrix.h"
#include "bench/model/runtime/record.h"
#include "bench/model/runtime/timing.h"
#include "profiles/roofline.h"

enum { WORKING_BYTES = 128 << 20 }; /* that a runtime needs beside its weights, roughly */

/* An entrant's own state. */
struct own {
    struct launch launch;
    struct qb_output converted; /* unless it runs the user's file, or another entrant's */
};

static struct launch *launch_of(const struct entrant *entrant)
{
    return &((struct own *)entrant->own)->launch;
}

/* It gets the formats that people deploy. On whole files, one thread is most of a run's time and
 * seldom its answer, so that is only for int8 against f16, and for the user's own files. */
static struct offer offer(const struct entrant *entrant)
{
    const struct config *config = entrant->config;
    const bool is_the_file = !config->type_count || config_is_format_of(config, entrant->network);
    const bool is_compared =
        is_the_file || config == &configs[CONFIG_F16] || config == &configs[CONFIG_INT8];
    return (struct offer){.is_possible = config->format || !config->type_count,
                          .is_usual = config->scope != NOT_IN_A_RUNTIMES_ALL,
                          .is_the_file = is_the_file,
                          .sweeps_threads = is_compared && !*entrant->worker.plugin->inner};
}

/* ---- Files ---- */

static bool is_in_the_race(const struct entrant *entrant)
{
    return !gate_has_failed(&entrant->verdict) && !lb_interrupted();
}

/* The first entrant that needs the same converted file, and so makes it. */
static const struct entrant *maker_of(const GPtrArray *entrants, const struct entrant *entrant)
{
    FOR_EACH_IN(const struct entrant *, other, entrants)
        if (!other->offer.is_the_file &&
            strcmp(other->config->format, entrant->config->format) == 0)
            return other;
    return entrant;
}

static void admit(const struct conditions *conditions, const GPtrArray *entrants,
                  struct entrant *entrant, const char *imatrix)
{
    const size_t room = conditions->options->max_memory;
    struct own *own = entrant->own = allocate(1, sizeof *own);
    own->launch = (struct launch){conditions, &entrant->worker,
                                  .path = entrant->network->file.shards[0].path};
    if (!entrant->offer.is_the_file && config_takes_imatrix(entrant->config))
        entrant->imatrix = imatrix;
    entrant->held_bytes = WORKING_BYTES + entrant->weight_bytes;
    const size_t needed =
        qb_max(entrant->held_bytes,
               entrant->offer.is_the_file ? 0 : WORKING_BYTES + converting_bytes(entrant));
    if (network_is_synthetic(entrant->network))
        entrant->held_bytes += qb_uncached_bytes(conditions->topology, SIZE_MAX);
    if (gate_has_failed(&conditions->texts->verdict))
        entrant->verdict = conditions->texts->verdict;
    else if (needed > room)
        (void)gate_skip(&entrant->verdict, "it takes about %zu MiB, and --max-memory is %zu MiB",
                        needed >> 20, room >> 20);
    else if (!entrant->offer.is_the_file && maker_of(entrants, entrant) == entrant)
        converted_open(&own->converted, entrant, conditions->options->keep);
}

static void open_runtimes(const struct conditions *conditions, const GPtrArray *entrants)
{
    const char *imatrix = imatrix_open(conditions);
    if (conditions->options->keep && !conditions->plain_runtime)
        die("--keep needs the backend llama.cpp, which `make peers` builds");
    if (conditions->options->keep)
        output_make_folder(conditions->options->keep);
    FOR_EACH_IN(struct entrant *, entrant, entrants)
        admit(conditions, entrants, entrant, imatrix);
}

static void close_runtime(struct entrant *entrant)
{
    qb_output_discard(&((struct own *)entrant->own)->converted);
    free(entrant->own);
}

static void make_file(const struct conditions *conditions, struct entrant *entrant,
                      const struct entrant *maker)
{
    struct own *own = entrant->own;
    if (maker != entrant) {
        own->launch.path = launch_of(maker)->path;
        entrant->weight_bytes = maker->weight_bytes;
        entrant->verdict = maker->verdict;
        return;
    }
    lb_set_activity(conditions->suite, "making the file of %s", entrant->name);
    const char *path = converted_make(&own->converted, entrant, conditions->options->keep != NULL,
                                      conditions->topology->usable_cores);
    own->launch.path = path ? path : "";
}

/* ---- Quality ---- */

static void rate_entrant(const struct conditions *conditions, struct entrant *entrant,
                         const struct trace *reference)
{
    const bool is_the_reference = entrant->offer.is_the_file &&
                                  entrant->worker.plugin == conditions->plain_runtime &&
                                  entrant->network == conditions->reference;
    struct trace trace = {0};
    lb_set_activity(conditions->suite, "measuring the quality of %s in %s", entrant->name,
                    entrant->worker.plugin->identity.name);
    if (is_the_reference || trace_in_runtime(&trace, launch_of(entrant), &entrant->verdict))
        entrant->quality = quality_of(is_the_reference ? reference : &trace, reference,
                                      &conditions->texts->full.ranking);
    trace_free(&trace);
}

/* The reference is the most precise file as the runtime runs it, as in llama-perplexity. */
static void rate(const struct conditions *conditions, const GPtrArray *entrants)
{
    const struct entrant *smallest = NULL; /* in the plain runtime */
    bool any = false;
    struct launch launch = {conditions, &(struct worker){.plugin = conditions->plain_runtime},
                            .path = conditions->reference->file.shards[0].path};
    struct gate_verdict verdict = {0};
    if (!imatrix_make(&launch, &verdict) && !lb_interrupted())
        die("--save-imatrix: %s", verdict.reason.message);
    FOR_EACH_IN(struct entrant *, entrant, entrants) {
        if (is_in_the_race(entrant) && !entrant->offer.is_the_file)
            make_file(conditions, entrant, maker_of(entrants, entrant));
        any |= is_in_the_race(entrant);
        if (is_in_the_race(entrant) && !*entrant->worker.plugin->inner &&
            (!smallest || entrant->weight_bytes < smallest->weight_bytes))
            smallest = entrant;
    }
    if (!any)
        return;
    lb_set_activity(conditions->suite, "trying it with and without flash attention");
    launch.setup.plain_attention =
        smallest && launch_prefers_plain_attention(*launch_of(smallest), smallest->heats);

    struct trace reference;
    lb_set_activity(conditions->suite, "running %s", conditions->reference->name);
    if (!trace_in_runtime(&reference, &launch, &verdict))
        qb_error_set(&verdict.reason, "the reference: %s", verdict.reason.message);
    FOR_EACH_IN(struct entrant *, entrant, entrants) {
        /* A backend inside the runtime can take only flash attention. */
        launch_of(entrant)->setup.plain_attention =
            launch.setup.plain_attention && !*entrant->worker.plugin->inner;
        if (is_in_the_race(entrant) && gate_has_failed(&verdict))
            entrant->verdict = verdict;
        if (is_in_the_race(entrant))
            rate_entrant(conditions, entrant, &reference);
    }
    trace_free(&reference);
}

/* ---- Rows ---- */

static void describe(const struct conditions *conditions, struct heat *heat)
{
    const struct text *text = &conditions->texts->full;
    const struct runtime_setup setup = launch_setup(launch_of(heat->entrant), heat);
    struct result *result = heat->result;
    const struct plugin *runtime = heat->entrant->worker.plugin;
    result->in_runtime = truth_of(true);
    result->inner_backend = *runtime->inner ? runtime->inner_name : "";
    if (gate_has_failed(&heat->entrant->verdict))
        return;
    result->quality_tokens = (double)text->tokens.count;
    result->cut_texts = text->cut_sequences ? (double)text->cut_sequences : NAN;
    result->context_size = (double)setup.context;
    result->flash_attention = truth_of(!setup.plain_attention);
    commands_describe(heat, &setup, conditions->options->keep);
}

static bool take_turn(struct heat *heat, struct turn *turn)
{
    return launch_turn(launch_of(heat->entrant), heat, turn);
}

const struct engine runtime_engine = {offer,     open_runtimes, rate,           describe,
                                      take_turn, close_runtime, .activities = 2};
