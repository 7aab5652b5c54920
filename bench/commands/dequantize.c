/* quantbench dequantize */
#include "loaders/dequantize.h"

#include "bench/base/outputs.h"
#include "bench/cli/flags.h"
#include "bench/commands/commands.h"

int command_dequantize(int argc, char **argv)
{
    flags_parse("dequantize", argc, argv);
    struct qb_gguf model;
    struct qb_error error;
    if (!qb_gguf_open(&model, argv[1], &error))
        die("%s", error.message);
    for (size_t i = 0; i < model.shard_count; i++)
        input_claim(model.shards[i].path);
    output_claim(NULL, argv[2], OUTPUT_DEQUANTIZED_MODEL);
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
