#include <inttypes.h>

#include "bench/base/text.h"
#include "bench/gemm/gemm_run.h"

char *gemm_rerun_command(const struct gemm_row *row)
{
    const struct weights *weights = row->product.prepared->weights;
    const struct backend_request *request = &row->product.prepared->request;
    GString *command = g_string_new("quantbench-gemm");
    text_append_flag(command, "--backends", row->backend->worker.plugin->given);
    text_append_flag(command, "--model",
                     weights->matrix.tensor ? row->run->session.model_path : NULL);
    text_append_flag(command, "--isa", request->isa);
    text_append_flag(command, "--layouts", request->layout);
    text_append_flag(command, "--activations", request->activations);
    g_string_append_printf(
        command,
        " --types %s --shapes %zux%zu --tokens %zu --cache %s --threads %zu --seed %" PRIu64,
        weights->type->name, weights->matrix.n, weights->matrix.k, row->product.m,
        warmth_names[row->cache], row->product.threads, weights->seed);
    return g_string_free(command, false);
}
