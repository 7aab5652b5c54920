#include "loaders/dequantize.h"

#include <stdlib.h>
#include <string.h>

#include "loaders/gguf_writer.h"
#include "loaders/output.h"

struct source {
    const struct qb_gguf *model;
    void *blocks; /* room for a chunk of any type */
};

static bool decode_chunk(void *context, size_t index, size_t first, size_t count, void *values,
                         struct qb_error *error)
{
    const struct source *source = context;
    const struct qb_gguf_tensor *tensor = &source->model->tensors[index];
    if (!qb_gguf_read(source->model, tensor, first, count, source->blocks, error))
        return false;
    qb_decode(tensor->tensor.type, source->blocks, count, values);
    return true;
}

static size_t carry_entries(const struct qb_gguf *model, struct qb_gguf_entry *entries)
{
    size_t count = 0;
    for (size_t i = 0; i < model->entry_count; i++) {
        char *key = model->entries[i].key;
        if (strcmp(key, "general.file_type") == 0) /* where 0 stands for "all F32" */
            entries[count++] = (struct qb_gguf_entry){.key = key, .kind = QB_GGUF_U32};
        else if (strcmp(key, "general.alignment") != 0 && strncmp(key, "split.", 6) != 0)
            entries[count++] = model->entries[i];
    }
    return count;
}

static bool widen_tensors(const struct qb_gguf *model, struct qb_gguf_tensor *tensors,
                          struct qb_error *error)
{
    for (size_t i = 0; i < model->tensor_count; i++) {
        const struct qb_tensor *old = &model->tensors[i].tensor;
        tensors[i].name = model->tensors[i].name;
        if (!qb_tensor_init(&tensors[i].tensor, qb_type_by_id(QB_F32), QB_LAYOUT_ROWS, old->rank,
                            old->extents, error))
            return false;
    }
    return true;
}

bool qb_dequantize(const struct qb_gguf *model, const char *path, struct qb_error *error)
{
    for (size_t i = 0; i < model->shard_count; i++)
        if (!qb_output_spares(path, model->shards[i].path, error))
            return false;

    struct qb_gguf_entry *entries = calloc(model->entry_count + 1, sizeof *entries);
    struct qb_gguf_tensor *tensors = calloc(model->tensor_count + 1, sizeof *tensors);
    struct source source = {model, malloc(QB_GGUF_CHUNK * sizeof(double))};
    bool written = (entries && tensors && source.blocks) || qb_fail(error, "out of memory");
    if (written) {
        const struct qb_gguf_contents contents = {
            .entries = entries,
            .entry_count = carry_entries(model, entries),
            .source = model->shards,
            .tensors = tensors,
            .tensor_count = model->tensor_count,
            .fill = decode_chunk,
            .context = &source,
        };
        written = widen_tensors(model, tensors, error) && qb_gguf_write(path, &contents, error);
    }
    free(source.blocks);
    free(tensors);
    free(entries);
    return written;
}
