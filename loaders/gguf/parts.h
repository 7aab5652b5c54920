/* What the files of the reader and the writer share. No message here includes the path. */
#ifndef QB_LOADERS_GGUF_PARTS_H
#define QB_LOADERS_GGUF_PARTS_H

#include "loaders/gguf/cursor.h"
#include "loaders/output.h"

enum { QB_GGUF_DEFAULT_ALIGNMENT = 32 };

/* header.c: reads one file as a model of one shard, which the caller closes even after a failure.
 * What keeps the tensors from being read, but not from being listed, goes to `problem`. */
bool qb_gguf_read_header(struct qb_gguf *file, const char *path, struct qb_error *problem,
                         struct qb_error *error);
/* Fails if two keys, or two tensors, have one name. */
bool qb_gguf_check_names(const struct qb_gguf *model, struct qb_error *error);

/* metadata.c: the bytes in a number of this kind; for a string or an array, the fewest. */
size_t qb_gguf_kind_size(enum qb_gguf_kind kind);
bool qb_gguf_read_entry(struct qb_cursor *cursor, struct qb_gguf_entry *entry);
/* Passes over a value, copying it as little-endian to `copy` unless that is NULL. */
bool qb_gguf_walk_value(struct qb_cursor *cursor, enum qb_gguf_kind kind, struct qb_output *copy);

/* placement.c: checks that the payloads of one file have known types, follow one another and fit.
 * Offsets still count from the data section. Sizes settle which layout a reused type id has. */
bool qb_gguf_place_tensors(struct qb_gguf *file, struct qb_error *error);

/* payload.c */
bool qb_gguf_can_swap(const struct qb_type *type);

/* near_misses.c: say what a file is, given its first bytes, and what an unknown type id is. */
const char *qb_gguf_identify(const char *start, size_t size);
bool qb_gguf_refuse_type(uint32_t id, struct qb_error *error);

#endif
