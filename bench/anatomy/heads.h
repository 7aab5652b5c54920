/* The shapes of a model's attention, by its settings. */
#ifndef QB_BENCH_ANATOMY_HEADS_H
#define QB_BENCH_ANATOMY_HEADS_H

#include "loaders/gguf.h"

enum { MAX_HEADS = 1024, MAX_HEAD_SIZE = 1024, MAX_HEAD_SHAPES = 4 };

struct heads {
    size_t queries, kv, size;
};

/* Whether they are within the limits, and each KV head serves as many query heads. */
bool heads_are_possible(struct heads heads);

/* Adds them to `count` shapes, unless they are among those. Returns the new count. */
size_t heads_add(struct heads *shapes, size_t count, struct heads heads);

/* Its layers' first few distinct shapes. Returns their number, which is 0 without attention. */
size_t heads_of_model(const struct qb_gguf *model, struct heads shapes[MAX_HEAD_SHAPES]);

#endif
