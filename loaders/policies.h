/* The functions behind the table in load.c. Private to loaders/. */
#ifndef QB_LOADERS_POLICIES_H
#define QB_LOADERS_POLICIES_H

#include "loaders/load.h"

typedef bool qb_load_function(struct qb_loaded *loaded, const struct qb_load_options *options,
                              struct qb_error *error);

/* stream.c */
qb_load_function qb_load_streamed;

/* mapping.c */
qb_load_function qb_load_mapped;
bool qb_mappings_intact(const struct qb_loaded *loaded, struct qb_error *error);
void qb_mappings_release(struct qb_loaded *loaded);

/* baselines.c */
qb_load_function qb_load_whole_file, qb_load_copy, qb_load_boxed;
bool qb_boxed_supports(const struct qb_gguf *model, struct qb_error *error);
uint64_t qb_whole_file_extra_bytes(const struct qb_gguf *model);
uint64_t qb_copy_extra_bytes(const struct qb_gguf *model);
uint64_t qb_boxed_extra_bytes(const struct qb_gguf *model);

static inline void qb_announce_tensor(const struct qb_load_options *options, size_t index)
{
    if (options->on_tensor)
        options->on_tensor(index);
}

#endif
