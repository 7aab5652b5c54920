/* Runs a model in llama.cpp on bare token ids, which its own programs cannot.
 *
 *     llama_driver logits MODEL <IDS >FLOATS     every token's logits, with an f32 cache
 *     llama_driver speed MODEL THREADS on|off    tokens a second for a prompt, then for generation,
 *                                                with or without flash attention */
#include <llama.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PROMPT = 512, GENERATED = 128 };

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
    if (level == GGML_LOG_LEVEL_ERROR)
        fputs(text, stderr);
}

static void write_logits(struct llama_context *context, size_t vocabulary)
{
    struct llama_batch batch = llama_batch_init(PROMPT, 0, 1);
    for (char line[32]; batch.n_tokens < PROMPT && fgets(line, sizeof line, stdin);) {
        const int i = batch.n_tokens++;
        batch.token[i] = (llama_token)strtol(line, NULL, 10);
        batch.pos[i] = i;
        batch.n_seq_id[i] = 1;
        batch.seq_id[i][0] = 0;
        batch.logits[i] = true;
    }
    require(llama_decode(context, batch) == 0, "the prompt failed");
    for (int i = 0; i < batch.n_tokens; i++)
        fwrite(llama_get_logits_ith(context, i), sizeof(float), vocabulary, stdout);
    llama_batch_free(batch);
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* From an empty context, as llama-bench does it. */
static double rate(struct llama_context *context, size_t vocabulary, int steps, int step_tokens)
{
    llama_token ids[PROMPT];
    for (size_t i = 0; i < PROMPT; i++)
        ids[i] = (llama_token)(i * 7919 % vocabulary);
    llama_memory_clear(llama_get_memory(context), false);
    const double start = now();
    for (int i = 0; i < steps; i++) {
        require(llama_decode(context, llama_batch_get_one(ids + i, step_tokens)) == 0,
                "a step failed");
        llama_synchronize(context);
    }
    return steps * step_tokens / (now() - start);
}

int main(int argc, char **argv)
{
    const bool timing = argc == 5 && strcmp(argv[1], "speed") == 0;
    require(timing || (argc == 3 && strcmp(argv[1], "logits") == 0),
            "give `logits MODEL` or `speed MODEL THREADS on|off`");
    llama_log_set(log_errors, NULL);
    llama_backend_init();
    struct llama_model *model = llama_model_load_from_file(argv[2], llama_model_default_params());
    require(model, "cannot load the model");

    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = settings.n_batch = settings.n_ubatch = PROMPT;
    settings.n_threads = settings.n_threads_batch = timing ? (int)strtol(argv[3], NULL, 10) : 1;
    settings.flash_attn_type = timing && strcmp(argv[4], "on") == 0
                                   ? LLAMA_FLASH_ATTN_TYPE_ENABLED
                                   : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    if (!timing)
        settings.type_k = settings.type_v = GGML_TYPE_F32;
    struct llama_context *context = llama_init_from_model(model, settings);
    require(context, "cannot make a context");

    const size_t vocabulary = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(model));
    if (timing) {
        rate(context, vocabulary, 1, PROMPT); /* to warm up */
        printf("%g ", rate(context, vocabulary, 1, PROMPT));
        rate(context, vocabulary, 2, 1);
        printf("%g\n", rate(context, vocabulary, GENERATED, 1));
    } else {
        write_logits(context, vocabulary);
    }
    llama_free(context);
    llama_model_free(model);
    return 0;
}
