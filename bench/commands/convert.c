/* quantbench dequantize and export-nbits, which write a model again in another form. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench/base/outputs.h"
#include "bench/cli/flags.h"
#include "bench/commands/commands.h"
#include "bench/report/document/document.h"
#include "loaders/dequantize.h"
#include "loaders/export_nbits.h"

/* Opens IN, and claims it and OUT. */
static void begin(struct qb_gguf *model, int argc, char **argv, enum output_kind kind)
{
    struct qb_error error;
    flags_parse(argv[0], argc, argv);
    if (!qb_gguf_open(model, argv[1], &error))
        die("%s", error.message);
    for (size_t i = 0; i < model->shard_count; i++)
        input_claim(model->shards[i].path);
    output_claim(NULL, argv[2], kind);
}

int command_dequantize(int argc, char **argv)
{
    struct qb_gguf model;
    struct qb_error error;
    begin(&model, argc, argv, OUTPUT_DEQUANTIZED_MODEL);
    if (!qb_dequantize(&model, argv[2], &error))
        die("%s", error.message);
    output_adopt(argv[2], OUTPUT_DEQUANTIZED_MODEL);
    if (model.tensor_count == 0)
        tell("%s has no tensors; wrote its metadata to %s", argv[1], argv[2]);
    else
        tell("wrote %zu F32 tensors to %s", model.tensor_count, argv[2]);
    qb_gguf_close(&model);
    return STATUS_OK;
}

/* A line of the summary: the tensors of one type that met one fate. */
struct line {
    const struct qb_type *type;
    struct qb_exported sample;
    size_t tensors;
    double bytes_before, bytes_after, relative_error;
};

static void add_line(struct qb_block *table, const struct line *line)
{
    const struct qb_nbits_format format = line->sample.format;
    qb_add_cells(table, "%s|%zu", line->type->name, line->tensors);
    if (!line->sample.repacked)
        qb_add_cells(table, "%s", qb_type_is_packed(line->type) ? "F32: not 2-D" : "unchanged");
    else if (format.fidelity == QB_NBITS_AFFINE)
        qb_add_cells(table, "%u bits, block %u, f32 zero points", format.bits, format.block_size);
    else
        qb_add_cells(table, "%u bits, block %u, zero point %u", format.bits, format.block_size,
                     format.zero_point);
    qb_add_cells(table, "%.2f|%.2f", line->bytes_before / 1e6, line->bytes_after / 1e6);
    if (format.fidelity == QB_NBITS_LOSSLESS)
        qb_add_cells(table, "lossless");
    else
        qb_add_cells(table, "%.1e", line->relative_error);
}

static void print_summary(const struct qb_gguf *model, const struct qb_exported *tensors)
{
    struct qb_document summary = {0};
    struct qb_block *table = qb_add_block(&summary, QB_TABLE, "%s", "");
    qb_add_columns(table, "Type|>Tensors|Written as|>MB before|>MB after|Worst RMS error / RMS");
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        struct line lines[2 + QB_NBITS_REQUANTIZED] = {0}; /* carried over, then each fidelity */
        for (size_t i = 0; i < model->tensor_count; i++) {
            if (model->tensors[i].tensor.type != type)
                continue;
            struct line *line = &lines[tensors[i].repacked ? 1 + tensors[i].format.fidelity : 0];
            line->type = type;
            line->sample = tensors[i];
            line->tensors++;
            line->bytes_before += (double)model->tensors[i].tensor.bytes;
            line->bytes_after += (double)tensors[i].bytes;
            line->relative_error =
                fmax(line->relative_error, qb_nbits_relative_error(&tensors[i].loss));
        }
        for (size_t i = 0; i < QB_COUNT(lines); i++)
            if (lines[i].tensors)
                add_line(table, &lines[i]);
    }
    qb_print_document(stdout, &summary);
}

int command_export_nbits(int argc, char **argv)
{
    struct qb_gguf model;
    struct qb_error error;
    begin(&model, argc, argv, OUTPUT_EXPORT);
    struct qb_exported *tensors = allocate(model.tensor_count + 1, sizeof *tensors);
    if (!qb_export_nbits(&model, argv[2], flag_given("--integer-zero-points"), tensors, &error))
        die("%s", error.message);
    print_summary(&model, tensors);
    tell("wrote %zu tensors to %s", model.tensor_count, argv[2]);
    free(tensors);
    qb_gguf_close(&model);
    return STATUS_OK;
}
