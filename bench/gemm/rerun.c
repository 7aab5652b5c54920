#include <inttypes.h>

#include "bench/base/text.h"
#include "bench/gemm/gemm_run.h"

static void append(char **command, const char *flag, const char *value)
{
    if (!value)
        return;
    text_append_word(command, flag);
    text_append_word(command, value);
}

char *gemm_rerun_command(const struct gemm_row *row)
{
    const struct weights *weights = row->product.prepared->weights;
    const struct backend_request *request = &row->product.prepared->request;
    char *command = NULL;
    text_append(&command, "quantbench-gemm");
    append(&command, "--backends", row->backend->worker.plugin->given);
    append(&command, "--model", weights->matrix.tensor ? row->run->session.model_path : NULL);
    append(&command, "--isa", request->isa);
    append(&command, "--layouts", request->layout);
    append(&command, "--activations", request->activations);
    text_append(
        &command,
        " --types %s --shapes %zux%zu --tokens %zu --cache %s --threads %zu --seed %" PRIu64,
        weights->type->name, weights->matrix.n, weights->matrix.k, row->product.m,
        warmth_names[row->cache], row->product.threads, weights->seed);
    return command;
}
