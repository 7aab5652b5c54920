#include "bench/model/native/check.h"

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

void check_kinds(struct entrant *entrant, struct instance *instance, const struct plan *plan)
{
    const struct network *network = plan->network;
    for (size_t place = 0; place < plan->resident; place++) {
        const struct layer *layer = &network->layers[plan->layers[place]];
        for (size_t i = layer->first; i < layer->first + layer->count; i++) {
            if (!is_first_of_its_kind(plan, i))
                continue;
            const size_t slot = network_stand_in(network, i);
            check_matrix(entrant, instance, &network->matrices[slot], slot);
        }
    }
    const struct matrix head = plan_head(plan);
    if (head.n)
        check_matrix(entrant, instance, &head, network->matrix_count);
}
