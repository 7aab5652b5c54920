/* Reading a header field by field, through a small buffer, in the file's byte order. */
#ifndef QB_LOADERS_GGUF_CURSOR_H
#define QB_LOADERS_GGUF_CURSOR_H

#include "loaders/gguf.h"

/* How a message quotes a name, so that a long one leaves room for the cause. */
#define QB_NAME "'%.200s'"

struct qb_cursor {
    const struct qb_gguf_shard *file;
    struct qb_error *error;
    const char *section; /* for messages: "metadata" */
    uint64_t position;   /* never beyond the file's size */
    uint64_t buffer_start, buffer_end;
    uint8_t buffer[16384];
};

/* Reads exactly `size` bytes from a range that the file had when it was opened. */
bool qb_read_at(const struct qb_gguf_shard *file, uint64_t offset, size_t size, void *bytes,
                struct qb_error *error);

void qb_reverse_bytes(void *bytes, size_t size);

/* Fails unless the rest of the file has room for `count` items of `size` bytes. */
bool qb_cursor_expect(struct qb_cursor *cursor, uint64_t count, size_t size);
bool qb_cursor_skip(struct qb_cursor *cursor, uint64_t count, size_t size);
bool qb_cursor_bytes(struct qb_cursor *cursor, size_t size, void *bytes);
/* An unsigned number of 1 to 8 bytes. */
bool qb_cursor_number(struct qb_cursor *cursor, size_t size, uint64_t *number);
/* A 64-bit count of `what`, up to `limit`. */
bool qb_cursor_count(struct qb_cursor *cursor, const char *what, uint64_t limit, uint64_t *count);
/* `size` bytes and a NUL, in fresh memory. The caller frees `*text` even after a failure. */
bool qb_cursor_text(struct qb_cursor *cursor, size_t size, char **text);
/* Likewise a key or a tensor's name, less the NULs that some writers end it with. */
bool qb_cursor_name(struct qb_cursor *cursor, char **name);

#endif
