/* The tokens that quality is measured on: the user's words or ours, ids from a file, or ids that
 * are to be sampled. */
#include <stdlib.h>
#include <string.h>

#include "bench/anatomy/settings.h"
#include "bench/model/model_run.h"
#include "kernels/memory.h"

enum {
    SAMPLED_TOKENS = 128,
    WINDOW = 512, /* llama-perplexity's, and the most of any sequence */
    TEXT_TOKENS = 4 * WINDOW,
    SHORTEST_WINDOW = 4,
    RANDOM_SEQUENCE = 16, /* an encoder's, where there are no words */
};

size_t model_sequence_limit(const struct model_run *run, size_t most)
{
    const double trained = setting_number(&run->reference->file, "context_length", 0);
    return trained >= 1 && trained < (double)most ? (size_t)trained : most;
}

/* Adds the text as a sequence, cut to `limit` tokens, and returns how many it has in full. A cut
 * sequence keeps its last token, from which many encoders pool. A failure goes into the run's
 * verdict on the runtime, and gives 0. */
static size_t tokenize(struct model_run *run, struct worker *worker, const char *text,
                       const char *document, size_t limit, struct tokens *tokens)
{
    enum { TOKENS_OF_A_BYTE = 3, TEMPLATE_TOKENS = 1024 }; /* a space can become three bytes */
    const size_t size = strlen(text) + 1, document_size = document ? strlen(document) + 1 : 0;
    struct runtime_job job = {.action = RUNTIME_TOKENIZE,
                              .bytes[RUNTIME_INPUT] = size + document_size};
    const size_t room = TOKENS_OF_A_BYTE * (size + document_size) + TEMPLATE_TOKENS;
    job.bytes[RUNTIME_OUTPUT] = room * sizeof(uint32_t);
    snprintf(job.path, sizeof job.path, "%s", run->reference->file.shards[0].path);
    char *words = memcpy(allocate(size + document_size, 1), text, size);
    memcpy(words + size, document ? document : "", document_size);
    uint32_t *ids = allocate(room, sizeof *ids);
    struct gate_verdict *verdict = &run->runtime_verdict;
    const bool ran =
        !gate_has_failed(verdict) && runtime_ask(worker, &job, words, ids, NULL, verdict);
    const size_t count = ran && job.result.token_count <= room ? job.result.token_count : 0;
    const size_t kept = qb_min(count, limit);
    if (ran && !count)
        (void)gate_skip(verdict, "it makes %zu tokens of the text '%.60s'", job.result.token_count,
                        text);
    if (count && run->reference->kind != KIND_DECODER)
        ids[kept - 1] = ids[count - 1];
    if (count)
        tokens_add(tokens, ids, kept);
    free(ids);
    free(words);
    return count;
}

/* As llama-perplexity has them: only whole ones, each with the token that starts a text. */
static void add_windows(struct model_run *run, const struct tokens *from, size_t length)
{
    length = qb_min(model_sequence_limit(run, length), from->count);
    for (size_t start = 0; start + length <= from->count; start += length) {
        uint32_t *ids = tokens_add(&run->text, from->ids + start, length);
        ids[0] = run->vocabulary.starts_with_token ? from->ids[0] : ids[0];
    }
}

static size_t wanted_of_text(const struct model_run *run)
{
    return run->options.quality_tokens ? run->options.quality_tokens : TEXT_TOKENS;
}

static void read_prose(struct model_run *run, struct worker *worker)
{
    const char *path = run->options.text;
    struct tokens whole = {0};
    char *text = corpus_text(path);
    const size_t count = tokenize(run, worker, text, NULL, wanted_of_text(run), &whole);
    free(text);
    if (path && count && count < SHORTEST_WINDOW)
        die("--text %s: it has only %zu tokens, and at least %d are needed", path, count,
            SHORTEST_WINDOW);
    if (whole.count)
        add_windows(run, &whole, WINDOW);
    if (path && count > whole.count)
        model_note(run,
                   "Quality is that of the first %zu of the text's %zu tokens; "
                   "--quality-tokens takes more.",
                   run->text.count, count);
    tokens_free(&whole);
}

static void add_sequence(struct model_run *run, struct worker *worker, const char *text,
                         const char *document, size_t *cut)
{
    const size_t limit = model_sequence_limit(run, WINDOW);
    *cut += tokenize(run, worker, text, document, limit, &run->text) > limit;
}

/* A reranker's sequence for a query pairs it with itself, and is not scored. An embedder's cosine
 * is taken of the lines of --text, if there is one. */
static void read_passages(struct model_run *run, struct worker *worker)
{
    const struct ranking_set *set = &run->ranking;
    const bool in_pairs = run->reference->kind == KIND_RERANKER;
    size_t cut = 0;
    run->ranking = corpus_ranking(run->options.ranking);
    for (size_t q = 0; q < set->query_count; q++)
        for (size_t i = set->starts[q]; i < set->starts[q + 1]; i++)
            add_sequence(run, worker, set->texts[in_pairs ? set->starts[q] : i],
                         in_pairs ? set->texts[i] : NULL, &cut);
    if (run->options.text) {
        const size_t end = run->text.count + wanted_of_text(run);
        char *text = corpus_text(run->options.text), *rest, *line = strtok_r(text, "\n", &rest);
        run->unrated_sequences = set->text_count;
        for (; line && run->text.count < end; line = strtok_r(NULL, "\n", &rest))
            if (line[strspn(line, " \t\v\f")])
                add_sequence(run, worker, line, NULL, &cut);
        if (line)
            model_note(run,
                       "The cosine is that of the text's first %zu lines; --quality-tokens "
                       "takes more.",
                       run->text.sequences - set->text_count);
        free(text);
    }
    if (cut)
        model_note(run, "%zu texts were cut to %zu tokens.", cut,
                   model_sequence_limit(run, WINDOW));
}

