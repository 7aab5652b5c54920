#include "bench/model/text/texts.h"

#include <string.h>

#include "bench/model/note.h"
#include "bench/model/options.h"
#include "bench/model/text/tokenizer.h"
#include "bench/results/result.h"
#include "kernels/memory.h"

enum {
    BRIEF_TOKENS = 128,
    WINDOW = 512, /* llama-perplexity's, and the most of any sequence */
    TEXT_TOKENS = 4 * WINDOW,
    SAMPLE_TOKENS = 4 * WINDOW,
    SHORTEST_WINDOW = 4,
    STAND_IN_PASSAGE = 16, /* an encoder's, where there is no tokenizer */
};

struct reading {
    const struct network *reference;
    const struct model_options *options;
    struct lb_suite *suite;
    struct tokenizer tokenizer;
    struct text full;
    struct tokens sample;
};

size_t texts_rated_in(size_t window)
{
    return qb_min(qb_max((window - 1) / 2, 1), WINDOW);
}

static size_t wanted_tokens(const struct reading *reading, size_t usual)
{
    return reading->options->quality_tokens ? reading->options->quality_tokens : usual;
}

/* As llama-perplexity has them: only whole ones, each with the token that starts a text. They are
 * of the tokens from `first` up to `end`. */
static void add_windows(const struct reading *reading, struct tokens *to, const struct tokens *from,
                        size_t first, size_t end, size_t length)
{
    end = qb_min(end, from->count);
    length = qb_min(network_sequence_limit(reading->reference, length), end - first);
    for (size_t start = first; length && start + length <= end; start += length) {
        uint32_t *ids = tokens_add(to, from->ids + start, length);
        ids[0] = reading->tokenizer.vocabulary.starts_with_token ? from->ids[0] : ids[0];
    }
}

/* It is what follows the rated tokens, or if those leave no window our passages. */
static void sample_prose(struct reading *reading, const struct tokens *text)
{
    const size_t rated = reading->full.tokens.count;
    if (text->count >= rated + WINDOW) {
        add_windows(reading, &reading->sample, text, rated, rated + SAMPLE_TOKENS, WINDOW);
        return;
    }
    g_autofree char *passages = corpus_passages();
    struct tokens other = {0};
    tokenizer_add_start(&reading->tokenizer, passages, SAMPLE_TOKENS, &other);
    add_windows(reading, &reading->sample, &other, 0, SAMPLE_TOKENS, WINDOW);
    tokens_free(&other);
}

static void read_prose(struct reading *reading)
{
    const char *path = reading->options->text;
    const size_t depth = reading->options->window;
    const size_t wanted = wanted_tokens(
        reading, depth ? depth * qb_divide_up(WINDOW, texts_rated_in(depth)) : TEXT_TOKENS);
    const size_t spare = reading->options->save_imatrix ? SAMPLE_TOKENS : 0;
    g_autofree char *text = depth && !path ? corpus_long_text() : corpus_text(path);
    struct tokens start = {0};
    const bool has_more = tokenizer_add_start(&reading->tokenizer, text, wanted + spare, &start) ||
                          start.count > wanted;
    if (path && !has_more && start.count && start.count < SHORTEST_WINDOW)
        die("--text %s: it has only %zu tokens, and at least %d are needed", path, start.count,
            SHORTEST_WINDOW);
    add_windows(reading, &reading->full.tokens, &start, 0, wanted, depth ? depth : WINDOW);
    if (spare)
        sample_prose(reading, &start);
    if (path && has_more)
        model_note(reading->suite, interned("Quality is that of the text's first %zu tokens; "
                                            "--quality-tokens takes more.",
                                            reading->full.tokens.count));
    tokens_free(&start);
}

static void add_passage(struct reading *reading, const char *text, const char *document)
{
    reading->full.cut_sequences += tokenizer_add_framed(
        &reading->tokenizer, text, document, network_sequence_limit(reading->reference, WINDOW),
        &reading->full.tokens);
}

