#include "bench/model/runtime/commands.h"

#include <string.h>

#include "bench/base/paths.h"
#include "bench/base/shareable.h"
#include "bench/base/text.h"
#include "bench/model/runtime/files.h"

/* A result has only the base name. The terminal gets the path back. */
static const char *word_for(const char *path)
{
    g_autofree char *word = text_shell_word(basename(path));
    shareable_learn(path);
    return g_intern_string(word);
}

/* What goes before llama-server to put a backend inside it. */
static const char *launcher_for(const struct plugin *runtime)
{
    if (!*runtime->inner)
        return "";
    char program[PATH_MAX];
    program_path("quantbench", program);
    const char *launcher = interned("%s accelerate -- ", word_for(program));
    if (g_str_equal(runtime->inner_name, "native"))
        return launcher;
    return interned("QUANTBENCH_BACKEND=%s %s", word_for(runtime->inner), launcher);
}

/* All that can grow is bounded: each slot has a context of its own, further requests wait, and no
 * earlier prompt's state is kept. Only the CPU was measured. */
static const char *server_flags(const struct runtime_setup *setup)
{
    static const char *const tasks[] = {[RUNTIME_PREDICT] = "",
                                        [RUNTIME_EMBED] = " --embeddings",
                                        [RUNTIME_EMBED_MEAN] = " --embeddings --pooling mean",
                                        [RUNTIME_RANK] = " --reranking"};
    const char *batch = setup->task == RUNTIME_PREDICT
                            ? ""
                            : interned(" -b %zu -ub %zu", setup->context, setup->context);
    return interned("%s -c %zu%s -np %zu --cache-ram 0 -ctxcp 0 -dev none%s", tasks[setup->task],
                    setup->context, batch, setup->sequences,
                    setup->plain_attention ? " -fa off" : "");
}

void commands_describe(const struct heat *heat, const struct runtime_setup *setup, const char *keep)
{
    const struct entrant *entrant = heat->entrant;
    struct result *result = heat->result;
    const char *source = word_for(entrant->network->file.shards[0].path);
    const char *file =
        entrant->offer.is_the_file ? source : word_for(converted_name(entrant, keep));
    if (!entrant->offer.is_the_file && !keep)
        result->convert_command =
            interned("llama-quantize%s%s %s %s %s",
                     network_is_quantized(entrant->network) ? " --allow-requantize" : "",
                     entrant->imatrix ? interned(" --imatrix %s", word_for(entrant->imatrix)) : "",
                     source, file, entrant->config->format);
    result->imatrix = truth_of(entrant->imatrix);
    result->serve_command = interned("%sllama-server -m %s%s", launcher_for(entrant->worker.plugin),
                                     file, server_flags(setup));
    result->command =
        interned("%s%s%s -t %zu", result->convert_command, *result->convert_command ? " && " : "",
                 result->serve_command, heat->threads);
}

size_t commands_server_bytes(size_t worker_bytes, size_t vocabulary)
{
    enum { PROGRAM_BYTES = 32 << 20, BYTES_OF_A_WORD = 128 };
    return worker_bytes + PROGRAM_BYTES + vocabulary * BYTES_OF_A_WORD;
}
