/* What stays in memory. Quality is streamed, one entrant and one layer at a time. For the timing,
 * all entrants keep a few layers at once, so that they can take turns. */
#include <math.h>
#include <stdlib.h>

#include "bench/gate/key.h"
#include "bench/model/model_run.h"
#include "bench/worker/forward/forward.h"
#include "kernels/memory.h"
#include "profiles/roofline.h"

enum {
    MEBIBYTE = 1 << 20,
    PROCESS_BYTES = 24 * MEBIBYTE, /* a worker with nothing in it */
    UNKNOWN_CACHE_BYTES = 64 * MEBIBYTE,
    MIXED_LAYERS = 4,  /* the fewest that stand for layers of several types */
    LONG_PROMPT = 256, /* tokens from which arithmetic hides where the weights come from */
    PROMPT_LAYERS = 2, /* the fewest to time such a prompt on */
};

static size_t layer_bytes(const struct network *network, const struct config *config, size_t index)
{
    const struct layer *layer = &network->layers[index];
    size_t bytes = 0;
    for (size_t i = layer->first; i < layer->first + layer->count; i++)
        bytes += config_bytes(config, &network->matrices[i]);
    return bytes;
}

/* Each next layer is the one that brings the sizes so far closest to the model's average. */
static void order_layers(struct entrant *entrant)
{
    const struct network *network = entrant->instance.network;
    const size_t count = network->layer_count;
    double *excess = allocate(count, sizeof *excess), mean = 0, so_far = 0;
    for (size_t i = 0; i < count; i++) {
        excess[i] = (double)layer_bytes(network, entrant->instance.config, i);
        mean += excess[i] / (double)count;
    }
    entrant->layers = allocate(count, sizeof *entrant->layers);
    for (size_t place = 0; place < count; place++) {
        size_t best = 0;
        for (size_t i = 1; i < count; i++)
            if (fabs(so_far + excess[i] - mean) < fabs(so_far + excess[best] - mean))
                best = i;
        entrant->layers[place] = best;
        so_far += excess[best] - mean;
        excess[best] = INFINITY;
    }
    free(excess);
}

static bool is_mixed(const struct entrant *entrant)
{
    const struct instance *instance = &entrant->instance;
    for (size_t i = 1; i < instance->network->layer_count; i++)
        if (layer_bytes(instance->network, instance->config, i) !=
            layer_bytes(instance->network, instance->config, 0))
            return true;
    return false;
}

struct matrix model_timed_head(const struct entrant *entrant)
{
    const struct network *network = entrant->instance.network;
    struct matrix head = network->head;
    head.n = qb_min(head.n, qb_round_up(head.n * entrant->resident / network->layer_count + 1, 64));
    return head;
}

size_t model_timed_layers(const struct model_row *row)
{
    if (row->tokens < LONG_PROMPT || row->run->options.resident)
        return row->entrant->resident;
    return qb_min(row->entrant->resident, is_mixed(row->entrant) ? MIXED_LAYERS : PROMPT_LAYERS);
}

static size_t resident_weight_bytes(const struct entrant *entrant)
{
    const struct instance *instance = &entrant->instance;
    const struct matrix head = model_timed_head(entrant);
    size_t bytes = config_bytes(instance->config, &head);
    for (size_t i = 0; i < entrant->resident; i++)
        bytes += layer_bytes(instance->network, instance->config, entrant->layers[i]);
    return bytes;
}

static void choose_resident(const struct model_run *run, struct entrant *entrant)
{
    const size_t caches = run->session.topology.cache_bytes;
    const size_t enough = 2 * (caches ? caches : UNKNOWN_CACHE_BYTES);
    const size_t fewest = is_mixed(entrant) ? MIXED_LAYERS : 1;
    entrant->resident = qb_min(run->options.resident ? run->options.resident : fewest, run->depth);
    while (!run->options.resident && entrant->resident < run->depth &&
           resident_weight_bytes(entrant) < enough)
        entrant->resident++;
    /* Passes take turns on as many bytes as cold products do, but never on more than a real model
     * has. A synthetic one stands for a deeper model, which no cache holds. */
    const struct network *network = entrant->instance.network;
    entrant->copies = qb_divide_up(qb_uncached_bytes(&run->session.topology, SIZE_MAX),
                                   resident_weight_bytes(entrant));
    if (!network_is_synthetic(network))
        entrant->copies = qb_min(entrant->copies, network->layer_count / entrant->resident);
}

/* A matrix on its way into a backend is shared, then staged, and beside it lies its key. */
static size_t passing_bytes(const struct network *network, const struct config *config,
                            struct matrix head)
{
    size_t most = 0;
    for (size_t i = 0; i <= network->matrix_count; i++) {
        const struct matrix *matrix = i < network->matrix_count ? &network->matrices[i] : &head;
        most =
            qb_max(most, 2 * config_bytes(config, matrix) + gate_key_bytes(matrix->n, matrix->k));
    }
    return most;
}

/* A worker's activations, as much again for the backend's copy and the gate's, and its cache. */
static size_t working_bytes(const struct network *network, size_t layers, size_t tokens)
{
    size_t widest = 0;
    for (size_t i = 0; i < network->matrix_count; i++)
        widest = qb_max(widest, network->matrices[i].n + network->matrices[i].k);
    return PROCESS_BYTES + forward_work_bytes(&network->shape, tokens) +
           2 * tokens * widest * sizeof(float) +
           layers * forward_cache_bytes(&network->shape, tokens);
}

