/* Where the payloads lie. A file does not record their sizes, so the distances between them are the
 * only sign that a type id or the alignment does not mean what it seems to. Hence no gap passes. */
#include <inttypes.h>
#include <stdlib.h>

#include "kernels/memory.h"
#include "loaders/gguf/parts.h"

/* A tensor that is not empty, and the distance to the next one or to the end of the file. */
struct slot {
    struct qb_gguf_tensor *tensor;
    uint64_t room;
    bool last;
};

static int compare_offsets(const void *a, const void *b)
{
    const struct qb_gguf_tensor *x = ((const struct slot *)a)->tensor,
                                *y = ((const struct slot *)b)->tensor;
    if (x->offset != y->offset)
        return x->offset < y->offset ? -1 : 1;
    return (x > y) - (x < y);
}

static size_t find_slots(const struct qb_gguf *file, struct slot *slots)
{
    size_t count = 0;
    for (size_t i = 0; i < file->tensor_count; i++)
        if (file->tensors[i].tensor.bytes > 0)
            slots[count++].tensor = &file->tensors[i];
        else
            file->tensors[i].offset = 0; /* whatever it was, it is now inside the data section */
    qsort(slots, count, sizeof *slots, compare_offsets);

    const struct qb_gguf_shard *shard = file->shards;
    uint64_t data_size = shard->size - qb_min(shard->data_offset, shard->size);
    for (size_t i = 0; i < count; i++) {
        slots[i].last = i + 1 == count;
        uint64_t end = slots[i].last ? data_size : slots[i + 1].tensor->offset;
        slots[i].room = end - qb_min(slots[i].tensor->offset, end);
    }
    return count;
}

static bool fills(struct slot slot, size_t bytes, size_t alignment)
{
    return slot.room == qb_round_up(bytes, alignment) || (slot.last && slot.room == bytes);
}

/* Whether a tensor of type `id` fills its room as blocks of another size, and not as its own. */
static bool fits_instead(struct slot slot, uint32_t id, size_t block_elements, size_t block_bytes,
                         size_t alignment)
{
    const struct qb_tensor *tensor = &slot.tensor->tensor;
    return tensor->type->id == id && tensor->extents[0] % block_elements == 0 &&
           fills(slot, tensor->elements / block_elements * block_bytes, alignment) &&
           !fills(slot, tensor->bytes, alignment);
}

static bool retype(struct qb_gguf *file, uint32_t id, const struct qb_type *type,
                   struct qb_error *error)
{
    for (size_t i = 0; i < file->tensor_count; i++) {
        struct qb_tensor *tensor = &file->tensors[i].tensor;
        if (tensor->type->id == id &&
            !qb_tensor_init(tensor, type, QB_LAYOUT_ROWS, tensor->rank, tensor->extents, error))
            return qb_fail(error, "tensor " QB_NAME ": %s", file->tensors[i].name, error->message);
    }
    return true;
}

/* Padding can hide the difference in a small tensor, so one clear case decides for the file. */
static bool settle_layouts(struct qb_gguf *file, const struct slot *slots, size_t count,
                           struct qb_error *error)
{
    const struct qb_type *tencent = qb_type_by_id(QB_Q1_0_TENCENT);
    size_t alignment = file->shards->alignment;
    for (size_t i = 0; i < count; i++) {
        if (fits_instead(slots[i], QB_Q1_0, tencent->block_elements, tencent->block_bytes,
                         alignment) &&
            !retype(file, QB_Q1_0, tencent, error))
            return false;
        if (fits_instead(slots[i], QB_Q2_0, 128, 34, alignment))
            return qb_fail(error,
                           "tensor " QB_NAME " has %" PRIu64
                           " bytes where Q2_0 needs %zu: it is in PrismML's early layout, with one "
                           "scale for 128 values, which is not supported",
                           slots[i].tensor->name, slots[i].room, slots[i].tensor->tensor.bytes);
    }
    return true;
}

static bool check_slots(struct qb_gguf_shard *shard, const struct slot *slots, size_t count,
                        struct qb_error *error)
{
    uint64_t expected = 0, end = 0;
    for (size_t i = 0; i < count; i++) {
        const struct qb_gguf_tensor *tensor = slots[i].tensor;
        if (tensor->offset < end)
            return qb_fail(error,
                           "tensors " QB_NAME " and " QB_NAME " overlap by %" PRIu64 " bytes",
                           slots[i - 1].tensor->name, tensor->name, end - tensor->offset);
        if (tensor->offset != expected)
            return qb_fail(error,
                           "tensor " QB_NAME " has offset %" PRIu64
                           " where an alignment of %" PRIu32 " puts it at %" PRIu64
                           "; the file is damaged, or padded otherwise than it declares",
                           tensor->name, tensor->offset, shard->alignment, expected);
        if (tensor->tensor.bytes >
            INT64_MAX - shard->data_offset - qb_min(expected, INT64_MAX - shard->data_offset))
            return qb_fail(error, "tensor " QB_NAME " ends beyond the largest possible file",
                           tensor->name);
        end = expected + tensor->tensor.bytes;
        expected = qb_round_up(end, shard->alignment);
    }
    shard->data_end = shard->data_offset + expected;

    for (size_t i = 0; i < count; i++)
        if (shard->data_offset + slots[i].tensor->offset + slots[i].tensor->tensor.bytes >
            shard->size)
            return qb_fail(error,
                           "truncated in tensor " QB_NAME ": the file needs %" PRIu64
                           " bytes and has %" PRIu64 " (an incomplete download?)",
                           slots[i].tensor->name, shard->data_offset + end, shard->size);
    return true;
}

static bool check_type(const struct qb_gguf *file, const struct qb_gguf_tensor *tensor,
                       struct qb_error *error)
{
    const struct qb_type *type = tensor->tensor.type;
    if (!qb_gguf_is_known(tensor))
        return qb_gguf_refuse_type(tensor->stored_type, error);
    return !file->shards->big_endian || qb_gguf_can_swap(type) ||
           qb_fail(error, "%s has no defined big-endian layout; use a little-endian file",
                   type->name);
}

bool qb_gguf_place_tensors(struct qb_gguf *file, struct qb_error *error)
{
    for (size_t i = 0; i < file->tensor_count; i++)
        if (!check_type(file, &file->tensors[i], error))
            return qb_fail(error, "tensor " QB_NAME ": %s", file->tensors[i].name, error->message);
    struct slot *slots = calloc(file->tensor_count + 1, sizeof *slots);
    if (!slots)
        return qb_fail(error, "out of memory");
    size_t count = find_slots(file, slots);
    bool placed =
        settle_layouts(file, slots, count, error) && check_slots(file->shards, slots, count, error);
    free(slots);
    return placed;
}
