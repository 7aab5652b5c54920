/* Where token ids come from. There is no tokenizer. */
#ifndef QB_BENCH_MODEL_TOKENS_H
#define QB_BENCH_MODEL_TOKENS_H

#include "bench/model/instance.h"

enum { TOKENS_MAX = 1 << 17, TOKENS_MAX_FILE_BYTES = 16 << 20 };

struct tokens {
    uint32_t *ids; /* to be freed */
    size_t count;
};

/* Ids in decimal, between spaces, commas or brackets. Exits on anything else. */
struct tokens tokens_read(const char *path, size_t vocabulary);

/* Uniformly random ids, after the model's first token if it names one. */
struct tokens tokens_draw(const struct network *network, size_t count, uint64_t seed);

/* Replaces all but the first by what the instance's first `layers` layers write after it. */
bool tokens_sample(struct tokens *tokens, struct instance *instance, size_t layers, size_t threads,
                   uint64_t seed, struct gate_verdict *verdict);

#endif
