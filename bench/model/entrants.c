/* What competes: each configuration, on each backend. */
#include <assert.h>
#include <string.h>

#include "bench/model/model_run.h"
#include "bench/results/judge.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "kernels/tier.h"

struct instance model_instance(const struct model_run *run, const struct network *network,
                               const struct config *config, const struct plugin *backend)
{
    size_t most_tokens = qb_max(run->tokens.count, run->options.context);
    for (size_t i = 0; i < run->options.tokens.count; i++)
        most_tokens = qb_max(most_tokens, run->options.tokens.values[i]);
    return (struct instance){network,
                             config,
                             {.plugin = backend},
                             run->session.topology.usable_cores,
                             most_tokens,
                             .seed = run->session.seed};
}

void model_find_backends(struct model_run *run)
{
    const struct model_options *options = &run->options;
    plugins_find(&run->native, &backend_kind, (const char *[]){"native"}, 1, options->timeout,
                 run->session.suite);
    plugins_find(&run->backends, &model_backend_kind, options->backends.items,
                 options->backends.count, options->timeout, run->session.suite);
    bool has_inner = false;
    for (size_t i = 0; i < run->backends.count; i++) {
        const struct plugin *backend = run->backends.items[i];
        has_inner |= *backend->inner != 0;
        if (!run->runtime && backend->identity.is_runtime && !*backend->inner)
            run->runtime = backend;
    }
    if (!run->runtime && has_inner) { /* or a backend's quality would be held against its own */
        plugins_find(&run->native, &model_backend_kind, (const char *[]){PLUGIN_LLAMA}, 1,
                     options->timeout, run->session.suite);
        run->runtime = run->native.items[1];
    }
    if (!run->runtime && !plugin_is_built(PLUGIN_LLAMA) && kind_reads_text(run->reference->kind))
        lb_set_context(run->session.suite, "missing_runtime", PLUGIN_LLAMA);
}

void model_set_weight_bytes(const struct model_run *run, struct entrant *entrant, size_t bytes)
{
    entrant->weight_bytes = bytes;
    entrant->is_inflated = !entrant->is_the_file && model_is_quantized(run->reference) &&
                           bytes > config_model_bytes(&configs[CONFIG_AS_STORED], run->reference);
}

static void add_entrant(struct model_run *run, const struct plugin *backend,
                        const struct config *config, const struct network *network, bool by_file)
{
    if (run->entrant_count == MAX_CONFIGS)
        die("more than %d configurations would compete, counting each backend's", MAX_CONFIGS);
    struct entrant *entrant = &run->entrants[run->entrant_count++];
    entrant->instance = model_instance(run, network, config, backend);
    instance_open(&entrant->instance);
    const bool in_runtime = backend->identity.is_runtime;
    entrant->is_the_file =
        !config->type_count || (in_runtime && config_is_format_of(config, network));
    entrant->is_unrated = !in_runtime && shape_is_replay(&network->shape) &&
                          (network != run->reference || !config_is_lossless(config, network));
    model_set_weight_bytes(
        run, entrant,
        config_model_bytes(entrant->is_the_file ? &configs[CONFIG_AS_STORED] : config, network));
    snprintf(entrant->config, sizeof entrant->config, "%s%s%s", config->name, by_file ? ":" : "",
             by_file ? network->name : "");
    const bool by_backend = run->backends.count > 1;
    snprintf(entrant->name, sizeof entrant->name, "%s%s%s%s%s",
             by_backend ? backend->identity.name : "", by_backend ? "/" : "", config->name,
             by_file ? ":" : "", by_file ? network->name : "");
}

static bool has(const struct plugin *backend, const struct config *config)
{
    return backend->identity.is_runtime ? config->format || !config->type_count
                                        : config->scope != ONLY_IN_A_RUNTIME;
}

/* Without bf16 instructions, rounding the activations loses accuracy and gains nothing. A runtime
 * gets the formats that people deploy. */
