/* What competes: each configuration, on each backend. */
#ifndef QB_BENCH_MODEL_CONTEST_STARTERS_H
#define QB_BENCH_MODEL_CONTEST_STARTERS_H

#include "bench/model/engine/engine.h"
#include "bench/model/models.h"

struct starters {
    GPtrArray *backends;
    GPtrArray *borrowed;                /* a runtime that only gives the reference, or NULL */
    const struct plugin *plain_runtime; /* the first with no backend inside it, or NULL */
    GPtrArray *entrants;                /* without heats */
};

struct starters starters_make(const struct models *models, const struct model_options *options,
                              struct lb_suite *suite);
void starters_free(struct starters *starters);

enum { ENGINE_COUNT = 2 };
extern const struct engine *const engines[ENGINE_COUNT];
/* The one that runs it. */
const struct engine *engine_of(const struct entrant *entrant);

#endif
