#include "loaders/load.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/memory.h"
#include "loaders/policies.h"

static bool usable_in_place(const struct qb_gguf *model, struct qb_error *error)
{
    for (size_t i = 0; i < model->shard_count; i++)
        if (model->shards[i].big_endian)
            return qb_fail(error, "the bytes of a big-endian file cannot be used in place");
    return true;
}

const struct qb_policy qb_policies[] = {
    {.name = "packed", .load = qb_load_streamed},
    {.name = "mmap", .load = qb_load_mapped, .supports = usable_in_place},
    {.name = "repack", .repacks = true, .load = qb_load_streamed},
    {.name = "nbits", .to_nbits = true, .load = qb_load_streamed},
    {.name = "f32", .decodes_to = "F32", .load = qb_load_streamed},
    {.name = "f16", .decodes_to = "F16", .load = qb_load_streamed},
    {.name = "bf16", .decodes_to = "BF16", .load = qb_load_streamed},
    {.name = "whole-file",
     .decodes_to = "F32",
     .baseline = true,
     .load = qb_load_whole_file,
     .supports = usable_in_place,
     .extra_bytes = qb_whole_file_extra_bytes},
    {.name = "copy",
     .decodes_to = "F32",
     .baseline = true,
     .load = qb_load_copy,
     .extra_bytes = qb_copy_extra_bytes},
    {.name = "boxed",
     .decodes_to = "F32",
     .baseline = true,
     .load = qb_load_boxed,
     .supports = qb_boxed_supports,
     .extra_bytes = qb_boxed_extra_bytes},
};
const size_t qb_policy_count = QB_COUNT(qb_policies);

const struct qb_policy *qb_policy_by_name(const char *name, struct qb_error *error)
{
    for (size_t i = 0; i < qb_policy_count; i++)
        if (strcasecmp(name, qb_policies[i].name) == 0)
            return &qb_policies[i];
    qb_error_set(error, "unknown policy '%.64s'; the choices are %s", name, qb_policies[0].name);
    for (size_t i = 1; i < qb_policy_count; i++)
        qb_error_set(error, "%s, %s", error->message, qb_policies[i].name);
    return NULL;
}

bool qb_policy_supports(const struct qb_policy *policy, const struct qb_gguf *model,
                        struct qb_error *error)
{
    return !policy->supports || policy->supports(model, error);
}

struct qb_tensor qb_load_plan(const struct qb_tensor *stored, const struct qb_load_options *options)
{
    const struct qb_policy *policy = options->policy;
    const struct qb_type *type =
        policy->decodes_to ? qb_type_by_name(policy->decodes_to) : stored->type;
    enum qb_layout layout =
        policy->repacks ? qb_layout_for(type, options->target, options->features) : QB_LAYOUT_ROWS;
    if (policy->to_nbits && qb_type_is_packed(type))
        layout = QB_LAYOUT_NBITS;

    struct qb_tensor planned;
    struct qb_error error;
    if (!qb_tensor_init(&planned, type, layout, stored->rank, stored->extents, &error))
        abort(); /* the constructor has already checked this shape, as stored and as f32 */
    return planned;
}

struct qb_model_size qb_model_size(const struct qb_gguf *model)
{
    struct qb_model_size size = {0};
    for (size_t i = 0; i < model->shard_count; i++)
        size.file_bytes += model->shards[i].size;
    for (size_t i = 0; i < model->tensor_count; i++) {
        const struct qb_tensor *tensor = &model->tensors[i].tensor;
        size.elements += tensor->elements;
        size.payload_bytes += tensor->bytes;
        size.most_elements = qb_max(size.most_elements, tensor->elements);
        size.most_bytes = qb_max(size.most_bytes, tensor->bytes);
    }
    return size;
}

uint64_t qb_load_bytes_needed(const struct qb_gguf *model, const struct qb_load_options *options)
{
    uint64_t bytes = options->policy->extra_bytes ? options->policy->extra_bytes(model) : 0;
    for (size_t i = 0; i < model->tensor_count; i++)
        bytes += qb_load_plan(&model->tensors[i].tensor, options).bytes;
    return bytes;
}

bool qb_load(struct qb_loaded *loaded, const struct qb_gguf *model,
             const struct qb_load_options *options, struct qb_error *error)
{
    *loaded = (struct qb_loaded){.model = model};
    if (!qb_policy_supports(options->policy, model, error))
        return false;
    loaded->tensors = calloc(qb_max(model->tensor_count, 1), sizeof *loaded->tensors);
    if (!loaded->tensors)
        return qb_fail(error, "out of memory for a table of %zu tensors", model->tensor_count);
    for (size_t i = 0; i < model->tensor_count; i++)
        loaded->tensors[i] = qb_load_plan(&model->tensors[i].tensor, options);

    if (options->policy->load(loaded, options, error))
        return true;
    qb_unload(loaded);
    return false;
}

void qb_unload(struct qb_loaded *loaded)
{
    if (loaded->mappings)
        qb_mappings_release(loaded);
    else if (loaded->arena)
        free(loaded->arena);
    else
        for (size_t i = 0; loaded->tensors && i < loaded->model->tensor_count; i++)
            free(loaded->tensors[i].data);
    free(loaded->tensors);
    *loaded = (struct qb_loaded){0};
}

bool qb_loaded_intact(const struct qb_loaded *loaded, struct qb_error *error)
{
    return !loaded->mappings || qb_mappings_intact(loaded, error);
}

bool qb_stage(const struct qb_tensor *tensor, size_t offset, size_t bytes, void *device,
              struct qb_error *error)
{
    if (!qb_tensor_require_layout(tensor, QB_LAYOUT_ROWS, "the device", error))
        return qb_fail(error, "%s: it was repacked for the CPU; load it with target 'device'",
                       error->message);
    if (offset > tensor->bytes || bytes > tensor->bytes - offset)
        return qb_fail(error, "cannot stage %zu bytes from byte %zu of a tensor of %zu", bytes,
                       offset, tensor->bytes);
    memcpy(device, (const char *)tensor->data + offset, bytes);
    return true;
}