static bool is_usual(const struct plugin *backend, size_t config)
{
    return backend->identity.is_runtime
               ? configs[config].scope != NOT_IN_A_RUNTIMES_ALL
               : config != CONFIG_BF16_BF16 || qb_tier_best(qb_cpu_features())->bf16;
}

/* The usual configuration that is the only file's own format, or else CONFIG_AS_STORED. */
static size_t config_of_file(const struct model_run *run, const struct plugin *backend,
                             size_t files)
{
    for (size_t i = 0; files == 1 && run->reference == run->networks && i < CONFIG_COUNT; i++)
        if (i != CONFIG_AS_STORED && is_usual(backend, i) &&
            config_is_format_of(&configs[i], run->reference))
            return i;
    return CONFIG_AS_STORED;
}

/* A runtime does not run one file under two names. */
static struct cli_values all_configs(const struct model_run *run, const struct plugin *backend,
                                     size_t files)
{
    const bool has_the_file =
        backend->identity.is_runtime && config_of_file(run, backend, files) != CONFIG_AS_STORED;
    struct cli_values all = {0};
    for (size_t i = 0; i < CONFIG_COUNT; i++)
        if (is_usual(backend, i) && !(i == CONFIG_AS_STORED && has_the_file))
            all.values[all.count++] = i;
    return all;
}

/* Our kernels inside llama.cpp join unasked, so they take little time: just one quantized file. */
static struct cli_values default_configs(const struct model_run *run, const struct plugin *backend,
                                         size_t files)
{
    if (!run->options.all_configs && files > 1)
        return (struct cli_values){1, {CONFIG_AS_STORED}};
    if (!run->options.all_configs && *backend->inner && !backend->asked_for)
        return (struct cli_values){1,
                                   {model_is_quantized(run->networks)
                                        ? config_of_file(run, backend, files)
                                        : CONFIG_INT8}};
    return all_configs(run, backend, files);
}

static void refuse_what_nobody_has(const struct model_run *run)
{
    for (size_t c = 0; c < run->options.configs.count; c++) {
        const struct config *config = &configs[run->options.configs.values[c]];
        size_t b = 0;
        while (b < run->backends.count && !has(run->backends.items[b], config))
            b++;
        if (b == run->backends.count)
            die("--configs %s needs %s", config->name,
                config->format ? "the backend llama.cpp, which `make peers` builds"
                               : "a backend of the native pass, as llama.cpp has no such format");
    }
}

void model_add_entrants(struct model_run *run, size_t files)
{
    refuse_what_nobody_has(run);
    run->entrants = allocate(run->backends.count * (CONFIG_COUNT + files), sizeof *run->entrants);
    for (size_t b = 0; b < run->backends.count; b++) {
        const struct plugin *backend = run->backends.items[b];
        const struct cli_values chosen = run->options.configs.count
                                             ? run->options.configs
                                             : default_configs(run, backend, files);
        for (size_t c = 0; c < chosen.count; c++) {
            const struct config *config = &configs[chosen.values[c]];
            if (config->type_count && has(backend, config))
                add_entrant(run, backend, config, run->reference, false);
            for (size_t i = 0; !config->type_count && i < files; i++)
                add_entrant(run, backend, config, &run->networks[i], files > 1);
        }
    }
}

bool model_selects(const struct model_run *run, bool in_runtime)
{
    for (size_t i = 0; i < run->entrant_count; i++)
        if (run->entrants[i].selected && entrant_is_in_runtime(&run->entrants[i]) == in_runtime)
            return true;
    return false;
}

void model_close_entrants(struct model_run *run)
{
    for (struct entrant *entrant = run->entrants; entrant < run->entrants + run->entrant_count;
         entrant++) {
        instance_close(&entrant->instance);
        model_drop_file(entrant);
        free(entrant->layers);
        free(entrant->embedded);
    }
    free(run->entrants);
    free(run->rows);
    list_free(&run->native);
    list_free(&run->backends);
}