/* The flag that asks for words, or NULL. */
static const char *flag_for_words(const struct model_run *run)
{
    const struct model_options *options = &run->options;
    const enum model_kind kind = run->reference->kind;
    const char *ranking = options->ranking            ? "--ranking"
                          : options->requires_ranking ? "--min-ranking"
                                                      : NULL;
    if (ranking && options->token_file)
        die("give %s or --token-file, not both", ranking);
    if (ranking && kind != KIND_ENCODER && kind != KIND_RERANKER)
        die("%s is for embedders and rerankers, and %s is %s", ranking, run->reference->path,
            model_kind_phrases[kind]);
    if (options->text && kind == KIND_RERANKER)
        die("--text: a reranker takes queries and documents, which --ranking gives");
    return options->text ? "--text" : ranking;
}

static void read_words(struct model_run *run, const struct plugin *runtime, const char *flag)
{
    struct worker worker = {.plugin = runtime};
    struct runtime_job job = {.action = RUNTIME_TOKENIZE};
    struct gate_verdict *verdict = &run->runtime_verdict;
    snprintf(job.path, sizeof job.path, "%s", run->reference->file.shards[0].path);
    if (!kind_reads_text(run->reference->kind))
        (void)gate_skip(verdict, "it does not run %s", model_kind_phrases[run->reference->kind]);
    else if (runtime_ask(&worker, &job, NULL, NULL, NULL, verdict))
        run->vocabulary = job.result.vocabulary;
    if (run->vocabulary.has_tokenizer && !run->options.token_file)
        (run->reference->kind == KIND_DECODER ? read_prose : read_passages)(run, &worker);
    worker_close(&worker);
    if (flag && (!run->vocabulary.has_tokenizer || gate_has_failed(verdict)))
        die("%s needs a tokenizer for %s: %s", flag, run->reference->path,
            gate_has_failed(verdict) ? verdict->reason.message : "the file has none");
}

static void read_ids(struct model_run *run, size_t vocabulary)
{
    const char *path = run->options.token_file;
    const size_t wanted = run->options.quality_tokens;
    if (!vocabulary)
        die("--token-file needs a forward pass, but %s", run->reference->why_replay.message);
    struct tokens whole = tokens_read(path, vocabulary);
    if (wanted > whole.count)
        die("--quality-tokens is %zu, but %s has only %zu ids", wanted, path, whole.count);
    tokens_add(&run->tokens, whole.ids, wanted ? wanted : whole.count);
    tokens_free(&whole);
}

/* The native pass is slower at this, so of a decoder's text it takes only the first window. */
static void copy_text(struct model_run *run)
{
    const size_t sequences = run->reference->kind == KIND_DECODER ? 1 : run->text.sequences;
    for (size_t i = 0; i < sequences; i++)
        tokens_add(&run->tokens, run->text.ids + run->text.starts[i], tokens_length(&run->text, i));
}

void model_open_texts(struct model_run *run)
{
    const struct model_options *options = &run->options;
    const char *flag = flag_for_words(run);
    const bool is_replay = shape_is_replay(&run->reference->shape);
    struct list tokenizer = {0};
    if (flag && !run->runtime && !plugin_is_built(PLUGIN_LLAMA))
        die("%s needs llama.cpp's tokenizer, which `make peers` builds", flag);
    if (flag && !run->runtime && is_replay)
        die("%s needs the backend llama.cpp, as %s", flag, run->reference->why_replay.message);
    if (flag && !run->runtime)
        plugins_find(&tokenizer, &model_backend_kind, (const char *[]){PLUGIN_LLAMA}, 1,
                     options->timeout, NULL);
    if (run->runtime || flag)
        read_words(run, run->runtime ? run->runtime : tokenizer.items[0], flag);
    list_free(&tokenizer);

    const size_t vocabulary = is_replay ? run->vocabulary.size : run->reference->embedding.n;
    run->has_own_text = options->token_file || (flag && !is_replay);
    if (options->token_file)
        read_ids(run, vocabulary);
    else if (run->has_own_text)
        copy_text(run);
    else
        run->tokens = tokens_draw(
            run->reference, vocabulary,
            options->quality_tokens ? options->quality_tokens : SAMPLED_TOKENS, run->session.seed);
    lb_set_context(run->session.suite, "token_source",
                   options->token_file ? "file"
                   : flag              ? "text"
                                       : "random");
    if (run->text.count)
        lb_set_context(run->session.suite, "text",
                       options->text      ? basename(options->text)
                       : options->ranking ? basename(options->ranking)
                                          : "built-in (model-written)");
}

void model_share_tokens(struct model_run *run)
{
    if (run->text.count)
        return;
    add_windows(run, &run->tokens, run->reference->kind == KIND_DECODER ? WINDOW : RANDOM_SEQUENCE);
    if (!run->has_own_text)
        model_note(run, "The file has no tokenizer, so quality is not that of real text.");
}

void model_close_texts(struct model_run *run)
{
    tokens_free(&run->tokens);
    tokens_free(&run->text);
    ranking_set_free(&run->ranking);
}
