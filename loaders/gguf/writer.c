#include "loaders/gguf_writer.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/half.h"
#include "kernels/memory.h"
#include "loaders/gguf/parts.h"

static bool write_number(struct qb_output *output, uint64_t number, size_t size,
                         struct qb_error *error)
{
    return qb_output_write(output, &number, size, error);
}

static bool write_string(struct qb_output *output, const char *text, struct qb_error *error)
{
    return write_number(output, strlen(text), 8, error) &&
           qb_output_write(output, text, strlen(text), error);
}

static bool write_padding(struct qb_output *output, struct qb_error *error)
{
    static const uint8_t zeros[QB_GGUF_DEFAULT_ALIGNMENT];
    return qb_output_write(output, zeros,
                           qb_round_up(output->written, sizeof zeros) - output->written, error);
}

static bool write_entry(struct qb_output *output, const struct qb_gguf_entry *entry,
                        const struct qb_gguf_shard *source, struct qb_error *error)
{
    if (!write_string(output, entry->key, error) || !write_number(output, entry->kind, 4, error))
        return false;
    if (entry->offset) {
        struct qb_cursor cursor = {
            .file = source, .error = error, .section = "metadata", .position = entry->offset};
        if (qb_gguf_walk_value(&cursor, entry->kind, output))
            return true;
        return !ferror(output->stream) &&
               qb_fail(error, "%.400s: %s", source->path, error->message);
    }
    if (entry->kind == QB_GGUF_ARRAY)
        return write_number(output, QB_GGUF_STRING, 4, error) &&
               write_number(output, 1, 8, error) && write_string(output, entry->text, error);
    if (entry->kind == QB_GGUF_STRING)
        return write_string(output, entry->text, error);
    uint64_t bits = entry->kind == QB_GGUF_F32 ? qb_float_bits((float)entry->real) : entry->natural;
    return write_number(output, bits, qb_gguf_kind_size(entry->kind), error);
}

/* Also finds the size of the data section. */
static bool write_table(struct qb_output *output, const struct qb_gguf_contents *contents,
                        uint64_t *offset, struct qb_error *error)
{
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const struct qb_tensor *tensor = &contents->tensors[i].tensor;
        if (!qb_tensor_require_layout(tensor, QB_LAYOUT_ROWS, "the GGUF writer", error) ||
            !write_string(output, contents->tensors[i].name, error) ||
            !write_number(output, tensor->rank, 4, error) ||
            !qb_output_write(output, tensor->extents, tensor->rank * sizeof *tensor->extents,
                             error) ||
            !write_number(output, tensor->type->id & UINT16_MAX, 4, error) ||
            !write_number(output, *offset, 8, error))
            return false;
        *offset += qb_round_up(tensor->bytes, QB_GGUF_DEFAULT_ALIGNMENT);
    }
    return true;
}

static bool write_header(struct qb_output *output, const struct qb_gguf_contents *contents,
                         struct qb_error *error)
{
    if (!qb_output_write(output, "GGUF", 4, error) || !write_number(output, 3, 4, error) ||
        !write_number(output, contents->tensor_count, 8, error) ||
        !write_number(output, contents->entry_count, 8, error))
        return false;
    for (size_t i = 0; i < contents->entry_count; i++)
        if (!write_entry(output, &contents->entries[i], contents->source, error))
            return false;
    uint64_t data_size = 0;
    return write_table(output, contents, &data_size, error) && write_padding(output, error) &&
           qb_output_reserve(output, data_size, error);
}

static bool write_payloads(struct qb_output *output, const struct qb_gguf_contents *contents,
                           void *chunk, struct qb_error *error)
{
    for (size_t i = 0; i < contents->tensor_count; i++) {
        const struct qb_tensor *tensor = &contents->tensors[i].tensor;
        for (size_t first = 0; first < tensor->elements; first += QB_GGUF_CHUNK) {
            size_t count = qb_min(QB_GGUF_CHUNK, tensor->elements - first);
            if (!contents->fill(contents->context, i, first, count, chunk, error) ||
                !qb_output_write(output, chunk, qb_type_bytes(tensor->type, count), error))
                return false;
        }
        if (!write_padding(output, error))
            return false;
    }
    return true;
}

bool qb_gguf_write(const char *path, const struct qb_gguf_contents *contents,
                   struct qb_error *error)
{
    void *chunk = malloc(QB_GGUF_CHUNK * sizeof(double));
    if (!chunk)
        return qb_fail(error, "out of memory");
    struct qb_output output;
    bool written = qb_output_open(&output, path, error) && write_header(&output, contents, error) &&
                   write_payloads(&output, contents, chunk, error) &&
                   qb_output_commit(&output, error);
    qb_output_discard(&output);
    free(chunk);
    return written;
}
