#include "loaders/gguf/cursor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/memory.h"

bool qb_read_at(const struct qb_gguf_shard *file, uint64_t offset, size_t size, void *bytes,
                struct qb_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return qb_fail(error,
                           "the file shrank while it was read: it had %" PRIu64
                           " bytes, and is now truncated before byte %" PRIu64,
                           file->size, offset + done);
        else if (errno != EINTR)
            return qb_fail(error, "cannot read byte %" PRIu64 ": %s", offset + done,
                           strerror(errno));
    }
    return true;
}

void qb_reverse_bytes(void *bytes, size_t size)
{
    for (uint8_t *low = bytes, *high = low + size - 1; low < high; low++, high--) {
        uint8_t byte = *low;
        *low = *high;
        *high = byte;
    }
}

bool qb_cursor_expect(struct qb_cursor *cursor, uint64_t count, size_t size)
{
    return count <= (cursor->file->size - cursor->position) / size ||
           qb_fail(cursor->error,
                   "truncated in the %s: %" PRIu64 " more bytes are needed at byte %" PRIu64
                   ", but the file has %" PRIu64 " in all (an incomplete download?)",
                   cursor->section, count * size, cursor->position, cursor->file->size);
}

bool qb_cursor_skip(struct qb_cursor *cursor, uint64_t count, size_t size)
{
    if (!qb_cursor_expect(cursor, count, size))
        return false;
    cursor->position += count * size;
    return true;
}

static bool refill(struct qb_cursor *cursor)
{
    size_t size = qb_min(sizeof cursor->buffer, cursor->file->size - cursor->position);
    cursor->buffer_start = cursor->position;
    cursor->buffer_end = cursor->position + size;
    return qb_read_at(cursor->file, cursor->position, size, cursor->buffer, cursor->error);
}

bool qb_cursor_bytes(struct qb_cursor *cursor, size_t size, void *bytes)
{
    if (!qb_cursor_expect(cursor, size, 1))
        return false;
    for (size_t done = 0; done < size;) {
        if (cursor->position >= cursor->buffer_end && !refill(cursor))
            return false;
        size_t part = qb_min(size - done, cursor->buffer_end - cursor->position);
        memcpy((char *)bytes + done, cursor->buffer + (cursor->position - cursor->buffer_start),
               part);
        cursor->position += part;
        done += part;
    }
    return true;
}

bool qb_cursor_number(struct qb_cursor *cursor, size_t size, uint64_t *number)
{
    *number = 0;
    if (!qb_cursor_bytes(cursor, size, number))
        return false;
    if (cursor->file->big_endian)
        qb_reverse_bytes(number, size);
    return true;
}

bool qb_cursor_count(struct qb_cursor *cursor, const char *what, uint64_t limit, uint64_t *count)
{
    return qb_cursor_number(cursor, 8, count) &&
           (*count <= limit || qb_fail(cursor->error,
                                       "%" PRIu64 " %s, at byte %" PRIu64
                                       ", is above the limit of %" PRIu64 " (a damaged file?)",
                                       *count, what, cursor->position - 8, limit));
}

bool qb_cursor_text(struct qb_cursor *cursor, size_t size, char **text)
{
    *text = calloc(size + 1, 1);
    return *text ? qb_cursor_bytes(cursor, size, *text) : qb_fail(cursor->error, "out of memory");
}

bool qb_cursor_name(struct qb_cursor *cursor, char **name)
{
    uint64_t size;
    if (!qb_cursor_count(cursor, "bytes in a name", QB_GGUF_MAX_NAME, &size) ||
        !qb_cursor_text(cursor, size, name))
        return false;
    for (size_t i = strlen(*name); i < size; i++)
        if ((*name)[i])
            return qb_fail(cursor->error, "the name that starts " QB_NAME " has a NUL inside it",
                           *name);
    return true;
}
