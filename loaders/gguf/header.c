/* The header of one file: magic, version, two counts, metadata, the tensor table, padding. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "kernels/memory.h"
#include "loaders/gguf/parts.h"

/* The fewest bytes that each can take: a count is checked against them before allocating. */
enum { LEAST_ENTRY = 13, LEAST_TENSOR = 24 };

static const struct qb_type unknown_type = {
    .name = "unknown", .id = UINT32_MAX, .block_elements = 1};

static bool open_shard(struct qb_gguf_shard *shard, const char *path, struct qb_error *error)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    shard->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (shard->fd < 0 || fstat(shard->fd, &status) != 0 || !(shard->path = strdup(path)))
        return qb_fail(error, "cannot open: %s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return qb_fail(error, "this is a directory; give the path of a .gguf file");
    if (!S_ISREG(status.st_mode))
        return qb_fail(error, "this is a pipe or a device; a model must be a regular file");
    shard->size = (uint64_t)status.st_size;
    return shard->size > 0 || qb_fail(error, "the file is empty (an incomplete download?)");
}

static bool read_version(struct qb_cursor *cursor, struct qb_gguf_shard *shard)
{
    char start[64];
    size_t size = qb_min(sizeof start, shard->size);
    if (!qb_read_at(shard, 0, size, start, cursor->error))
        return false;
    if (memcmp(start, "GGUF", qb_min(size, 4)) != 0)
        return qb_fail(cursor->error, "not a GGUF file: %s", qb_gguf_identify(start, size));
    if (!qb_cursor_skip(cursor, 4, 1) || !qb_cursor_bytes(cursor, 4, &shard->version))
        return false;
    shard->big_endian = (shard->version & 0xFFFF) == 0;
    if (shard->big_endian)
        qb_reverse_bytes(&shard->version, 4);
    return shard->version == 2 || shard->version == 3 ||
           qb_fail(cursor->error,
                   "GGUF version %" PRIu32 " is not supported, only versions 2 and 3",
                   shard->version);
}

static bool read_alignment(struct qb_gguf *file, struct qb_error *error)
{
    const struct qb_gguf_entry *entry = qb_gguf_entry(file, "general.alignment");
    if (entry && entry->kind != QB_GGUF_U32)
        return qb_fail(error, "general.alignment is stored as %s, and must be u32",
                       qb_gguf_kind_names[entry->kind]);
    uint32_t alignment = entry ? (uint32_t)entry->natural : QB_GGUF_DEFAULT_ALIGNMENT;
    if (__builtin_popcount(alignment) != 1 || alignment > QB_GGUF_MAX_ALIGNMENT)
        return qb_fail(error, "general.alignment is %" PRIu32 ", not a power of two up to %d",
                       alignment, QB_GGUF_MAX_ALIGNMENT);
    file->shards->alignment = alignment;
    return true;
}

static bool read_metadata(struct qb_cursor *cursor, size_t count, struct qb_gguf *file)
{
    cursor->section = "metadata";
    if (!qb_cursor_expect(cursor, count, LEAST_ENTRY))
        return false;
    file->entries = calloc(qb_max(count, 1), sizeof *file->entries);
    if (!file->entries)
        return qb_fail(cursor->error, "out of memory for %zu keys", count);
    while (file->entry_count < count)
        if (!qb_gguf_read_entry(cursor, &file->entries[file->entry_count++]))
            return false;
    return read_alignment(file, cursor->error);
}

/* Reads what follows a tensor's name. */
static bool read_tensor(struct qb_cursor *cursor, struct qb_gguf_tensor *tensor)
{
    uint64_t rank, extents[QB_MAX_RANK] = {0}, id = 0;
    if (!qb_cursor_number(cursor, 4, &rank))
        return false;
    /* Too high a rank goes straight to the constructor, which refuses it. */
    if (rank <= QB_MAX_RANK) {
        for (size_t i = 0; i < rank; i++)
            if (!qb_cursor_number(cursor, 8, &extents[i]))
                return false;
        if (!qb_cursor_number(cursor, 4, &id) || !qb_cursor_number(cursor, 8, &tensor->offset))
            return false;
    }
    tensor->stored_type = (uint32_t)id;
    const struct qb_type *type = id <= UINT16_MAX ? qb_type_by_id(tensor->stored_type) : NULL;
    return qb_tensor_init(&tensor->tensor, type ? type : &unknown_type, QB_LAYOUT_ROWS,
                          (uint32_t)rank, extents, cursor->error);
}

static bool read_table(struct qb_cursor *cursor, size_t count, struct qb_gguf *file)
{
    cursor->section = "tensor table";
    if (!qb_cursor_expect(cursor, count, LEAST_TENSOR))
        return false;
    file->tensors = calloc(qb_max(count, 1), sizeof *file->tensors);
    if (!file->tensors)
        return qb_fail(cursor->error, "out of memory for %zu tensors", count);
    while (file->tensor_count < count) {
        struct qb_gguf_tensor *tensor = &file->tensors[file->tensor_count++];
        if (!qb_cursor_name(cursor, &tensor->name))
            return false;
        if (!read_tensor(cursor, tensor))
            return qb_fail(cursor->error, "tensor " QB_NAME ": %s", tensor->name,
                           cursor->error->message);
    }
    file->shards->data_offset = qb_round_up(cursor->position, file->shards->alignment);
    return true;
}

bool qb_gguf_read_header(struct qb_gguf *file, const char *path, struct qb_error *problem,
                         struct qb_error *error)
{
    *file = (struct qb_gguf){.shards = calloc(1, sizeof *file->shards)};
    if (!file->shards)
        return qb_fail(error, "out of memory");
    file->shard_count = 1;

    struct qb_cursor cursor = {.file = file->shards, .error = error, .section = "header"};
    uint64_t tensors, keys;
    if (!open_shard(file->shards, path, error) || !read_version(&cursor, file->shards) ||
        !qb_cursor_count(&cursor, "tensors", QB_GGUF_MAX_TENSORS, &tensors) ||
        !qb_cursor_count(&cursor, "keys", QB_GGUF_MAX_KEYS, &keys) ||
        !read_metadata(&cursor, keys, file) || !read_table(&cursor, tensors, file) ||
        !qb_gguf_check_names(file, error))
        return false;

    qb_gguf_place_tensors(file, problem);
    for (size_t i = 0; i < file->tensor_count; i++)
        file->tensors[i].offset += file->shards->data_offset;
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool check_distinct(const char **names, size_t count, const char *what,
                           struct qb_error *error)
{
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            return qb_fail(error, "%s " QB_NAME " appears more than once", what, names[i]);
    return true;
}

bool qb_gguf_check_names(const struct qb_gguf *model, struct qb_error *error)
{
    const char **keys = calloc(model->entry_count + model->tensor_count + 1, sizeof *keys);
    if (!keys)
        return qb_fail(error, "out of memory");
    const char **names = keys + model->entry_count;
    for (size_t i = 0; i < model->entry_count; i++)
        keys[i] = model->entries[i].key;
    for (size_t i = 0; i < model->tensor_count; i++)
        names[i] = model->tensors[i].name;
    bool distinct = check_distinct(keys, model->entry_count, "key", error) &&
                    check_distinct(names, model->tensor_count, "tensor", error);
    free(keys);
    return distinct;
}
