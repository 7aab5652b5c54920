#include "bench/model/native/timing.h"

#include <assert.h>
#include <string.h>

#include "bench/model/native/pass.h"
#include "kernels/memory.h"

enum {
    TIMED_SAMPLES = 8, /* outputs of each product that are checked in a repetition */
    SHORT_PASS = 32,   /* tokens below which a pass is warmed up, and repeated to the full depth */
};

static_assert((int)TIMED_SAMPLES <= (int)JOB_MAX_SAMPLES, "a job has room for so many");

/* ---- The gate ---- */

static void check_matrix(struct entrant *entrant, struct instance *instance,
                         const struct matrix *matrix, size_t slot)
{
    struct prepared *prepared = instance_assign(instance, slot, matrix, &entrant->verdict);
    const bool is_head = slot == instance->network->matrix_count;
    FOR_EACH_IN(const struct heat *, heat, entrant->heats) {
        struct gate_verdict *verdict = &heat->row->verdict;
        if (!prepared || !heat->result->is_running || gate_has_failed(verdict))
            continue;
        struct product product = {prepared, is_head ? 1 : heat->tokens, .threads = heat->threads};
        if (!product_gate(&product, verdict))
            qb_error_set(&verdict->reason, "%s as %s: %s", matrix->tensor->name,
                         prepared->weights->type->name, verdict->reason.message);
        else if (!*heat->result->tuning)
            heat->result->tuning = intern(product.plan.tuning);
        row_key_rounding(heat->row, &product.plan.declared);
    }
    weights_unload(&instance->slots[slot].weights);
}

static bool is_first_of_its_kind(const struct plan *plan, size_t index)
{
    const struct network *network = plan->network;
    const struct matrix *matrix = &network->matrices[index];
    for (const size_t *place = plan->layers;; place++) {
        const struct layer *layer = &network->layers[*place];
        for (size_t i = layer->first; i < layer->first + layer->count; i++) {
            const struct matrix *other = &network->matrices[i];
            if (other->n == matrix->n && other->k == matrix->k &&
                config_type(plan->config, other) == config_type(plan->config, matrix))
                return i == index;
        }
    }
}

void residence_check(struct entrant *entrant)
{
    struct residence *own = entrant->own;
    const struct plan *plan = &own->plan;
    const struct network *network = plan->network;
    for (size_t place = 0; place < plan->resident; place++) {
        const struct layer *layer = &network->layers[plan->layers[place]];
        for (size_t i = layer->first; i < layer->first + layer->count; i++) {
            if (!is_first_of_its_kind(plan, i))
                continue;
            const size_t slot = network_stand_in(network, i);
            check_matrix(entrant, &own->instance, &network->matrices[slot], slot);
        }
    }
    const struct matrix head = plan_head(plan);
    if (head.n)
        check_matrix(entrant, &own->instance, &head, network->matrix_count);
}

/* ---- The clock ---- */

static struct pass pass_for(const struct residence *own, const struct heat *heat, uint64_t seed)
{
    const struct matrix head = plan_head(&own->plan);
    return (struct pass){
        .job = {.threads = heat->threads,
                .samples = TIMED_SAMPLES,
                .passes = 1,
                .is_timed = true,
                .seed = seed,
                .tokens = heat->tokens,
                .position = heat->position,
                .capacity = heat->position + heat->tokens,
                .layers = plan_timed_layers(&own->plan, heat->tokens),
                .head_tokens = head.n > 0,
                .input_rows = own->input_rows,
                .first_row = seed % own->input_rows},
        .layers = own->plan.layers,
        .head = head,
        .input = own->input,
    };
}

/* A generated token attends to a context, which a prompt must have left in the cache. */
static bool provide_context(struct residence *own, const struct heat *heat, struct turn *turn)
{
    const unsigned life = own->instance.worker->life + 1;
    const bool has_context = own->context_life == life;
    own->context_life = heat->generates ? life : 0;
    if (has_context || !heat->position || shape_is_replay(&own->plan.network->shape))
        return true;
    struct pass prompt = pass_for(own, heat, turn->seed);
    prompt.job.tokens = prompt.job.position;
    prompt.job.position = 0;
    const bool ran = pass_run(&own->instance, &prompt, &turn->verdict);
    own->context_life = ran ? life : 0;
    return ran;
}

/* How many times the weights of the timed layers the model's are. */
static double depth_scale(const struct plan *plan, size_t layers)
{
    size_t elements = 0;
    for (size_t i = 0; i < layers; i++)
        elements += plan->network->layers[plan->layers[i]].elements;
    return (double)plan->network->elements / (double)elements;
}

/* Of a whole pass, taking the first timed layer for all. */
static double time_empty_calls(const struct residence *own, const struct heat *heat)
{
    struct worker *worker = own->instance.worker;
    const struct network *network = own->plan.network;
    const struct layer *layer = &network->layers[own->plan.layers[0]];
    double seconds = 0;
    for (size_t i = layer->first; i < layer->first + layer->count; i++)
        seconds +=
            worker_time_empty_call(worker, heat->tokens, &network->matrices[i], heat->threads);
    return seconds * (double)network->layer_count +
           worker_time_empty_call(worker, 1, &network->head, heat->threads);
}

static bool time_passes(struct residence *own, struct heat *heat, bool is_new, struct turn *turn)
{
    struct pass pass = pass_for(own, heat, turn->seed);
    const double scale = depth_scale(&own->plan, pass.job.layers);
    const uint64_t repeats = heat->tokens < SHORT_PASS ? (uint64_t)lround(scale) : 1;
    /* Another backend may build graphs or lay weights out on its first call for a token count. */
    const bool sets_up = is_new && strcmp(heat->row->backend->identity.name, "native") != 0;
    if (sets_up)
        heat->row->empty_seconds = time_empty_calls(own, heat);
    pass.job.warm_ups = heat->tokens < SHORT_PASS || sets_up ? own->plan.copies : 0;
    pass.job.passes = turn->calls * repeats;
    if (!provide_context(own, heat, turn) || !pass_run(&own->instance, &pass, &turn->verdict))
        return false;

    const struct job_times *times = &pass.job.times;
    const double head =
        times->head * (double)own->plan.network->head.n / (double)qb_max(pass.head.n, 1);
    const double total = times->layers * scale + head, seconds = total / (double)repeats;
    turn->timing.clock =
        (struct candidate_clock){seconds, seconds * times->cpu / (times->layers + times->head)};
    turn->timing.contention = times->contention;
    turn->round.matrix_share = (times->layer_products * scale + head) / total;
    return true;
}

bool residence_turn(struct heat *heat, struct turn *turn)
{
    struct entrant *entrant = heat->entrant;
    struct residence *own = entrant->own;
    bool is_new = heat->turns == 0;
    own->instance.copies = own->plan.copies;
    /* A death takes a row, and with it the weights that had passed for the others. */
    while (!gate_has_failed(&entrant->verdict) && own->gated_life != entrant->worker.life + 1) {
        own->gated_life = entrant->worker.life + 1;
        residence_check(entrant);
        is_new = true;
    }
    return !gate_has_failed(&entrant->verdict) && !gate_has_failed(&heat->row->verdict) &&
           time_passes(own, heat, is_new, turn);
}
