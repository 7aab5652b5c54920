#include "bench/model/runtime/files.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "kernels/memory.h"

const char *converted_stem(const struct network *network)
{
    const char *source = basename(network->path), *dot = strrchr(source, '.');
    return interned("%.*s", dot && strcasecmp(dot, ".gguf") == 0 ? (int)(dot - source) : NAME_MAX,
                    source);
}

const char *converted_name(const struct entrant *entrant, const char *folder)
{
    return interned("%s%s%s-%s%s.gguf", folder ? folder : "", folder ? "/" : "",
                    converted_stem(entrant->network), entrant->config->format,
                    entrant->imatrix ? "-imatrix" : "");
}

void converted_open(struct qb_output *output, const struct entrant *entrant, const char *keep)
{
    const char *scratch = getenv("TMPDIR");
    if (!scratch || !*scratch)
        scratch = "/var/tmp"; /* /tmp is often in memory */
    const char *path =
        keep ? converted_name(entrant, keep) : interned("%s/quantbench-%d.gguf", scratch, getpid());
    struct qb_error error;
    if (keep && access(path, F_OK) == 0)
        die("--keep: %s is there already; move it, or give it as a --model", path);
    if (!qb_output_open(output, path, &error))
        die("no place for converted files: %s (TMPDIR or --keep names the folder)", error.message);
}

const char *converted_make(struct qb_output *output, struct entrant *entrant, bool is_kept,
                           size_t threads)
{
    struct gate_verdict *verdict = &entrant->verdict;
    struct runtime_job job = {RUNTIME_CONVERT, .threads = threads};
    struct qb_error error;
    const size_t room = entrant->weight_bytes / 8 * 9;
    g_strlcpy(job.path, entrant->network->file.shards[0].path, sizeof job.path);
    g_strlcpy(job.format, entrant->config->format, sizeof job.format);
    g_strlcpy(job.imatrix, entrant->imatrix ? entrant->imatrix : "", sizeof job.imatrix);
    snprintf(job.target, sizeof job.target, "/proc/%d/fd/%d", getpid(), fileno(output->stream));
    const bool made =
        (qb_output_reserve(output, room, &error) ||
         gate_skip(verdict, "the disk lacks %zu MiB for its file (TMPDIR or --keep names another)",
                   (room >> 20) + 1)) &&
        runtime_ask(&entrant->worker, &job, NULL, NULL, NULL, verdict);
    worker_close(&entrant->worker);

    struct qb_gguf file;
    if (!made || !(qb_gguf_open(&file, job.target, &error) ||
                   gate_reject(verdict, "its quantizer made a bad file: %s", error.message))) {
        qb_output_discard(output);
        return NULL;
    }
    entrant->weight_bytes = 0;
    for (size_t i = 0; i < file.tensor_count; i++)
        entrant->weight_bytes += file.tensors[i].tensor.bytes;
    qb_gguf_close(&file);
    if (is_kept && !qb_output_commit(output, &error))
        die("--keep: %s", error.message);
    return intern(is_kept ? output->path : job.target);
}

/* A quantizer holds a tensor in f32, beside what it reads and what it writes. */
size_t converting_bytes(const struct entrant *entrant)
{
    const struct qb_gguf *file = &entrant->network->file;
    size_t most = 0;
    for (size_t i = 0; i < file->tensor_count; i++)
        most = qb_max(most, 2 * sizeof(float) * file->tensors[i].tensor.elements);
    return most;
}
