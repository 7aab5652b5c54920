/* A network in one configuration, in a worker of its own. Matrices are converted and prepared when
 * a pass first needs them, and again if the worker has died since.
 *
 * A function that returns false has put the reason in its verdict. */
#ifndef QB_BENCH_MODEL_INSTANCE_H
#define QB_BENCH_MODEL_INSTANCE_H

#include "bench/host/prepared.h"
#include "bench/model/engine/engine.h"

/* Room for one matrix in the worker. */
struct slot {
    struct weights weights;
    struct prepared prepared;
};

/* It must not move once a slot is assigned. */
struct instance {
    const struct network *network;
    const struct config *config;
    struct worker *worker;
    size_t own_threads; /* for conversions and the oracle */
    size_t most_tokens;
    uint64_t seed;
    struct slot *slots; /* for each of the network's matrices, then for a slice of the head */
    size_t copies;      /* of what is prepared from now on; 0 for one */
};

struct instance instance_open(const struct conditions *conditions, struct entrant *entrant);
/* Ends the worker too. */
void instance_close(struct instance *instance);

/* Gives a slot to this matrix, unless it has it already. NULL if the last one cannot be released.
 */
struct prepared *instance_assign(struct instance *instance, size_t slot,
                                 const struct matrix *matrix, struct gate_verdict *verdict);
bool instance_release_layer(struct instance *instance, size_t layer, struct gate_verdict *verdict);

/* Gathers the tokens' rows of the embedding, through the instance's type. */
void instance_embed(const struct instance *instance, const uint32_t *tokens, size_t count,
                    float *rows);

#endif
