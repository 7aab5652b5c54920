/* Metadata: reading entries, passing over long values, and looking keys up. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/half.h"
#include "kernels/memory.h"
#include "loaders/gguf/parts.h"

const char *const qb_gguf_kind_names[QB_GGUF_KIND_COUNT] = {
    "u8", "i8", "u16", "i16", "u32", "i32", "f32", "bool", "string", "array", "u64", "i64", "f64"};

size_t qb_gguf_kind_size(enum qb_gguf_kind kind)
{
    static const uint8_t sizes[QB_GGUF_KIND_COUNT] = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};
    return sizes[kind];
}

/* Values of one kind, one after another. */
struct run {
    enum qb_gguf_kind kind;
    uint64_t count;
};

static bool read_kind(struct qb_cursor *cursor, enum qb_gguf_kind *kind)
{
    uint64_t number;
    if (!qb_cursor_number(cursor, 4, &number))
        return false;
    if (number >= QB_GGUF_KIND_COUNT)
        return qb_fail(cursor->error,
                       "unknown value type %" PRIu64 " at byte %" PRIu64 " (a damaged file?)",
                       number, cursor->position - 4);
    *kind = (enum qb_gguf_kind)number;
    return true;
}

/* Reads what precedes the bytes of a string or the items of an array. */
static bool open_run(struct qb_cursor *cursor, enum qb_gguf_kind kind, struct run *run,
                     struct qb_output *copy)
{
    bool array = kind == QB_GGUF_ARRAY;
    run->kind = QB_GGUF_U8;
    if (array ? !read_kind(cursor, &run->kind) ||
                    !qb_cursor_count(cursor, "items in an array", QB_GGUF_MAX_ITEMS, &run->count)
              : !qb_cursor_count(cursor, "bytes in a string", QB_GGUF_MAX_STRING, &run->count))
        return false;
    if (!qb_cursor_expect(cursor, run->count, qb_gguf_kind_size(run->kind)))
        return false;
    if (copy && array && !qb_output_write(copy, &(uint32_t){run->kind}, 4, cursor->error))
        return false;
    return !copy || qb_output_write(copy, &run->count, 8, cursor->error);
}

static bool walk_numbers(struct qb_cursor *cursor, struct run run, struct qb_output *copy)
{
    size_t size = qb_gguf_kind_size(run.kind);
    if (!copy)
        return qb_cursor_skip(cursor, run.count, size);
    uint8_t chunk[4096];
    for (size_t left = run.count * size, part; left; left -= part) {
        part = qb_min(left, sizeof chunk);
        if (!qb_cursor_bytes(cursor, part, chunk))
            return false;
        for (size_t at = 0; cursor->file->big_endian && at < part; at += size)
            qb_reverse_bytes(chunk + at, size);
        if (!qb_output_write(copy, chunk, part, cursor->error))
            return false;
    }
    return true;
}

/* `outermost` lies inside `depth` arrays. */
static bool walk(struct qb_cursor *cursor, struct run outermost, size_t depth,
                 struct qb_output *copy)
{
    struct run stack[QB_GGUF_MAX_NESTING + 2]; /* the value, its arrays, and a string */
    stack[depth] = outermost;
    for (size_t top = depth;;) {
        struct run *run = &stack[top];
        if (run->kind != QB_GGUF_STRING && run->kind != QB_GGUF_ARRAY) {
            if (!walk_numbers(cursor, *run, copy))
                return false;
        } else if (run->count > 0) {
            if (run->kind == QB_GGUF_ARRAY && top == QB_GGUF_MAX_NESTING)
                return qb_fail(cursor->error, "arrays are nested deeper than the limit of %d",
                               QB_GGUF_MAX_NESTING);
            run->count--;
            if (!open_run(cursor, run->kind, &stack[++top], copy))
                return false;
            continue;
        }
        if (top-- == depth)
            return true;
    }
}

bool qb_gguf_walk_value(struct qb_cursor *cursor, enum qb_gguf_kind kind, struct qb_output *copy)
{
    return walk(cursor, (struct run){kind, 1}, 0, copy);
}

