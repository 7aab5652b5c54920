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
    return intern(word);
}

const char *commands_program(const char *name)
{
    char path[PATH_MAX];
    program_path(name, path);
    g_autofree char *found = g_find_program_in_path(name);
    g_autofree char *ours = realpath(path, NULL), *usual = found ? realpath(found, NULL) : NULL;
    return ours && g_strcmp0(ours, usual) != 0 ? intern(path) : name;
}

/* What goes before llama-server to put a backend inside it. */
static const char *launcher_for(const struct plugin *runtime)
{
    if (!*runtime->inner)
        return "";
    const char *launcher = interned("%s accelerate -- ", word_for(commands_program("quantbench")));
    if (g_str_equal(runtime->inner_name, "native"))
        return launcher;
    return interned("QUANTBENCH_BACKEND=%s %s", word_for(runtime->inner), launcher);
}

/* All that can grow is bounded: each slot has a context of its own, further requests wait, and no
 * earlier prompt's state is kept. Only the CPU was measured. */
const char *commands_server_flags(const struct runtime_setup *setup)
{
    static const char *const tasks[] = {[RUNTIME_PREDICT] = "",
                                        [RUNTIME_EMBED] = "--embeddings ",
                                        [RUNTIME_EMBED_MEAN] = "--embeddings --pooling mean ",
                                        [RUNTIME_RANK] = "--reranking "};
    const size_t batch = setup->micro_batch ? setup->micro_batch : setup->context;
    g_autoptr(GString) flags = g_string_new(tasks[setup->task]);
    g_string_append_printf(flags, "-c %zu", setup->context);
    if (setup->task != RUNTIME_PREDICT)
        g_string_append_printf(flags, " -b %zu", batch);
    if (setup->task != RUNTIME_PREDICT || setup->micro_batch)
        g_string_append_printf(flags, " -ub %zu", batch);
    g_string_append_printf(flags, " -np %zu --cache-ram 0 -ctxcp 0 -dev none", setup->sequences);
    if (setup->cache_type)
        g_string_append_printf(flags, " -ctk %s -ctv %s", commands_cache_name(setup->cache_type),
                               commands_cache_name(setup->cache_type));
    return interned("%s%s", flags->str, setup->plain_attention ? " -fa off" : "");
}

const char *commands_cache_name(uint32_t type)
{
    g_autofree char *name = g_ascii_strdown(qb_type_by_id(type ? type : QB_F16)->name, -1);
    return intern(name);
}

const char *commands_convert(const struct entrant *entrant, const char *imatrix, const char *file)
{
    return interned("%s%s%s %s %s %s", word_for(commands_program("llama-quantize")),
                    network_is_quantized(entrant->network) ? " --allow-requantize" : "",
                    imatrix ? interned(" --imatrix %s", word_for(imatrix)) : "",
                    word_for(entrant->network->file.shards[0].path), word_for(file),
                    entrant->config->format);
}

const char *commands_serve(const struct plugin *runtime, const char *file, const char *flags)
{
    return interned("%s%s -m %s %s", launcher_for(runtime),
                    word_for(commands_program("llama-server")), word_for(file), flags);
}

void commands_describe(const struct heat *heat, const struct runtime_setup *setup, const char *keep)
{
    const struct entrant *entrant = heat->entrant;
    struct result *result = heat->result;
    const char *file = entrant->offer.is_the_file ? entrant->network->file.shards[0].path
                                                  : converted_name(entrant, keep);
    if (!entrant->offer.is_the_file && !keep)
        result->convert_command = commands_convert(entrant, entrant->imatrix, file);
    result->imatrix = truth_of(entrant->imatrix);
    result->serve_command =
        commands_serve(entrant->worker.plugin, file, commands_server_flags(setup));
    result->command =
        interned("%s%s%s -t %zu", result->convert_command, *result->convert_command ? " && " : "",
                 result->serve_command, heat->threads);
}

size_t commands_server_bytes(size_t worker_bytes, size_t vocabulary)
{
    enum { PROGRAM_BYTES = 32 << 20, BYTES_OF_A_WORD = 128 };
    return worker_bytes + PROGRAM_BYTES + vocabulary * BYTES_OF_A_WORD;
}