/* An embedder's cosine is taken of the lines of --text. */
static void read_lines(struct reading *reading)
{
    struct text *full = &reading->full;
    const size_t end = full->tokens.count + wanted_tokens(reading, TEXT_TOKENS);
    g_autofree char *text = corpus_text(reading->options->text);
    char *rest, *line = strtok_r(text, "\n", &rest);
    full->unrated_sequences = full->tokens.sequences;
    for (; line && full->tokens.count < end; line = strtok_r(NULL, "\n", &rest))
        if (line[strspn(line, " \t\v\f")])
            add_passage(reading, line, NULL);
    if (line)
        model_note(reading->suite, interned("The cosine is that of the text's first %zu lines; "
                                            "--quality-tokens takes more.",
                                            full->tokens.sequences - full->unrated_sequences));
}

/* An encoder is rated on short passages, and learns from our text's paragraphs. A reranker gets
 * each as the document for the one before. */
static void sample_paragraphs(struct reading *reading)
{
    g_autofree char *text = corpus_text(NULL);
    const bool in_pairs = reading->reference->kind == KIND_RERANKER;
    char *rest;
    for (char *line = strtok_r(text, "\n", &rest), *next; (next = strtok_r(NULL, "\n", &rest));
         line = next)
        tokenizer_add_framed(&reading->tokenizer, line, in_pairs ? next : NULL,
                             network_sequence_limit(reading->reference, WINDOW), &reading->sample);
}

/* A reranker's sequence for a query pairs it with itself, and is not scored. */
static void read_passages(struct reading *reading)
{
    const struct ranking_set set = reading->full.ranking =
        corpus_ranking(reading->options->ranking);
    const bool in_pairs = reading->reference->kind == KIND_RERANKER;
    for (size_t q = 0; q < set.query_count; q++)
        for (size_t i = set.starts[q]; i < set.starts[q + 1]; i++) {
            const size_t cut = reading->full.cut_sequences;
            add_passage(reading, set.texts[in_pairs ? set.starts[q] : i],
                        in_pairs ? set.texts[i] : NULL);
            if (in_pairs && i == set.starts[q])
                reading->full.cut_sequences = cut;
        }
    if (reading->options->text)
        read_lines(reading);
    if (reading->options->save_imatrix)
        sample_paragraphs(reading);
    if (reading->full.cut_sequences)
        model_note(reading->suite,
                   interned("%zu of the texts were cut to %zu tokens. llama-server does not cut: "
                            "it refuses a text that is too long.",
                            reading->full.cut_sequences,
                            network_sequence_limit(reading->reference, WINDOW)));
}

/* The flag that asks for words, or NULL. */
static const char *flag_for_words(const struct network *reference,
                                  const struct model_options *options)
{
    const char *ranking = options->ranking            ? "--ranking"
                          : options->requires_ranking ? "--min-ranking"
                                                      : NULL;
    const char *flag = options->text ? "--text" : ranking;
    if ((flag || options->save_imatrix) && options->token_file)
        die("give %s or --token-file, not both", flag ? flag : "--save-imatrix");
    if (ranking && reference->kind != KIND_ENCODER && reference->kind != KIND_RERANKER)
        die("%s is for embedders and rerankers, and %s is %s", ranking, reference->path,
            model_kind_phrases[reference->kind]);
    if (options->text && reference->kind == KIND_RERANKER)
        die("--text: a reranker takes queries and documents, which --ranking gives");
    if (flag && !plugin_is_built(PLUGIN_LLAMA))
        die("%s needs llama.cpp's tokenizer, which `make peers` builds", flag);
    return flag;
}

