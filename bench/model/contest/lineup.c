#include "bench/model/contest/lineup.h"

#include "bench/model/native/native.h"
#include "bench/model/runtime/runtime.h"
#include "bench/results/judge.h"

const struct engine *const engines[ENGINE_COUNT] = {&runtime_engine, &native_engine};

size_t engine_of(const struct entrant *entrant)
{
    return entrant->worker.plugin->identity.is_runtime ? 0 : 1;
}

static void find_backends(struct lineup *lineup, const struct model_options *options,
                          struct lb_suite *suite)
{
    plugins_find(&lineup->backends, &model_backend_kind, options->backends.items,
                 options->backends.count, options->timeout, suite);
    bool has_inner = false;
    for (size_t i = 0; i < lineup->backends.count; i++) {
        const struct plugin *backend = lineup->backends.items[i];
        has_inner |= *backend->inner != 0;
        if (!lineup->plain_runtime && backend->identity.is_runtime && !*backend->inner)
            lineup->plain_runtime = backend;
    }
    if (!lineup->plain_runtime && has_inner) { /* or its quality would be held against its own */
        plugins_find(&lineup->borrowed, &model_backend_kind, (const char *[]){PLUGIN_LLAMA}, 1,
                     options->timeout, suite);
        lineup->plain_runtime = lineup->borrowed.items[0];
    }
}

static struct entrant candidate(const struct plugin *backend, size_t config,
                                const struct network *network)
{
    struct entrant entrant = {network, &configs[config], .worker.plugin = backend};
    entrant.offer = engines[engine_of(&entrant)]->offer(&entrant);
    return entrant;
}

/* The usual configuration that is the only file's own format, or else CONFIG_AS_STORED. */
static size_t config_of_file(const struct plugin *backend, const struct models *models)
{
    for (size_t i = CONFIG_AS_STORED + 1; models->count == 1 && i < CONFIG_COUNT; i++) {
        const struct offer offer = candidate(backend, i, models->reference).offer;
        if (offer.is_usual && offer.is_the_file)
            return i;
    }
    return CONFIG_AS_STORED;
}

/* No file runs under two names. A backend that joins inside another unasked takes little time:
 * it gets just one quantized file. */
static struct cli_values default_configs(const struct plugin *backend, const struct models *models,
                                         bool wants_all)
{
    const size_t own = config_of_file(backend, models);
    if (!wants_all && models->competing > 1)
        return (struct cli_values){1, {CONFIG_AS_STORED}};
    if (!wants_all && *backend->inner && !backend->asked_for)
        return (struct cli_values){1, {network_is_quantized(models->networks) ? own : CONFIG_INT8}};
    struct cli_values all = {0};
    for (size_t i = own == CONFIG_AS_STORED ? own : CONFIG_AS_STORED + 1; i < CONFIG_COUNT; i++)
        if (candidate(backend, i, models->reference).offer.is_usual)
            all.values[all.count++] = i;
    return all;
}

static void add_entrant(struct lineup *lineup, struct entrant entrant, bool by_file)
{
    if (!entrant.offer.is_possible)
        return;
    if (lineup->entrants->len == MAX_CONFIGS)
        die("more than %d configurations would compete, counting each backend's", MAX_CONFIGS);
    entrant.name = by_file ? interned("%s:%s", entrant.config->name, entrant.network->name)
                           : entrant.config->name;
    entrant.heats = g_ptr_array_new();
    entrant.weight_bytes = config_model_bytes(
        entrant.offer.is_the_file ? &configs[CONFIG_AS_STORED] : entrant.config, entrant.network);
    entrant.quality = quality_unknown;
    g_ptr_array_add(lineup->entrants, g_memdup2(&entrant, sizeof entrant));
}

static void refuse_if_missing(const struct lineup *lineup, const struct config *config)
{
    FOR_EACH_IN(const struct entrant *, entrant, lineup->entrants)
        if (entrant->config == config)
            return;
    die("--configs %s needs %s", config->name,
        config->format ? "the backend llama.cpp, which `make peers` builds"
                       : "a backend of the native pass, as llama.cpp has no such format");
}

struct lineup lineup_make(const struct models *models, const struct model_options *options,
                          struct lb_suite *suite)
{
    struct lineup lineup = {.entrants = g_ptr_array_new_with_free_func(g_free)};
    find_backends(&lineup, options, suite);
    if (!lineup.plain_runtime && !plugin_is_built(PLUGIN_LLAMA) &&
        kind_reads_text(models->reference->kind))
        lb_set_context(suite, CONTEXT_KEY(missing_runtime), PLUGIN_LLAMA);
    for (size_t b = 0; b < lineup.backends.count; b++) {
        const struct plugin *backend = lineup.backends.items[b];
        const struct cli_values chosen =
            options->configs.count ? options->configs
                                   : default_configs(backend, models, options->all_configs);
        for (const size_t *config = chosen.values; config < chosen.values + chosen.count;
             config++) {
            if (*config != CONFIG_AS_STORED)
                add_entrant(&lineup, candidate(backend, *config, models->reference), false);
            for (size_t i = 0; *config == CONFIG_AS_STORED && i < models->competing; i++)
                add_entrant(&lineup, candidate(backend, *config, &models->networks[i]),
                            models->competing > 1);
        }
    }
    for (size_t i = 0; i < options->configs.count; i++)
        refuse_if_missing(&lineup, &configs[options->configs.values[i]]);
    return lineup;
}

void lineup_free(struct lineup *lineup)
{
    FOR_EACH_IN(struct entrant *, entrant, lineup->entrants) {
        worker_close(&entrant->worker);
        g_ptr_array_unref(entrant->heats);
    }
    g_ptr_array_unref(lineup->entrants);
    list_free(&lineup->backends);
    list_free(&lineup->borrowed);
}
