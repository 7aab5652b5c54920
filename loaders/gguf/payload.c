/* Reading tensors' blocks. */
#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "loaders/gguf/parts.h"

/* Of the packed types, only those that gguf-convert-endian takes have a big-endian layout. */
bool qb_gguf_can_swap(const struct qb_type *type)
{
    return !qb_type_is_packed(type) || type->id == QB_Q4_0 || type->id == QB_Q8_0 ||
           type->id == QB_Q4_K || type->id == QB_Q6_K;
}

static void swap_blocks(const struct qb_type *type, uint8_t *blocks, size_t bytes)
{
    for (uint8_t *block = blocks; block < blocks + bytes; block += type->block_bytes) {
        if (!qb_type_is_packed(type))
            qb_reverse_bytes(block, type->block_bytes);
        for (size_t i = 0; i < type->halves; i++)
            qb_reverse_bytes(block + type->halves_at + 2 * i, 2);
    }
}

bool qb_gguf_read(const struct qb_gguf *model, const struct qb_gguf_tensor *tensor, size_t first,
                  size_t count, void *blocks, struct qb_error *error)
{
    const struct qb_type *type = tensor->tensor.type;
    assert(first % type->block_elements == 0 && count % type->block_elements == 0);
    assert(first <= tensor->tensor.elements && count <= tensor->tensor.elements - first);

    const struct qb_gguf_shard *shard = &model->shards[tensor->shard];
    size_t bytes = qb_type_bytes(type, count);
    if (!qb_read_at(shard, tensor->offset + qb_type_bytes(type, first), bytes, blocks, error))
        return qb_fail(error, "%.400s: tensor " QB_NAME ": %s", shard->path, tensor->name,
                       error->message);
    if (shard->big_endian && bytes > 0)
        swap_blocks(type, blocks, bytes);
    return true;
}

bool qb_gguf_check_sizes(const struct qb_gguf *model, struct qb_error *error)
{
    for (size_t i = 0; i < model->shard_count; i++) {
        const struct qb_gguf_shard *shard = &model->shards[i];
        struct stat status;
        if (fstat(shard->fd, &status) != 0)
            return qb_fail(error, "%.400s: %s", shard->path, strerror(errno));
        if ((uint64_t)status.st_size < shard->size)
            return qb_fail(error,
                           "%.400s: the file shrank while it was read: truncated from %" PRIu64
                           " bytes to %jd",
                           shard->path, shard->size, (intmax_t)status.st_size);
    }
    return true;
}

/* FNV-1a. */
static void hash_bytes(uint64_t *hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        *hash = (*hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001B3U;
}

static bool hash_tensor(uint64_t *hash, const struct qb_gguf *model,
                        const struct qb_gguf_tensor *stored, struct qb_error *error)
{
    enum { SAMPLE = QB_MAX_BLOCK_ELEMENTS };
    const struct qb_tensor *tensor = &stored->tensor;
    hash_bytes(hash, stored->name, strlen(stored->name) + 1);
    hash_bytes(hash, &tensor->type->id, sizeof tensor->type->id);
    hash_bytes(hash, tensor->extents, sizeof tensor->extents);

    size_t count = tensor->elements < SAMPLE ? tensor->elements : SAMPLE,
           last = tensor->elements - count;
    const size_t starts[] = {0, last / 2 / SAMPLE * SAMPLE, last};
    for (size_t i = 0; i < QB_COUNT(starts); i++) {
        uint8_t blocks[SAMPLE * sizeof(double)] = {0};
        if (!qb_gguf_read(model, stored, starts[i], count, blocks, error))
            return false;
        hash_bytes(hash, blocks, qb_type_bytes(tensor->type, count));
    }
    return true;
}

bool qb_gguf_fingerprint(const struct qb_gguf *model, char text[QB_FINGERPRINT_SIZE],
                         struct qb_error *error)
{
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < model->tensor_count; i++)
        if (!hash_tensor(&hash, model, &model->tensors[i], error))
            return false;
    snprintf(text, QB_FINGERPRINT_SIZE, "%016" PRIx64, hash);
    return true;
}