static void read_words(struct reading *reading, const struct plugin *runtime, const char *flag)
{
    const struct model_options *options = reading->options;
    struct tokenizer *tokenizer = &reading->tokenizer;
    g_autoptr(GPtrArray) borrowed =
        runtime ? NULL
                : plugins_find(&model_backend_kind, (const char *[]){PLUGIN_LLAMA}, 1,
                               options->timeout, NULL);
    *tokenizer = tokenizer_open(runtime ? runtime : borrowed->pdata[0], reading->reference);
    if (tokenizer->vocabulary.has_tokenizer && !options->token_file) {
        (reading->reference->kind == KIND_DECODER ? read_prose : read_passages)(reading);
        const char *path = options->text ? options->text : options->ranking;
        lb_set_context(reading->suite, CONTEXT_KEY(text),
                       path ? basename(path) : "built-in (model-written)");
    }
    worker_close(&tokenizer->worker);
    const bool has_failed = gate_has_failed(&tokenizer->verdict);
    if (flag && (has_failed || !tokenizer->vocabulary.has_tokenizer))
        die("%s needs a tokenizer for %s: %s", flag, reading->reference->path,
            has_failed ? tokenizer->verdict.reason.message : "the file has none");
}

/* The user's ids; or of the user's words all passages, or one window; or else our text. */
static struct text make_brief(const struct reading *reading, bool has_words, uint64_t seed)
{
    const struct network *reference = reading->reference;
    const struct tokens *full = &reading->full.tokens;
    const char *path = reading->options->token_file, *source = path ? "file" : "text";
    const size_t vocabulary =
        reference->embedding.n ? reference->embedding.n : reading->tokenizer.vocabulary.size;
    struct text brief = has_words ? reading->full : (struct text){0};
    brief.tokens = (struct tokens){0};
    brief.has_perplexity = path || has_words;
    if (path) {
        struct tokens all = tokens_read(path, vocabulary);
        const size_t wanted = wanted_tokens(reading, all.count);
        if (wanted > all.count)
            die("--quality-tokens is %zu, but %s has only %zu ids", wanted, path, all.count);
        tokens_add(&brief.tokens, all.ids, wanted);
        tokens_free(&all);
    } else if (has_words) {
        for (size_t i = 0; i < (reference->kind == KIND_DECODER ? 1 : full->sequences); i++)
            tokens_add(&brief.tokens, full->ids + full->starts[i], tokens_length(full, i));
    } else {
        g_autofree char *text = corpus_text(NULL);
        const bool is_text = tokens_spell(&brief.tokens, &reference->file, vocabulary, text,
                                          wanted_tokens(reading, BRIEF_TOKENS), seed);
        source = is_text ? "built-in" : "random";
        if (!is_text && vocabulary && !network_is_synthetic(reference))
            model_note(reading->suite,
                       "The file lists no tokens, so quality is that of random ids.");
    }
    lb_set_context(reading->suite, CONTEXT_KEY(token_source), source);
    return brief;
}

struct texts texts_open(const struct network *reference, const struct plugin *runtime,
                        const struct model_options *options, struct lb_suite *suite, uint64_t seed)
{
    struct reading reading = {reference, options, suite, .full.has_perplexity = true};
    const char *flag = flag_for_words(reference, options);
    if ((flag || options->token_file) && !runtime && !reference->embedding.n)
        die("%s needs the backend llama.cpp, as %s", flag ? flag : "--token-file",
            reference->why_replay.message);
    if (runtime || flag)
        read_words(&reading, runtime, flag);
    const struct text brief = make_brief(&reading, flag != NULL, seed);
    if (!reading.full.tokens.count)
        add_windows(&reading, &reading.full.tokens, &brief.tokens, 0, SIZE_MAX,
                    reference->kind == KIND_DECODER ? WINDOW : STAND_IN_PASSAGE);
    return (struct texts){reading.full, brief, reading.sample, reading.tokenizer.vocabulary.size,
                          reading.tokenizer.verdict};
}

void texts_close(struct texts *texts)
{
    tokens_free(&texts->full.tokens);
    tokens_free(&texts->brief.tokens);
    tokens_free(&texts->sample);
    ranking_set_free(&texts->full.ranking);
}
