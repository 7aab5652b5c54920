#include "bench/model/native/plan.h"

#include "bench/gate/key.h"
#include "bench/model/native/record.h"
#include "bench/model/options.h"
#include "bench/worker/forward/forward.h"
#include "kernels/memory.h"
#include "profiles/roofline.h"

enum {
    PROCESS_BYTES = 24 << 20, /* the host, or a worker with nothing in it */
    UNKNOWN_CACHE_BYTES = 64 << 20,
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
static void order_layers(struct plan *plan)
{
    const struct network *network = plan->network;
    const size_t count = network->layer_count;
    double *excess = allocate(count, sizeof *excess), mean = 0, so_far = 0;
    for (size_t i = 0; i < count; i++) {
        excess[i] = (double)layer_bytes(network, plan->config, i);
        mean += excess[i] / (double)count;
    }
    plan->layers = allocate(count, sizeof *plan->layers);
    for (size_t place = 0; place < count; place++) {
        size_t best = 0;
        for (size_t i = 1; i < count; i++)
            if (fabs(so_far + excess[i] - mean) < fabs(so_far + excess[best] - mean))
                best = i;
        plan->layers[place] = best;
        so_far += excess[best] - mean;
        excess[best] = INFINITY;
    }
    free(excess);
}

static bool is_mixed(const struct plan *plan)
{
    for (size_t i = 1; i < plan->network->layer_count; i++)
        if (layer_bytes(plan->network, plan->config, i) !=
            layer_bytes(plan->network, plan->config, 0))
            return true;
    return false;
}

struct matrix plan_head(const struct plan *plan)
{
    struct matrix head = plan->network->head;
    head.n =
        qb_min(head.n, qb_round_up(head.n * plan->resident / plan->network->layer_count + 1, 64));
    return head;
}

size_t plan_timed_layers(const struct plan *plan, size_t tokens)
{
    if (tokens < LONG_PROMPT || plan->is_imposed)
        return plan->resident;
    return qb_min(plan->resident, is_mixed(plan) ? MIXED_LAYERS : PROMPT_LAYERS);
}

static size_t resident_bytes(const struct plan *plan)
{
    const struct matrix head = plan_head(plan);
    size_t bytes = config_bytes(plan->config, &head);
    for (size_t i = 0; i < plan->resident; i++)
        bytes += layer_bytes(plan->network, plan->config, plan->layers[i]);
    return bytes;
}

/* Passes take turns on as many bytes as cold products do, but never on more than a real model has.
 * A synthetic one stands for a deeper model, which no cache holds. */
static size_t copies_wanted(const struct plan *plan, const struct qb_topology *topology)
{
    const size_t cold = qb_divide_up(qb_uncached_bytes(topology, SIZE_MAX), resident_bytes(plan));
    return network_is_synthetic(plan->network)
               ? cold
               : qb_min(cold, plan->network->layer_count / qb_max(plan->resident, 1));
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

size_t plan_rating_bytes(const struct network *network, size_t depth, size_t tokens)
{
    const struct config *f32 = &configs[CONFIG_F32];
    struct matrix head = network->head;
    head.n = trace_head_rows(network);
    size_t largest = config_bytes(f32, &head);
    for (size_t i = 0; i < depth; i++)
        largest = qb_max(largest, layer_bytes(network, f32, i));
    return PROCESS_BYTES + largest + passing_bytes(network, f32, head) +
           working_bytes(network, 1, tokens) + 2 * trace_bytes(network, depth, tokens);
}

static size_t held_bytes(const struct plan *plan, size_t tokens)
{
    return plan->copies * resident_bytes(plan) +
           working_bytes(plan->network, plan->resident, tokens) +
           passing_bytes(plan->network, plan->config, plan_head(plan));
}

struct plan plan_make(struct entrant *entrant, const struct conditions *conditions, size_t depth)
{
    const struct model_options *options = conditions->options;
    const size_t caches = conditions->topology->cache_bytes;
    struct plan plan = {entrant->network, entrant->config, .is_imposed = options->resident > 0};
    order_layers(&plan);
    plan.resident = qb_min(depth, plan.is_imposed   ? options->resident
                                  : is_mixed(&plan) ? MIXED_LAYERS
                                                    : 1);
    while (!plan.is_imposed && plan.resident < depth &&
           resident_bytes(&plan) < 2 * (caches ? caches : UNKNOWN_CACHE_BYTES))
        plan.resident++;
    plan.copies = copies_wanted(&plan, conditions->topology);

    size_t tokens = 1;
    FOR_EACH_IN(const struct heat *, heat, entrant->heats)
        tokens = qb_max(tokens, heat->position + heat->tokens);
    bool is_cut = false;
    while ((entrant->held_bytes = held_bytes(&plan, tokens)) + PROCESS_BYTES >
               options->max_memory &&
           plan.copies * plan.resident > 1) {
        --*(plan.copies > 1 ? &plan.copies : &plan.resident);
        is_cut = true;
    }
    plan.is_too_warm = is_cut && plan.copies * resident_bytes(&plan) < 2 * caches;
    return plan;
}
