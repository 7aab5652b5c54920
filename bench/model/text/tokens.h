/* Token ids, and the ways to get them without a tokenizer. */
#ifndef QB_BENCH_MODEL_TEXT_TOKENS_H
#define QB_BENCH_MODEL_TEXT_TOKENS_H

#include "loaders/gguf.h"

enum { TOKENS_MAX = 1 << 17, TOKENS_MAX_FILE_BYTES = 16 << 20 };

/* One or more sequences, one after another. It starts zeroed. */
struct tokens {
    uint32_t *ids;
    size_t count;
    size_t *starts; /* of each sequence, and then `count` */
    size_t sequences;
};

/* Adds a sequence, and returns its copy of the ids. */
uint32_t *tokens_add(struct tokens *tokens, const uint32_t *ids, size_t count);
void tokens_free(struct tokens *tokens);

static inline size_t tokens_length(const struct tokens *tokens, size_t sequence)
{
    return tokens->starts[sequence + 1] - tokens->starts[sequence];
}

size_t tokens_longest(const struct tokens *tokens);

/* Ids in decimal, between spaces, commas or brackets. Exits on anything else. */
struct tokens tokens_read(const char *path, size_t vocabulary);

/* At most `count` ids below `vocabulary`, which are the same on every machine: an ASCII text,
 * spelled with the longest of the file's own tokens. That is close to what its tokenizer makes. For
 * a file that lists none they are random, and the result is false. */
bool tokens_spell(struct tokens *tokens, const struct qb_gguf *file, size_t vocabulary,
                  const char *text, size_t count, uint64_t seed);

#endif
