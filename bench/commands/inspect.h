/* What the two forms of `quantbench inspect` share. */
#ifndef QB_BENCH_COMMANDS_INSPECT_H
#define QB_BENCH_COMMANDS_INSPECT_H

#include "bench/anatomy/anatomy.h"
#include "bench/anatomy/scan.h"

struct inspect_total {
    size_t tensors;
    uint64_t elements, bytes;
};

struct inspect_listing {
    struct qb_gguf model;
    struct qb_error problem;               /* why the tensors cannot be read, or "" */
    char fingerprint[QB_FINGERPRINT_SIZE]; /* "" if there is a problem */
    struct anatomy anatomy;
    struct tensor_scan *scans; /* NULL without --check */
};

/* Over the tensors of `type`, or of every type for NULL. */
struct inspect_total inspect_total(const struct qb_gguf *model, const struct qb_type *type);

/* Whether an entry is an array whose items are shown: one that may have an item for each layer. */
bool inspect_is_short_array(const struct qb_gguf_entry *entry);
/* The caller frees its `text`. */
struct qb_gguf_entry inspect_item(const struct qb_gguf *model, const struct qb_gguf_entry *array,
                                  size_t index);

void inspect_print_text(const struct inspect_listing *listing);
/* The findings of --check alone. */
void inspect_print_check(const struct inspect_listing *listing);
void inspect_print_json(const struct inspect_listing *listing);

#endif
