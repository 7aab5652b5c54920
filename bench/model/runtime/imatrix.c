#include "bench/model/runtime/imatrix.h"

#include "bench/base/outputs.h"
#include "bench/model/options.h"
#include "bench/worker/runtime/importance.h"

static void check_users(const char *path, const struct network *network)
{
    struct imatrix matrix = {0};
    struct qb_error error;
    size_t known = 0;
    if (!importance_read(&matrix, path, &error))
        die("--imatrix %s: %s", path, error.message);
    for (size_t i = 0; i < matrix.count; i++) {
        const struct importance *one = matrix.items[i];
        const struct qb_gguf_tensor *weights = qb_gguf_find(&network->file, one->tensor);
        if (!weights || weights->tensor.rank < 2)
            continue;
        if (one->k * one->matrices * weights->tensor.extents[1] != weights->tensor.elements)
            die("--imatrix %s is of another model: its %s has another size", path, one->tensor);
        known++;
    }
    if (!known)
        die("--imatrix %s is of another model: %s has none of its tensors", path, network->path);
    importance_free(&matrix);
}

const char *imatrix_open(const struct conditions *conditions)
{
    const struct model_options *options = conditions->options;
    if (options->imatrix && options->save_imatrix)
        die("give --imatrix or --save-imatrix, not both");
    if ((options->imatrix || options->save_imatrix) && !conditions->plain_runtime)
        die("an importance matrix needs the backend llama.cpp, which `make peers` builds");
    if (options->imatrix)
        check_users(options->imatrix, conditions->reference);
    output_claim(NULL, options->save_imatrix, OUTPUT_IMATRIX);
    return options->imatrix ? options->imatrix : options->save_imatrix;
}

bool imatrix_make(const struct launch *reference, struct gate_verdict *verdict)
{
    const struct conditions *conditions = reference->conditions;
    const struct tokens *sample = &conditions->texts->sample;
    const char *path = conditions->options->save_imatrix;
    if (!path)
        return true;
    lb_set_activity(conditions->suite, "making an importance matrix");
    struct runtime_job job =
        launch_job(reference, 1, tokens_longest(sample), conditions->topology->usable_cores);
    bool passed = sample->count || gate_skip(verdict, "the file has no tokenizer");
    for (size_t i = 0; passed && i < sample->sequences; i++) {
        const size_t length = tokens_length(sample, i);
        /* Only the tokens that have an output go through the last layer. */
        const size_t outputs = job.setup.task == RUNTIME_PREDICT ? qb_divide_up(length, 4) : 1;
        job.pass = (struct runtime_pass){length, outputs, .is_watched = true,
                                         .seed = conditions->seed + i, .gathers = true};
        g_strlcpy(job.imatrix, i + 1 == sample->sequences ? path : "", sizeof job.imatrix);
        job.bytes[RUNTIME_INPUT] = length * sizeof *sample->ids;
        passed = runtime_ask(reference->worker, &job, sample->ids + sample->starts[i], NULL, NULL,
                             verdict);
    }
    worker_close(reference->worker);
    return passed || qb_fail(&verdict->reason, "no importance matrix: %s", verdict->reason.message);
}
