/* The GGUF writer: version 3, little-endian, aligned to 32 bytes, in constant memory. */
#ifndef QB_LOADERS_GGUF_WRITER_H
#define QB_LOADERS_GGUF_WRITER_H

#include "loaders/gguf.h"

/* Payloads are asked for in order, in chunks of this many elements but for a tensor's last. */
enum { QB_GGUF_CHUNK = 1 << 16 };

struct qb_gguf_contents {
    /* An entry with an `offset` has its value copied from `source`. One without holds a number or
     * a string itself, or as an array that one string. None may be general.alignment. */
    const struct qb_gguf_entry *entries;
    size_t entry_count;
    const struct qb_gguf_shard *source;

    const struct qb_gguf_tensor *tensors; /* of which the names, types and shapes count */
    size_t tensor_count;

    /* Produces the `count` elements from `first` of tensor number `index`. */
    bool (*fill)(void *context, size_t index, size_t first, size_t count, void *blocks,
                 struct qb_error *error);
    void *context;
};

/* The file appears whole or not at all. */
bool qb_gguf_write(const char *path, const struct qb_gguf_contents *contents,
                   struct qb_error *error);

#endif
