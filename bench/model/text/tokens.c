#include "bench/model/text/tokens.h"

#include <ctype.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/base/text_file.h"
#include "kernels/memory.h"
#include "kernels/random.h"

uint32_t *tokens_add(struct tokens *tokens, const uint32_t *ids, size_t count)
{
    const size_t start = tokens->count;
    tokens->ids = reallocate(tokens->ids, start + count, sizeof *ids);
    tokens->starts = reallocate(tokens->starts, tokens->sequences + 2, sizeof start);
    tokens->starts[tokens->sequences] = start;
    tokens->starts[++tokens->sequences] = tokens->count += count;
    return memcpy(tokens->ids + start, ids, count * sizeof *ids);
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->ids);
    free(tokens->starts);
    *tokens = (struct tokens){0};
}

size_t tokens_longest(const struct tokens *tokens)
{
    size_t longest = 0;
    for (size_t i = 0; i < tokens->sequences; i++)
        longest = qb_max(longest, tokens_length(tokens, i));
    return longest;
}

struct tokens tokens_read(const char *path, size_t vocabulary)
{
    static const char separators[] = " \t\r\n,;[]";
    g_autofree uint32_t *ids = allocate(TOKENS_MAX, sizeof *ids);
    struct qb_error error;
    size_t size, count = 0;
    char *text = text_read_file(path, TOKENS_MAX_FILE_BYTES, &size, &error), *rest, *end;
    if (!text || strlen(text) < size)
        die("--token-file %s: %s", path, text ? "it is not text" : error.message);
    for (char *word = strtok_r(text, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest)) {
        const unsigned long long id = strtoull(word, &end, 10);
        if (!isdigit((unsigned char)*word) || *end)
            die("--token-file %s: '%.40s' is not a token id; give numbers, as "
                "`llama-tokenize --ids` prints them",
                path, word);
        if (id >= vocabulary)
            die("--token-file %s: the id %.40s is beyond the model's %zu tokens", path, word,
                vocabulary);
        if (count == TOKENS_MAX)
            die("--token-file %s: it has more than %d ids", path, TOKENS_MAX);
        ids[count++] = (uint32_t)id;
    }
    free(text);
    if (!count)
        die("--token-file %s: it holds no token id", path);
    struct tokens tokens = {0};
    tokens_add(&tokens, ids, count);
    return tokens;
}

/* The ids of the file's tokens, plus one, by the text that they stand for. */
static GHashTable *read_spellings(const struct qb_gguf *file, size_t vocabulary)
{
    /* How byte-level BPE and SentencePiece write white space. */
    static const char *const signs[][2] = {
        {"\xC4\xA0", " "}, {"\xC4\x8A", "\n"}, {"\xE2\x96\x81", " "}};
    GHashTable *ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const struct qb_gguf_entry *list = qb_gguf_entry(file, "tokenizer.ggml.tokens");
    if (!list || list->kind != QB_GGUF_ARRAY || list->item_kind != QB_GGUF_STRING)
        return ids;
    const size_t count = qb_min(list->length, vocabulary);
    g_autofree struct qb_gguf_entry *items = allocate(count, sizeof *items);
    struct qb_error error;
    if (!qb_gguf_items(file, list, 0, count, items, &error))
        die("%s", error.message);
    for (size_t id = 0; id < count; id++) {
        GString *text = g_string_new(items[id].text);
        for (size_t i = 0; i < QB_COUNT(signs); i++)
            g_string_replace(text, signs[i][0], signs[i][1], 0);
        if (g_str_has_prefix(text->str, "<0x") && text->len == strlen("<0x0A>"))
            g_string_printf(text, "%c", (int)strtol(text->str + 1, NULL, 16));
        g_hash_table_insert(ids, g_string_free(text, false), GSIZE_TO_POINTER(id + 1));
        free(items[id].text);
    }
    return ids;
}

/* Takes the longest token that the text starts with; or else one byte, and gives 0. */
static size_t take_token(GHashTable *spellings, const char **text)
{
    char word[32];
    g_strlcpy(word, *text, sizeof word);
    size_t length = strlen(word), found;
    while (!(found = GPOINTER_TO_SIZE(g_hash_table_lookup(spellings, word))) && length > 1)
        word[--length] = '\0';
    *text += length;
    return found;
}

bool tokens_spell(struct tokens *tokens, const struct qb_gguf *file, size_t vocabulary,
                  const char *text, size_t count, uint64_t seed)
{
    g_autoptr(GHashTable) spellings = read_spellings(file, vocabulary);
    g_autofree uint32_t *ids = allocate(count, sizeof *ids);
    uint64_t start, has_start = true;
    size_t first = 0;
    qb_gguf_natural(file, "tokenizer.ggml.add_bos_token", &has_start);
    if (has_start && qb_gguf_natural(file, "tokenizer.ggml.bos_token_id", &start) &&
        start < vocabulary)
        ids[first++] = (uint32_t)start;

    size_t length = first;
    while (*text && length < count) {
        const size_t found = take_token(spellings, &text);
        if (found)
            ids[length++] = (uint32_t)(found - 1);
    }
    const bool is_text = length > first;
    struct qb_random random = qb_random_stream(seed, 0);
    while (!is_text && length < count)
        ids[length++] = (uint32_t)qb_random_below(&random, qb_max(vocabulary, 1));
    tokens_add(tokens, ids, length);
    return is_text;
}
