#include "loaders/export_nbits.h"

#include <stdlib.h>
#include <string.h>

#include "loaders/safetensors.h"

enum { PIECE_ELEMENTS = 1 << 20 }; /* a matrix goes at least one whole row at a time */

/* One tensor on its way. */
struct job {
    struct qb_safetensors *file;
    const struct qb_gguf *model;
    const struct qb_gguf_tensor *source;
    struct qb_exported *result;
};

/* llama.cpp's tables are token_embd, position_embd, per_layer_token_embd and token_types. */
static bool is_embedding(const char *name)
{
    return strstr(name, "embd") || strstr(name, "embed") || strstr(name, "token_types");
}

/* As in ggml, trailing extents of 1 do not count. */
static bool is_packed_matrix(const struct qb_tensor *tensor)
{
    for (size_t i = 2; i < tensor->rank; i++)
        if (tensor->extents[i] != 1)
            return false;
    return tensor->rank >= 2 && qb_type_is_packed(tensor->type);
}

/* safetensors spells the plain types as GGUF does, and has no packed ones. */
static const struct qb_type *carried_type(const struct qb_type *type)
{
    return qb_type_is_packed(type) ? qb_type_by_id(QB_F32) : type;
}

static bool declare_carried(struct job job, struct qb_error *error)
{
    const struct qb_tensor *tensor = &job.source->tensor;
    const struct qb_type *type = carried_type(tensor->type);
    struct qb_safetensors_array array = {type->name, type->block_bytes, tensor->rank, {0}};
    for (size_t i = 0; i < array.rank; i++)
        array.shape[i] = tensor->extents[array.rank - 1 - i];
    job.result->bytes = qb_type_bytes(type, tensor->elements);
    return qb_safetensors_declare(job.file, job.source->name, "", &array, error);
}

static bool note_number(struct job job, const char *suffix, double value, struct qb_error *error)
{
    char text[32];
    snprintf(text, sizeof text, "%.6g", value);
    return qb_safetensors_note(job.file, job.source->name, suffix, text, error);
}

static bool note_errors(struct job job, double max, double relative, struct qb_error *error)
{
    return note_number(job, ".max_error", max, error) &&
           note_number(job, ".relative_error", relative, error);
}

static bool declare_repacked(struct job job, struct qb_nbits_format format, struct qb_error *error)
{
    const double longest_number = 1.23456e-100;
    const struct qb_tensor *tensor = &job.source->tensor;
    const struct qb_nbits shape = {.format = format, .k = tensor->extents[0]};
    const size_t n = tensor->extents[1], blocks = qb_nbits_blocks(&shape);
    const struct qb_safetensors_array codes = {"U8",
                                               1,
                                               3,
                                               {n, blocks, format.block_size * format.bits / 8}},
                                      floats = {"F32", sizeof(float), 2, {n, blocks}},
                                      packed = {"U8", 1, 2, {n, qb_nbits_zero_point_bytes(&shape)}};
    job.result->format = format;
    job.result->bytes = n * (qb_nbits_code_bytes(&shape) + blocks * sizeof(float) +
                             qb_nbits_zero_point_bytes(&shape));

    const char *name = job.source->name;
    return qb_safetensors_declare(job.file, name, ".qweight", &codes, error) &&
           qb_safetensors_declare(job.file, name, ".scales", &floats, error) &&
           qb_safetensors_declare(job.file, name, ".zero_points",
                                  format.fidelity == QB_NBITS_AFFINE ? &floats : &packed, error) &&
           note_number(job, ".bits", format.bits, error) &&
           note_number(job, ".block_size", format.block_size, error) &&
           qb_safetensors_note(job.file, name, ".lossless",
                               format.fidelity == QB_NBITS_LOSSLESS ? "true" : "false", error) &&
           qb_safetensors_note(job.file, name, ".source_type", tensor->type->name, error) &&
           note_errors(job, longest_number, longest_number, error);
}

static bool write_carried(struct job job, size_t first, size_t count, const void *blocks,
                          void *scratch, struct qb_error *error)
{
    const struct qb_type *stored = job.source->tensor.type, *type = carried_type(stored);
    if (type != stored)
        qb_decode(stored, blocks, count, scratch);
    return qb_safetensors_write(job.file, job.source->name, "", qb_type_bytes(type, first),
                                type == stored ? blocks : scratch, qb_type_bytes(type, count),
                                error);
}

