/* Load policies: the ways to bring a model's tensors into memory. */
#ifndef QB_LOADERS_LOAD_H
#define QB_LOADERS_LOAD_H

#include "kernels/layout.h"
#include "loaders/gguf.h"

struct qb_load_options {
    const struct qb_policy *policy;
    enum qb_target target;
    unsigned features;               /* of the CPU: for decoding, and for the choice of layout */
    int threads;                     /* OpenMP threads; 0 counts as 1 */
    void (*on_tensor)(size_t index); /* or NULL; a thread calls it as it turns to a tensor */
};

struct qb_loaded {
    const struct qb_gguf *model;
    struct qb_tensor *tensors; /* one for each of the model's */

    /* What holds their data: one block, a mapping for each shard, or else a block for each. */
    void *arena;
    struct qb_mapping *mappings;
};

struct qb_policy {
    const char *name;
    const char *decodes_to; /* a type's name; NULL if each tensor keeps its type */
    bool repacks;           /* into the layout that qb_layout_for() gives the target */
    bool to_nbits;          /* packed tensors go into layout `nbits`, for any target */
    bool baseline;          /* a mistake that other loaders make, on one thread, for comparison */

    /* Fills `loaded->tensors`, which are planned and have no data yet. */
    bool (*load)(struct qb_loaded *loaded, const struct qb_load_options *options,
                 struct qb_error *error);
    /* Optional: why it cannot load a model, and the most that it holds besides the result. */
    bool (*supports)(const struct qb_gguf *model, struct qb_error *error);
    uint64_t (*extra_bytes)(const struct qb_gguf *model);
};

extern const struct qb_policy qb_policies[];
extern const size_t qb_policy_count;

/* In any letter case. NULL, with the choices in `error`, if there is no such policy. */
const struct qb_policy *qb_policy_by_name(const char *name, struct qb_error *error);
bool qb_policy_supports(const struct qb_policy *policy, const struct qb_gguf *model,
                        struct qb_error *error);

/* The type, shape and layout that a load gives `stored`, with no data. */
struct qb_tensor qb_load_plan(const struct qb_tensor *stored,
                              const struct qb_load_options *options);

/* The memory that the load will fill at its peak, to within its scratch space. */
uint64_t qb_load_bytes_needed(const struct qb_gguf *model, const struct qb_load_options *options);

/* `model` must stay open until qb_unload(). After a failure nothing needs unloading. */
bool qb_load(struct qb_loaded *loaded, const struct qb_gguf *model,
             const struct qb_load_options *options, struct qb_error *error);
void qb_unload(struct qb_loaded *loaded);

/* Whether all that was read from the tensors so far was the file's. What a mapped file loses by
 * shrinking reads as zeros instead of raising SIGBUS, so ask after use. */
bool qb_loaded_intact(const struct qb_loaded *loaded, struct qb_error *error);

/* Copies a range of a tensor's bytes to the buffer of a device, which reads blocks as GGUF has
 * them. A tensor in any other layout is refused by name. */
bool qb_stage(const struct qb_tensor *tensor, size_t offset, size_t bytes, void *device,
              struct qb_error *error);

/* A run of one tensor's elements. `data` lasts until the visitor returns. */
struct qb_visit {
    const struct qb_gguf_tensor *tensor;
    size_t first, count;
    const struct qb_type *type;
    const void *data;
};
typedef bool qb_visitor(void *user, const struct qb_visit *visit, struct qb_error *error);

/* Streams every element of the model, in order and in constant memory, as `type`: F32, F16, BF16,
 * or NULL for blocks as they are stored. Stops when the visitor returns false. */
bool qb_visit(const struct qb_gguf *model, const struct qb_type *type, unsigned features,
              qb_visitor *visitor, void *user, struct qb_error *error);

struct qb_model_size {
    uint64_t elements, payload_bytes, file_bytes;
    uint64_t most_elements, most_bytes; /* in any one tensor */
};
struct qb_model_size qb_model_size(const struct qb_gguf *model);

#endif
