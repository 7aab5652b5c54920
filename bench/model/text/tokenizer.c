#include "bench/model/text/tokenizer.h"

#include <glib.h>
#include <string.h>

#include "kernels/memory.h"

static struct runtime_job job_for(const struct tokenizer *tokenizer)
{
    struct runtime_job job = {.action = RUNTIME_TOKENIZE};
    g_strlcpy(job.path, tokenizer->path, sizeof job.path);
    return job;
}

struct tokenizer tokenizer_open(const struct plugin *runtime, const struct network *network)
{
    struct tokenizer tokenizer = {{.plugin = runtime}, .path = network->file.shards[0].path};
    struct runtime_job job = job_for(&tokenizer);
    if (!kind_reads_text(network->kind))
        (void)gate_skip(&tokenizer.verdict, "it does not run %s",
                        model_kind_phrases[network->kind]);
    else if (runtime_ask(&tokenizer.worker, &job, NULL, NULL, NULL, &tokenizer.verdict))
        tokenizer.vocabulary = job.result.vocabulary;
    return tokenizer;
}

/* The whole characters among its first bytes, and a NUL. */
static void append_start(GString *words, const char *text, size_t bytes)
{
    const char *end;
    g_utf8_validate_len(text, strnlen(text, bytes), &end);
    g_string_append_c(g_string_append_len(words, text, end - text), '\0');
}

/* Of the first `bytes` of each text. Replaces `ids`, and returns their number: 0 on failure. */
static size_t tokenize(struct tokenizer *tokenizer, const char *text, const char *document,
                       size_t bytes, uint32_t **ids)
{
    enum { TOKENS_OF_A_BYTE = 3, TEMPLATE_TOKENS = 1024 }; /* a space can become three bytes */
    g_autoptr(GString) words = g_string_new(NULL);
    append_start(words, text, bytes);
    if (document)
        append_start(words, document, bytes);
    const size_t room = TOKENS_OF_A_BYTE * words->len + TEMPLATE_TOKENS;
    struct runtime_job job = job_for(tokenizer);
    job.bytes[RUNTIME_INPUT] = words->len;
    job.bytes[RUNTIME_OUTPUT] = room * sizeof **ids;
    *ids = reallocate(*ids, room, sizeof **ids);
    const bool ran =
        !gate_has_failed(&tokenizer->verdict) &&
        runtime_ask(&tokenizer->worker, &job, words->str, *ids, NULL, &tokenizer->verdict);
    return ran && job.result.token_count <= room ? job.result.token_count : 0;
}

static bool add(struct tokenizer *tokenizer, const char *text, const uint32_t *ids, size_t count,
                struct tokens *tokens)
{
    if (count)
        tokens_add(tokens, ids, count);
    else if (!gate_has_failed(&tokenizer->verdict))
        (void)gate_skip(&tokenizer->verdict, "it makes no sequence that fits of '%.60s'", text);
    return count > 0;
}

bool tokenizer_add_start(struct tokenizer *tokenizer, const char *text, size_t limit,
                         struct tokens *tokens)
{
    enum { UNSETTLED = 16 }; /* the last tokens of a part may change with what follows */
    g_autofree uint32_t *ids = NULL;
    size_t bytes = limit + UNSETTLED, count;
    while ((count = tokenize(tokenizer, text, NULL, bytes, &ids)) < limit + UNSETTLED &&
           bytes < strlen(text))
        bytes += bytes / 2;
    return add(tokenizer, text, ids, qb_min(count, limit), tokens) && count > limit;
}

bool tokenizer_add_framed(struct tokenizer *tokenizer, const char *text, const char *document,
                          size_t limit, struct tokens *tokens)
{
    const size_t whole = qb_max(strlen(text), document ? strlen(document) : 0);
    g_autofree uint32_t *ids = NULL;
    /* Bytes of each text. They double until they make too many tokens, and then close in. */
    size_t fitting = 0, too_many = SIZE_MAX, count = 0;
    while (fitting < whole && fitting + 1 < too_many) {
        const size_t bytes = too_many == SIZE_MAX ? qb_min(2 * qb_max(fitting, limit), whole)
                                                  : (fitting + too_many) / 2;
        count = tokenize(tokenizer, text, document, bytes, &ids);
        *(count <= limit ? &fitting : &too_many) = bytes;
    }
    if (count > limit)
        count = fitting ? tokenize(tokenizer, text, document, fitting, &ids) : 0;
    return add(tokenizer, text, ids, count, tokens) && fitting < whole;
}
