/* What differs between ggml and its fork in ik_llama.cpp. adapter.c is linked with one of them. */
#ifndef QB_BENCH_BACKENDS_GGML_FLAVOUR_H
#define QB_BENCH_BACKENDS_GGML_FLAVOUR_H

#include <ggml.h>

#include "bench/backends/support.h"

extern const char flavour_name[];
const char *flavour_version(void);

/* The instructions that the library was built for, as enum qb_feature. Both flavours tell the x86
 * ones alike, so adapter.c adds those to the Arm ones. */
unsigned adapter_features(void);
unsigned flavour_arm_features(void);

bool flavour_multiplies(uint32_t type);

/* Moves a tensor into the library's own layout, in memory to give to flavour_release(). Returns
 * NULL, and leaves the tensor, if it has none for that type and shape. */
void *flavour_repack(struct ggml_tensor *weights);
void flavour_release(void *memory);

/* Sets the roundings, and `warning` if there is something to warn of. */
void flavour_describe(uint32_t type, bool repacked, size_t m, struct qb_plan *plan);

/* Why the library cannot do this attention, or NULL. Sets the roundings if it can. */
const char *flavour_plan_attention(const struct qb_attention *attention,
                                   struct qb_attention_plan *plan);
/* Its node. `mask` and `row_lists` may be NULL. */
struct ggml_tensor *flavour_attend(struct ggml_context *memory,
                                   const struct qb_attention *attention,
                                   struct ggml_tensor *const qkv[3], struct ggml_tensor *mask,
                                   struct ggml_tensor *row_lists);

#endif
