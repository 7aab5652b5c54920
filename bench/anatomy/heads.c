#include "bench/anatomy/heads.h"

#include <string.h>

#include "bench/anatomy/settings.h"

enum { MOST_LAYERS = 4096, TOO_MANY = 1 << 24 };

bool heads_are_possible(struct heads heads)
{
    return heads.queries && heads.queries <= MAX_HEADS && heads.kv &&
           heads.queries % heads.kv == 0 && heads.size && heads.size <= MAX_HEAD_SIZE;
}

size_t heads_add(struct heads *shapes, size_t count, struct heads heads)
{
    for (size_t i = 0; i < count; i++)
        if (memcmp(&shapes[i], &heads, sizeof heads) == 0)
            return count;
    shapes[count] = heads;
    return count + 1;
}

/* 0 for what is no count. */
static size_t count_of(const struct qb_gguf *model, const char *key, size_t layer, size_t fallback)
{
    const double value = setting_of_layer(model, key, layer, (double)fallback);
    return value >= 1 && value < TOO_MANY ? (size_t)value : 0;
}

/* A layer without attention, as in a hybrid model, has no heads of one kind or the other. */
static struct heads heads_of_layer(const struct qb_gguf *model, size_t layer)
{
    const size_t queries = count_of(model, "attention.head_count", layer, 0);
    const size_t usual = queries ? count_of(model, "embedding_length", layer, 0) / queries : 0;
    return (struct heads){queries, count_of(model, "attention.head_count_kv", layer, queries),
                          count_of(model, "attention.key_length", layer, usual)};
}

size_t heads_of_model(const struct qb_gguf *model, struct heads shapes[MAX_HEAD_SHAPES])
{
    const size_t layers = count_of(model, "block_count", 0, 0);
    size_t count = 0;
    for (size_t layer = 0; layer < layers && layer < MOST_LAYERS && count < MAX_HEAD_SHAPES;
         layer++) {
        const struct heads heads = heads_of_layer(model, layer);
        if (heads_are_possible(heads))
            count = heads_add(shapes, count, heads);
    }
    return count;
}
