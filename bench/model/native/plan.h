/* What stays in memory. Quality is streamed, one entrant and one layer at a time. For the timing,
 * each entrant keeps a few layers. */
#ifndef QB_BENCH_MODEL_NATIVE_PLAN_H
#define QB_BENCH_MODEL_NATIVE_PLAN_H

#include "bench/model/engine/engine.h"

struct plan {
    const struct network *network;
    const struct config *config;
    size_t *layers; /* all of them, in an order that makes any first few typical; to be freed */
    size_t resident;
    size_t copies;    /* of the resident layers, on which passes take turns */
    bool is_imposed;  /* by --resident */
    bool is_too_warm; /* --max-memory has left so few bytes that the caches may keep them */
};

/* With at most `depth` layers. Sets the entrant's `held_bytes`, which are within --max-memory if
 * one layer can be. */
struct plan plan_make(struct entrant *entrant, const struct conditions *conditions, size_t depth);

/* How many of the resident layers so many tokens are timed on, and the head's slice for them. */
size_t plan_timed_layers(const struct plan *plan, size_t tokens);
struct matrix plan_head(const struct plan *plan);

/* The memory that it takes to measure quality. */
size_t plan_rating_bytes(const struct network *network, size_t depth, size_t tokens);

#endif
