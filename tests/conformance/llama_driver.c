/* Runs a model in llama.cpp on bare token ids, which its own programs cannot.
 *
 *     llama_driver logits MODEL <IDS >FLOATS     every token's logits, with an f32 cache
 *     llama_driver served MODEL <IDS >FLOATS     the same by default settings, the later ids singly
 *     llama_driver pooled MODEL <IDS >FLOATS     the embedding, or a reranker's probabilities */
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PROMPT = 512, SERVED_PROMPT = 40 };

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "llama_driver: %s\n", what);
        exit(2);
    }
}

static void log_errors(enum ggml_log_level level, const char *text, void *unused)
{
    (void)unused;
    if (level == GGML_LOG_LEVEL_ERROR || strstr(text, "set to disabled"))
        fputs(text, stderr);
}

static size_t run_ids(struct llama_context *context, size_t first, int most)
{
    struct llama_batch batch = llama_batch_init(PROMPT, 0, 1);
    for (char line[32]; batch.n_tokens < most && fgets(line, sizeof line, stdin);) {
        const int i = batch.n_tokens++;
        batch.token[i] = (llama_token)strtol(line, NULL, 10);
        batch.pos[i] = (llama_pos)first + i;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = 0;
        batch.logits[i] = true;
    }
    require(!batch.n_tokens || llama_decode(context, batch) == 0, "the prompt failed");
    llama_batch_free(batch);
    return (size_t)batch.n_tokens;
}

int main(int argc, char **argv)
{
    const bool pooled = argc == 3 && strcmp(argv[1], "pooled") == 0;
    const bool served = argc == 3 && strcmp(argv[1], "served") == 0;
    require(pooled || served || (argc == 3 && strcmp(argv[1], "logits") == 0),
            "give `logits`, `served` or `pooled`, and a model");
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[2], llama_model_default_params());
    require(model, "cannot load the model");

    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = settings.n_batch = settings.n_ubatch = PROMPT;
    settings.n_threads = settings.n_threads_batch = served ? 2 : 1;
    if (!served) {
        settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
        settings.type_k = settings.type_v = GGML_TYPE_F32;
    }
    settings.embeddings = pooled;
    struct llama_context *context = llama_init_from_model(model, settings);
    require(context, "cannot make a context");

    const size_t vocabulary = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
    const size_t width = llama_pooling_type(context) == LLAMA_POOLING_TYPE_RANK
                             ? llama_model_n_cls_out(model)
                             : (size_t)llama_model_n_embd(model);
    size_t tokens = run_ids(context, 0, served ? SERVED_PROMPT : PROMPT);
    if (pooled)
        fwrite(llama_get_embeddings_seq(context, 0), sizeof(float), width, stdout);
    for (size_t done = 0; !pooled && tokens; tokens = served ? run_ids(context, done, 1) : 0) {
        fwrite(llama_get_logits(context), sizeof(float), tokens * vocabulary, stdout);
        done += tokens;
    }
    llama_free(context);
    llama_model_free(model);
    return 0;
}