static bool write_repacked(struct job job, size_t first, size_t count, const void *blocks,
                           void *scratch, struct qb_error *error)
{
    const struct qb_type *type = job.source->tensor.type;
    const size_t k = job.source->tensor.extents[0];
    const struct qb_nbits rows = qb_nbits_in(scratch, job.result->format, count / k, k);
    qb_nbits_repack(type, blocks, &rows);
    if (!qb_nbits_check(&rows, type, blocks, 0, count, &job.result->loss, error))
        return qb_fail(error, "tensor '%s', from row %zu: %s", job.source->name, first / k,
                       error->message);

    const struct {
        const char *suffix;
        const void *data;
        size_t row_bytes;
    } parts[] = {{".qweight", rows.codes, qb_nbits_code_bytes(&rows)},
                 {".scales", rows.scales, qb_nbits_blocks(&rows) * sizeof(float)},
                 {".zero_points", rows.zero_points, qb_nbits_zero_point_bytes(&rows)}};
    for (size_t i = 0; i < QB_COUNT(parts); i++)
        if (!qb_safetensors_write(job.file, job.source->name, parts[i].suffix,
                                  first / k * parts[i].row_bytes, parts[i].data,
                                  rows.n * parts[i].row_bytes, error))
            return false;
    return true;
}

static bool write_tensor(struct job job, struct qb_error *error)
{
    const struct qb_tensor *tensor = &job.source->tensor;
    if (tensor->elements == 0)
        return true;
    const size_t unit = job.result->repacked ? tensor->extents[0] : tensor->type->block_elements;
    const size_t piece = qb_min(tensor->elements, unit * qb_max(PIECE_ELEMENTS / unit, 1));
    void *blocks = malloc(qb_type_bytes(tensor->type, piece));
    void *scratch =
        malloc(job.result->repacked ? qb_nbits_bytes(job.result->format, piece / unit, unit)
                                    : piece * sizeof(float));
    bool ok = (blocks && scratch) || qb_fail(error, "out of memory for %zu elements", piece);
    for (size_t first = 0; ok && first < tensor->elements; first += piece) {
        const size_t count = qb_min(piece, tensor->elements - first);
        ok = qb_gguf_read(job.model, job.source, first, count, blocks, error) &&
             (job.result->repacked ? write_repacked : write_carried)(job, first, count, blocks,
                                                                     scratch, error);
    }
    free(blocks);
    free(scratch);
    return ok;
}

static bool declare_tensor(struct job job, bool all_integer, struct qb_error *error)
{
    const struct qb_tensor *tensor = &job.source->tensor;
    *job.result = (struct qb_exported){.repacked = is_packed_matrix(tensor)};
    if (!job.result->repacked)
        return declare_carried(job, error);
    return declare_repacked(job,
                            all_integer || is_embedding(job.source->name)
                                ? qb_nbits_integer_format_for(tensor->type)
                                : qb_nbits_format_for(tensor->type),
                            error);
}

bool qb_export_nbits(const struct qb_gguf *model, const char *path, bool all_integer,
                     struct qb_exported *tensors, struct qb_error *error)
{
    for (size_t i = 0; i < model->shard_count; i++)
        if (!qb_output_spares(path, model->shards[i].path, error))
            return false;

    struct qb_safetensors file = {0};
    bool ok = qb_safetensors_note(&file, "quantbench_format", "", "1", error);
    for (size_t i = 0; ok && i < model->tensor_count; i++)
        ok = declare_tensor((struct job){&file, model, &model->tensors[i], &tensors[i]},
                            all_integer, error);
    ok = ok && qb_safetensors_open(&file, path, error);
    for (size_t i = 0; ok && i < model->tensor_count; i++) {
        const struct job job = {&file, model, &model->tensors[i], &tensors[i]};
        const struct qb_nbits_loss *loss = &tensors[i].loss;
        ok = write_tensor(job, error) &&
             (!tensors[i].repacked ||
              note_errors(job, loss->max_error, qb_nbits_relative_error(loss), error));
    }
    ok = ok && qb_safetensors_commit(&file, error);
    qb_safetensors_close(&file);
    return ok;
}
