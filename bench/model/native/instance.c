#include "bench/model/native/instance.h"

#include "bench/model/options.h"
#include "kernels/memory.h"

struct instance instance_open(const struct conditions *conditions, struct entrant *entrant)
{
    const struct model_options *options = conditions->options;
    size_t most_tokens = qb_max(conditions->texts->brief.tokens.count, options->context);
    for (size_t i = 0; i < options->tokens.count; i++)
        most_tokens = qb_max(most_tokens, options->tokens.values[i]);
    struct slot *slots = allocate(entrant->network->matrix_count + 1, sizeof *slots);
    return (struct instance){
        entrant->network, entrant->config,  &entrant->worker, conditions->topology->usable_cores,
        most_tokens,      conditions->seed, .slots = slots};
}

void instance_close(struct instance *instance)
{
    worker_close(instance->worker);
    free(instance->slots);
}

/* A matrix in the instance's type, not yet loaded. */
static struct weights weights_of(const struct instance *instance, const struct matrix *matrix)
{
    return (struct weights){config_type(instance->config, matrix), &instance->network->file,
                            *matrix, instance->seed, .threads = instance->own_threads};
}

struct prepared *instance_assign(struct instance *instance, size_t slot,
                                 const struct matrix *matrix, struct gate_verdict *verdict)
{
    struct slot *own = &instance->slots[slot];
    const struct matrix *last = &own->weights.matrix;
    if (prepared_is_ready(&own->prepared) && last->first_row == matrix->first_row &&
        last->n == matrix->n)
        return &own->prepared;
    if (!prepared_release(&own->prepared, verdict))
        return NULL;
    own->weights = weights_of(instance, matrix);
    own->prepared =
        (struct prepared){instance->worker, &own->weights,
                          .request.activations = config_activations(instance->config, matrix),
                          .copies = instance->copies, .most_tokens = instance->most_tokens};
    return &own->prepared;
}

bool instance_release_layer(struct instance *instance, size_t layer, struct gate_verdict *verdict)
{
    const struct layer *own = &instance->network->layers[layer];
    for (size_t i = own->first; i < own->first + own->count; i++)
        if (!prepared_release(&instance->slots[i].prepared, verdict))
            return false;
    return true;
}

void instance_embed(const struct instance *instance, const uint32_t *tokens, size_t count,
                    float *rows)
{
    if (!instance->network->embedding.n)
        return;
    const struct weights table = weights_of(instance, &instance->network->embedding);
    g_autofree void *blocks = allocate(table.matrix.k, sizeof(double));
    for (size_t i = 0; i < count; i++) {
        weights_make_row(&table, tokens[i], TUNED_DECODER, blocks);
        qb_decode(table.type, blocks, table.matrix.k, rows + i * table.matrix.k);
    }
}