static bool read_number(struct qb_cursor *cursor, struct qb_gguf_entry *entry)
{
    size_t size = qb_gguf_kind_size(entry->kind);
    if (!qb_cursor_number(cursor, size, &entry->natural))
        return false;
    uint64_t sign = (uint64_t)1 << (8 * size - 1);
    if (qb_gguf_is_signed(entry->kind))
        entry->natural = (entry->natural ^ sign) - sign;
    else if (entry->kind == QB_GGUF_F32)
        entry->real = qb_bits_float((uint32_t)entry->natural);
    else if (entry->kind == QB_GGUF_BOOL)
        entry->natural = entry->natural != 0;
    return true;
}

static bool read_value(struct qb_cursor *cursor, struct qb_gguf_entry *entry)
{
    entry->offset = cursor->position;
    if (entry->kind != QB_GGUF_STRING && entry->kind != QB_GGUF_ARRAY)
        return read_number(cursor, entry);

    struct run run;
    if (!open_run(cursor, entry->kind, &run, NULL))
        return false;
    entry->item_kind = run.kind;
    entry->length = run.count;
    if (entry->kind == QB_GGUF_ARRAY)
        return walk(cursor, run, 1, NULL);
    size_t kept = qb_min(run.count, QB_GGUF_SHORT_STRING);
    return qb_cursor_text(cursor, kept, &entry->text) &&
           qb_cursor_skip(cursor, run.count - kept, 1);
}

bool qb_gguf_read_entry(struct qb_cursor *cursor, struct qb_gguf_entry *entry)
{
    return qb_cursor_name(cursor, &entry->key) &&
           ((read_kind(cursor, &entry->kind) && read_value(cursor, entry)) ||
            qb_fail(cursor->error, "key " QB_NAME ": %s", entry->key, cursor->error->message));
}

bool qb_gguf_items(const struct qb_gguf *model, const struct qb_gguf_entry *array, size_t first,
                   size_t count, struct qb_gguf_entry *items, struct qb_error *error)
{
    for (size_t i = 0; i < count; i++)
        items[i] = (struct qb_gguf_entry){.kind = array->item_kind};
    if (array->kind != QB_GGUF_ARRAY || count > array->length || first > array->length - count)
        return qb_fail(error, "key " QB_NAME " has no item %zu", array->key, first + count - 1);
    struct qb_cursor cursor = {.file = model->shards,
                               .error = error,
                               .section = "metadata",
                               .position = array->offset + qb_gguf_kind_size(QB_GGUF_ARRAY)};
    bool read = walk(&cursor, (struct run){array->item_kind, first}, 1, NULL);
    for (size_t i = 0; read && i < count; i++)
        read = read_value(&cursor, &items[i]);
    for (size_t i = 0; !read && i < count; i++) {
        free(items[i].text);
        items[i].text = NULL;
    }
    return read;
}

bool qb_gguf_item(const struct qb_gguf *model, const struct qb_gguf_entry *array, size_t index,
                  struct qb_gguf_entry *item, struct qb_error *error)
{
    return qb_gguf_items(model, array, index, 1, item, error);
}

const struct qb_gguf_entry *qb_gguf_entry(const struct qb_gguf *model, const char *key)
{
    for (size_t i = 0; i < model->entry_count; i++)
        if (strcmp(model->entries[i].key, key) == 0)
            return &model->entries[i];
    return NULL;
}

static bool is_number(const struct qb_gguf_entry *entry)
{
    return entry && entry->kind != QB_GGUF_STRING && entry->kind != QB_GGUF_ARRAY;
}

bool qb_gguf_natural(const struct qb_gguf *model, const char *key, uint64_t *value)
{
    const struct qb_gguf_entry *entry = qb_gguf_entry(model, key);
    if (!is_number(entry) || qb_gguf_is_real(entry->kind) ||
        (qb_gguf_is_signed(entry->kind) && entry->integer < 0))
        return false;
    *value = entry->natural;
    return true;
}

bool qb_gguf_real(const struct qb_gguf *model, const char *key, double *value)
{
    const struct qb_gguf_entry *entry = qb_gguf_entry(model, key);
    if (!is_number(entry) || entry->kind == QB_GGUF_BOOL)
        return false;
    if (qb_gguf_is_real(entry->kind))
        *value = entry->real;
    else
        *value = qb_gguf_is_signed(entry->kind) ? (double)entry->integer : (double)entry->natural;
    return true;
}

const char *qb_gguf_string(const struct qb_gguf *model, const char *key)
{
    const struct qb_gguf_entry *entry = qb_gguf_entry(model, key);
    return entry && entry->length <= QB_GGUF_SHORT_STRING ? entry->text : NULL;
}