static size_t streaming_bytes(const struct model_run *run)
{
    const struct network *network = run->reference;
    const struct config *f32 = &configs[CONFIG_F32];
    struct matrix head = network->head;
    head.n = trace_head_rows(network);
    size_t largest = config_bytes(f32, &head);
    for (size_t i = 0; i < run->depth; i++)
        largest = qb_max(largest, layer_bytes(network, f32, i));
    return PROCESS_BYTES + largest + passing_bytes(network, f32, head) +
           working_bytes(network, 1, run->tokens.count) +
           2 * trace_bytes(network, run->depth, run->tokens.count);
}

static size_t held_bytes(const struct model_run *run, const struct entrant *entrant)
{
    size_t tokens = 1;
    for (size_t i = 0; i < run->options.tokens.count; i++) {
        const size_t count = run->options.tokens.values[i];
        tokens = qb_max(tokens, count == 1 ? run->options.context + 1 : count);
    }
    return entrant->copies * resident_weight_bytes(entrant) +
           working_bytes(entrant->instance.network, entrant->resident, tokens);
}

/* Takes one copy or layer from the entrant that holds most, or leaves out the largest if none has
 * two. False once everything fits. */
static bool shed(struct model_run *run)
{
    struct entrant *largest = NULL, *shrinkable = NULL;
    size_t total = PROCESS_BYTES, passing = 0;
    for (struct entrant *entrant = run->entrants; entrant < run->entrants + run->entrant_count;
         entrant++) {
        if (!entrant->resident)
            continue;
        const struct instance *instance = &entrant->instance;
        const size_t bytes = held_bytes(run, entrant);
        total += bytes;
        passing = qb_max(
            passing, passing_bytes(instance->network, instance->config, model_timed_head(entrant)));
        if (!largest || bytes > held_bytes(run, largest))
            largest = entrant;
        if (entrant->resident * entrant->copies > 1 &&
            (!shrinkable || bytes > held_bytes(run, shrinkable)))
            shrinkable = entrant;
    }
    run->native_bytes = total;
    if (!largest || total + passing <= run->options.max_memory)
        return false;
    if (shrinkable) {
        --*(shrinkable->copies > 1 ? &shrinkable->copies : &shrinkable->resident);
        return true;
    }
    largest->resident = 0;
    (void)gate_skip(&largest->verdict,
                    "it takes %zu MiB to time it beside the others, and --max-memory is %zu MiB",
                    (total + passing) / MEBIBYTE + 1, (size_t)run->options.max_memory / MEBIBYTE);
    return true;
}

/* A runtime's rows can do without the native pass, but the files that it would save cannot. */
static void skip_native_pass(struct model_run *run)
{
    struct qb_error reason;
    qb_error_set(&reason,
                 "one layer in f32 and the results of %zu tokens take %zu MiB, and --max-memory is "
                 "%zu MiB",
                 run->tokens.count, streaming_bytes(run) / MEBIBYTE + 1,
                 (size_t)run->options.max_memory / MEBIBYTE);
    if (run->options.save_tokens || run->options.save_logits)
        die("%s", reason.message);
    for (struct entrant *entrant = run->entrants; entrant < run->entrants + run->entrant_count;
         entrant++) {
        if (!entrant_is_in_runtime(entrant)) {
            entrant->selected = false;
            (void)gate_skip(&entrant->verdict, "%s", reason.message);
        }
    }
}

/* That is real, but it holds neither for a larger model nor beside other work. */
static void note_cached_model(struct model_run *run)
{
    const size_t caches = run->session.topology.cache_bytes;
    for (const struct model_row *row = run->rows; row < run->rows + run->row_count; row++)
        if (row->row && model_is_generation(row) && row->entrant->weight_bytes < caches &&
            !network_is_synthetic(run->reference)) {
            model_note(
                run,
                "In some formats the whole model is smaller than the caches (%zu MiB). Those "
                "may generate faster than memory allows, by how much of the caches other work "
                "leaves them.",
                caches / MEBIBYTE);
            return;
        }
}

void model_plan(struct model_run *run)
{
    note_cached_model(run);
    if (model_selects(run, false) && streaming_bytes(run) > run->options.max_memory)
        skip_native_pass(run);
    if (!model_selects(run, false))
        return;
    for (size_t i = 0; i < run->entrant_count; i++) {
        order_layers(&run->entrants[i]);
        if (run->entrants[i].selected && !entrant_is_in_runtime(&run->entrants[i]))
            choose_resident(run, &run->entrants[i]);
    }
    while (shed(run))
        continue;
    for (const struct entrant *entrant = run->entrants;
         entrant < run->entrants + run->entrant_count; entrant++)
        if (entrant->resident &&
            (network_is_synthetic(run->reference) ||
             (entrant->copies + 1) * entrant->resident <= run->reference->layer_count) &&
            entrant->copies * resident_weight_bytes(entrant) < run->session.topology.cache_bytes) {
            model_note(run,
                       "The timed layers of %s fit in the caches, as --max-memory allows no more, "
                       "so generation may seem faster than it is.",
                       entrant->name);
            break;
        }
}

const struct config *model_sampling_config(const struct model_run *run,
                                           const struct network *network)
{
    static const size_t choices[] = {CONFIG_AS_STORED, CONFIG_Q4_0};
    for (size_t i = 0; i < QB_COUNT(choices); i++) {
        const struct config *config = &configs[choices[i]];
        size_t bytes = PROCESS_BYTES + 3 * config_bytes(config, &network->head) +
                       working_bytes(network, run->depth, run->tokens.count);
        for (size_t layer = 0; layer < run->depth; layer++)
            bytes += layer_bytes(network, config, layer);
        if (bytes <= run->options.max_memory)
            return config;
    }
    return NULL;
}
