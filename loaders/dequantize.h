/* Writing a model again with every tensor as F32. */
#ifndef QB_LOADERS_DEQUANTIZE_H
#define QB_LOADERS_DEQUANTIZE_H

#include "loaders/gguf.h"

/* Streams the model into one file, which appears whole or not at all and may not be one of its
 * shards. Metadata is carried over, but for keys that describe the old files' layout. */
bool qb_dequantize(const struct qb_gguf *model, const char *path, struct qb_error *error);

#endif
