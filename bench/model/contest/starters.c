#include "bench/model/contest/starters.h"

#include "bench/model/native/native.h"
#include "bench/model/runtime/runtime.h"
#include "bench/results/judge.h"

const struct engine *const engines[ENGINE_COUNT] = {&runtime_engine, &native_engine};

const struct engine *engine_of(const struct entrant *entrant)
{
    return entrant->worker.plugin->identity.is_runtime ? &runtime_engine : &native_engine;
}

static void find_backends(struct starters *starters, const struct model_options *options,
                          struct lb_suite *suite)
{
    starters->backends = plugins_find(&model_backend_kind, options->backends.items,
                                      options->backends.count, options->timeout, suite);
    bool has_inner = false;
    FOR_EACH_IN(const struct plugin *, backend, starters->backends) {
        has_inner |= *backend->inner != 0;
        if (!starters->plain_runtime && backend->identity.is_runtime && !*backend->inner)
            starters->plain_runtime = backend;
    }
    if (!starters->plain_runtime && has_inner) { /* or its quality would be held against its own */
        starters->borrowed = plugins_find(&model_backend_kind, (const char *[]){PLUGIN_LLAMA}, 1,
                                          options->timeout, suite);
        starters->plain_runtime = starters->borrowed->pdata[0];
    }
}

static struct entrant candidate(const struct plugin *backend, size_t config,
                                const struct network *network)
{
    struct entrant entrant = {network, &configs[config], .worker.plugin = backend};
    entrant.offer = engine_of(&entrant)->offer(&entrant);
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
        if (candidate(backend, i, models->reference).offer.is_usual &&
            (!configs[i].is_rare || wants_all || i == own))
            all.values[all.count++] = i;
    return all;
}

static void add_entrant(struct starters *starters, struct entrant entrant, bool by_file)
{
    if (!entrant.offer.is_possible)
        return;
    if (starters->entrants->len == MAX_CONFIGS)
        die("more than %d configurations would compete, counting each backend's", MAX_CONFIGS);
    entrant.name = by_file ? interned("%s:%s", entrant.config->name, entrant.network->name)
                           : entrant.config->name;
    entrant.heats = g_ptr_array_new();
    entrant.weight_bytes = config_model_bytes(
        entrant.offer.is_the_file ? &configs[CONFIG_AS_STORED] : entrant.config, entrant.network);
    entrant.quality = quality_unknown;
    g_ptr_array_add(starters->entrants, g_memdup2(&entrant, sizeof entrant));
}

static void refuse_if_missing(const struct starters *starters, const struct config *config)
{
    FOR_EACH_IN(const struct entrant *, entrant, starters->entrants)
        if (entrant->config == config)
            return;
    die("--configs %s needs %s", config->name,
        config->format ? "the backend llama.cpp, which `make peers` builds"
                       : "a backend of the native pass, as llama.cpp has no such format");
}

struct starters starters_make(const struct models *models, const struct model_options *options,
                              struct lb_suite *suite)
{
    struct starters starters = {.entrants = g_ptr_array_new_with_free_func(g_free)};
    find_backends(&starters, options, suite);
    if (!starters.plain_runtime && !plugin_is_built(PLUGIN_LLAMA) &&
        kind_reads_text(models->reference->kind))
        lb_set_context(suite, CONTEXT_KEY(missing_runtime), PLUGIN_LLAMA);
    FOR_EACH_IN(const struct plugin *, backend, starters.backends) {
        const struct cli_values chosen =
            options->configs.count ? options->configs
                                   : default_configs(backend, models, options->all_configs);
        for (const size_t *config = chosen.values; config < chosen.values + chosen.count;
             config++) {
            if (*config != CONFIG_AS_STORED)
                add_entrant(&starters, candidate(backend, *config, models->reference), false);
            for (size_t i = 0; *config == CONFIG_AS_STORED && i < models->competing; i++)
                add_entrant(&starters, candidate(backend, *config, &models->networks[i]),
                            models->competing > 1);
        }
    }
    for (size_t i = 0; i < options->configs.count; i++)
        refuse_if_missing(&starters, &configs[options->configs.values[i]]);
    return starters;
}

void starters_free(struct starters *starters)
{
    FOR_EACH_IN(struct entrant *, entrant, starters->entrants) {
        worker_close(&entrant->worker);
        g_ptr_array_unref(entrant->heats);
    }
    g_ptr_array_unref(starters->entrants);
    g_ptr_array_unref(starters->backends);
    g_clear_pointer(&starters->borrowed, g_ptr_array_unref);
}
