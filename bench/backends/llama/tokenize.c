/* Texts, and a reranker's pairs, as llama-server turns them into tokens. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/llama/parts.h"

/* `count` goes on rising once `ids` is full. */
struct writer {
    const struct llama_vocab *vocabulary;
    llama_token *ids;
    size_t count, capacity;
};

static void add_token(struct writer *writer, bool is_wanted, llama_token id)
{
    if (is_wanted && writer->count++ < writer->capacity)
        writer->ids[writer->count - 1] = id;
}

/* Special tokens are read as such, except in the two halves of a pair. */
enum markup { PLAIN, FRAMED, TEMPLATE };

static void add_text(struct writer *writer, const char *text, enum markup markup)
{
    const size_t used = writer->count < writer->capacity ? writer->count : writer->capacity;
    writer->count += (size_t)abs(
        llama_tokenize(writer->vocabulary, text, (int32_t)strlen(text), writer->ids + used,
                       (int32_t)(writer->capacity - used), markup == FRAMED, markup != PLAIN));
}

static void add_template(struct writer *writer, const char *template, const char *query,
                         const char *document)
{
    const char *const fields[][2] = {{"{query}", query}, {"{document}", document}};
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        abort();
    while (*template) {
        const char *const *field = fields[strncmp(template, "{d", 2) == 0];
        if (strncmp(template, field[0], strlen(field[0])) == 0) {
            fputs(field[1], stream);
            template += strlen(field[0]);
        } else {
            fputc(*template ++, stream);
        }
    }
    fclose(stream);
    add_text(writer, text, TEMPLATE);
    free(text);
}

static void add_pair(struct writer *writer, const char *query, const char *document)
{
    const struct llama_vocab *own = writer->vocabulary;
    const llama_token end =
        llama_vocab_eos(own) == LLAMA_TOKEN_NULL ? llama_vocab_sep(own) : llama_vocab_eos(own);
    add_token(writer, llama_vocab_get_add_bos(own), llama_vocab_bos(own));
    add_text(writer, query, PLAIN);
    add_token(writer, llama_vocab_get_add_eos(own), end);
    add_token(writer, llama_vocab_get_add_sep(own), llama_vocab_sep(own));
    add_text(writer, document, PLAIN);
    add_token(writer, llama_vocab_get_add_eos(own), end);
}

size_t tokenize_for(const struct llama_model *model, const char *text, const char *document,
                    uint32_t *tokens, size_t capacity)
{
    struct writer writer = {llama_model_get_vocab(model), (llama_token *)tokens, 0, capacity};
    const char *template = llama_model_chat_template(model, "rerank");
    if (!document)
        add_text(&writer, text, FRAMED);
    else if (template)
        add_template(&writer, template, text, document);
    else
        add_pair(&writer, text, document);
    return writer.count;
}
