/* A model as safetensors, with its quantized matrices in the `nbits` layout. */
#ifndef QB_LOADERS_EXPORT_NBITS_H
#define QB_LOADERS_EXPORT_NBITS_H

#include "kernels/nbits_check.h"
#include "loaders/gguf.h"

/* What became of one tensor. */
struct qb_exported {
    bool repacked; /* else it was carried over: as it is, or as F32 if its type is packed */
    struct qb_nbits_format format;
    struct qb_nbits_loss loss;
    uint64_t bytes;
};

/* Streams the model into `path`, checking every value that is written, and fills one of `tensors`
 * for each of the model's. Embedding tables get integer zero points, which GatherBlockQuantized
 * needs; with `all_integer`, so does every matrix. */
bool qb_export_nbits(const struct qb_gguf *model, const char *path, bool all_integer,
                     struct qb_exported *tensors, struct qb_error *error);

#endif
