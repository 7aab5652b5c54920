/* What competes: each configuration, on each backend. */
#ifndef QB_BENCH_MODEL_CONTEST_LINEUP_H
#define QB_BENCH_MODEL_CONTEST_LINEUP_H

#include "bench/model/engine/engine.h"
#include "bench/model/models.h"

struct lineup {
    struct list backends;
    struct list borrowed;               /* a runtime that only gives the reference */
    const struct plugin *plain_runtime; /* the first with no backend inside it, or NULL */
    GPtrArray *entrants;                /* without heats */
};

struct lineup lineup_make(const struct models *models, const struct model_options *options,
                          struct lb_suite *suite);
void lineup_free(struct lineup *lineup);

enum { ENGINE_COUNT = 2 };
extern const struct engine *const engines[ENGINE_COUNT];
/* The index of the one that runs it. */
size_t engine_of(const struct entrant *entrant);

#endif
