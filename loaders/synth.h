/* Synthetic models: the tensors and hyperparameters of Qwen3-0.6B, with seeded random weights. */
#ifndef QB_LOADERS_SYNTH_H
#define QB_LOADERS_SYNTH_H

#include "kernels/error.h"
#include "kernels/types.h"

enum { QB_SYNTH_MAX_LAYERS = 1024, QB_SYNTH_MAX_VOCABULARY = 1 << 22 };

/* How the matrices get their types. The norms are always F32. */
enum qb_recipe {
    QB_RECIPE_MIXED,  /* the eleven most common types in turn */
    QB_RECIPE_Q4_K_M, /* Q4_K, with Q6_K where llama-quantize spends more bits */
    QB_RECIPE_LISTED, /* `types` in turn */
};

struct qb_synth {
    size_t layers, vocabulary; /* from 1 to their limits; the real model has 28 and 151,669 */
    uint64_t seed;
    enum qb_recipe recipe;
    const uint32_t *types;
    size_t type_count;
};

extern const struct qb_synth qb_synth_defaults;

/* The same request gives the same bytes on every machine. Under one seed, all types that have a
 * quantizer approximate the same weights. */
bool qb_synth_write(const struct qb_synth *synth, const char *path, struct qb_error *error);

#endif
