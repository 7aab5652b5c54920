/* Whole models in llama.cpp, with and without libggml-quantbench.so. */
#include <dlfcn.h>
#include <gguf.h>
#include <llama.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/accelerator/accelerator.h"
#include "tests/support/matrices.h"
#include "tests/support/transformer.h"

#define LIBRARY build_path("lib/quantbench/libggml-quantbench.so")

enum { PROMPT = 20, STEPS = 12, CONTEXTS = 3, RANK = 16 };

/* The logits after the prompt, and after each of some further tokens. */
struct pass {
    struct llama_model *model;
    struct llama_adapter_lora *adapter;          /* or NULL */
    const struct llama_context_params *settings; /* or NULL for the usual ones */
    bool has_failed;
    float logits[STEPS][TINY_VOCABULARY];
};

static bool used_our_buffer, used_another, lost_a_fused_operation;
static long splits;

static void on_log(enum ggml_log_level level, const char *text, void *unused)
{
    (void)level;
    (void)unused;
    if (strstr(text, "not supported, set to disabled"))
        lost_a_fused_operation = true;
    if (strstr(text, "splits = ")) /* "N", or "N / M" for a prompt and a token */
        splits = strtol(strstr(text, "splits = ") + strlen("splits = "), NULL, 10);
    if (strstr(text, " quantbench model buffer size"))
        used_our_buffer = true;
    else if (strstr(text, " model buffer size") && !strstr(text, " 0.00 MiB"))
        used_another = true;
}

static struct llama_context_params usual_settings(void)
{
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = 256;
    settings.n_threads = settings.n_threads_batch = 2;
    return settings;
}

static void *run_pass(void *argument)
{
    struct pass *pass = argument;
    struct llama_context *context =
        llama_init_from_model(pass->model, pass->settings ? *pass->settings : usual_settings());
    pass->has_failed =
        !context ||
        (pass->adapter && llama_set_adapters_lora(context, &pass->adapter, 1, &(float){1}) != 0);
    llama_token tokens[PROMPT];
    for (int32_t step = 0; !pass->has_failed && step < STEPS; step++) {
        for (int32_t i = 0; i < PROMPT; i++)
            tokens[i] = (step * 389 + i * 71) % TINY_VOCABULARY;
        pass->has_failed = llama_decode(context, llama_batch_get_one(tokens, step ? 1 : PROMPT));
        if (!pass->has_failed)
            memcpy(pass->logits[step], llama_get_logits_ith(context, -1), sizeof pass->logits[0]);
    }
    llama_free(context);
    return NULL;
}

static struct llama_model *load(const char *path, enum llama_load_mode mode, bool with_ours)
{
    if (ggml_backend_reg_by_name("quantbench") && !with_ours)
        ggml_backend_unload(ggml_backend_reg_by_name("quantbench"));
    if (!ggml_backend_reg_by_name("quantbench") && with_ours)
        assert_non_null(ggml_backend_load(LIBRARY));
    struct llama_model_params settings = llama_model_default_params();
    settings.load_mode = mode;
    used_our_buffer = used_another = false;
    struct llama_model *model = llama_model_load_from_file(path, settings);
    assert_non_null(model);
    assert_int_equal(used_our_buffer, with_ours);
    return model;
}

static const struct pass *run_file(const char *path, const char *adapter, enum llama_load_mode mode,
                                   bool with_ours)
{
    struct pass *pass = keep_until_exit(calloc(1, sizeof *pass), free);
    pass->model = load(path, mode, with_ours);
    if (adapter)
        assert_non_null(pass->adapter = llama_adapter_lora_init(pass->model, adapter));
    run_pass(pass);
    assert_false(pass->has_failed);
    llama_model_free(pass->model);
    return pass;
}

/* Relative to the length of the second's logits. */
static double distance(const struct pass *first, const struct pass *second)
{
    double error = 0, length = 0;
    for (size_t step = 0; step < STEPS; step++)
        for (size_t i = 0; i < TINY_VOCABULARY; i++) {
            error = hypot(error, first->logits[step][i] - second->logits[step][i]);
            length = hypot(length, second->logits[step][i]);
        }
    return error / length;
}

static const char *tied_model(uint32_t type)
{
    return write_tiny_model("tied.gguf",
                            (struct tiny_model){"qwen3", type, 2, .has_tokenizer = true});
}

/* A router's choice could tip on the rounding to int8, so the experts are floats. */
static void every_way_of_loading_gives_the_same_logits(void **unused)
{
    (void)unused;
    const char *const paths[] = {
        tied_model(QB_Q8_0),
        write_tiny_model("mixture.gguf", (struct tiny_model){"llama", QB_F32, 2, .experts = 5,
                                                             .has_tokenizer = true})};
    for (size_t i = 0; i < QB_COUNT(paths); i++) {
        const struct pass *plain = run_file(paths[i], NULL, LLAMA_LOAD_MODE_MMAP, false);
        const struct pass *mapped = run_file(paths[i], NULL, LLAMA_LOAD_MODE_MMAP, true);
        assert_true(distance(mapped, plain) < (i ? 0.002 : 0.03));
        assert_true(distance(run_file(paths[i], NULL, LLAMA_LOAD_MODE_NONE, true), mapped) == 0);
    }
}

/* Only the norms, which are too small to show in the log, stay in the CPU's buffer. */
static void a_tied_embedding_is_loaded_once(void **unused)
{
    (void)unused;
    llama_model_free(load(tied_model(QB_Q8_0), LLAMA_LOAD_MODE_NONE, true));
    assert_false(used_another);
}

static const char *write_adapter(void)
{
    static const struct {
        const char *name;
        int64_t k, n;
    } tensors[] = {{"blk.0.ffn_up.weight.lora_a", TINY_HIDDEN, RANK},
                   {"blk.0.ffn_up.weight.lora_b", RANK, TINY_WIDE},
                   {"token_embd.weight.lora_a", RANK, TINY_VOCABULARY},
                   {"token_embd.weight.lora_b", RANK, TINY_HIDDEN}};
    struct ggml_context *context = ggml_init((struct ggml_init_params){1 << 20, NULL, false});
    struct gguf_context *file = gguf_init_empty();
    gguf_set_val_str(file, "general.type", "adapter");
    gguf_set_val_str(file, "general.architecture", "llama");
    gguf_set_val_str(file, "adapter.type", "lora");
    gguf_set_val_f32(file, "adapter.lora.alpha", 100 * RANK);
    for (size_t i = 0; i < QB_COUNT(tensors); i++) {
        struct ggml_tensor *tensor =
            ggml_new_tensor_2d(context, GGML_TYPE_F32, tensors[i].k, tensors[i].n);
        memcpy(tensor->data,
               gaussian_matrix(QB_F32, (size_t)tensors[i].n, (size_t)tensors[i].k).data,
               ggml_nbytes(tensor));
        gguf_add_tensor(file, ggml_set_name(tensor, tensors[i].name));
    }
    assert_true(gguf_write_to_file(file, scratch_path("adapter.gguf"), false));
    gguf_free(file);
    ggml_free(context);
    return scratch_path("adapter.gguf");
}

/* llama.cpp puts an adapter's tensors into the buffer of the weights that they adapt. */
static void a_lora_adapter_applies(void **unused)
{
    (void)unused;
    const char *adapter = write_adapter();
    const char *path = write_tiny_model(
        "base.gguf", (struct tiny_model){"llama", QB_Q8_0, 2, .has_tokenizer = true});
    const struct pass *plain = run_file(path, adapter, LLAMA_LOAD_MODE_MMAP, false);
    assert_true(distance(run_file(path, adapter, LLAMA_LOAD_MODE_MMAP, true), plain) < 0.03);
    assert_true(distance(run_file(path, NULL, LLAMA_LOAD_MODE_MMAP, true), plain) > 0.1);
}

static void contexts_run_at_once(void **unused)
{
    (void)unused;
    const char *path = tied_model(QB_Q4_0);
    const struct pass *alone = run_file(path, NULL, LLAMA_LOAD_MODE_MMAP, true);
    struct llama_model *model = load(path, LLAMA_LOAD_MODE_MMAP, true);
    static struct pass passes[CONTEXTS];
    pthread_t threads[CONTEXTS];
    for (int round = 0; round < 5; round++) {
        for (size_t i = 0; i < CONTEXTS; i++) {
            passes[i].model = model;
            assert_int_equal(pthread_create(&threads[i], NULL, run_pass, &passes[i]), 0);
        }
        for (size_t i = 0; i < CONTEXTS; i++)
            pthread_join(threads[i], NULL);
        for (size_t i = 0; i < CONTEXTS; i++)
            assert_true(!passes[i].has_failed && distance(&passes[i], alone) == 0);
    }
    llama_model_free(model);
}

static const struct pass *run_with(struct llama_context_params settings, bool with_ours)
{
    struct pass *pass = keep_until_exit(calloc(1, sizeof *pass), free);
    *pass = (struct pass){load(tied_model(QB_Q8_0), LLAMA_LOAD_MODE_MMAP, with_ours),
                          .settings = &settings};
    run_pass(pass);
    llama_model_free(pass->model);
    pass->settings = NULL;
    return pass;
}

/* Counts the attentions that were not ours, and those that were. */
static bool count_attention(struct ggml_tensor *node, bool is_question, void *counts)
{
    struct qb_attention attention;
    struct qb_attention_plan plan;
    if (is_question)
        return node->op == GGML_OP_FLASH_ATTN_EXT;
    const struct accelerator *accelerator = dlsym(dlopen(LIBRARY, RTLD_NOW), "qb_accelerator");
    ((size_t *)counts)[accelerator->describe_attention(node, &attention, &plan)]++;
    return true;
}

/* The context is so short that every step sees the whole cache, as llama.cpp's trial does. */
static void flash_attention_stays_on_and_is_ours(void **unused)
{
    (void)unused;
    if (getenv("QUANTBENCH_BACKEND"))
        skip();
    for (uint32_t i = 0; i < 6; i++) {
        size_t counts[2] = {0};
        struct llama_context_params settings = usual_settings();
        settings.n_seq_max = i % 3 ? 4 : 1;
        settings.kv_unified = i % 3 == 2;
        settings.flash_attn_type =
            i < 3 ? LLAMA_FLASH_ATTN_TYPE_AUTO : LLAMA_FLASH_ATTN_TYPE_ENABLED;
        settings.type_k = settings.type_v = i == 4 ? GGML_TYPE_BF16 : GGML_TYPE_F16;
        const struct pass *plain = run_with(settings, false);
        assert_true(distance(run_with(settings, true), plain) < 0.03);
        assert_in_range(splits, 1, 3);
        settings.cb_eval = count_attention;
        settings.cb_eval_user_data = counts;
        run_with(settings, true);
        assert_int_equal(counts[false], 0);
        assert_int_equal(counts[true], 2 * STEPS);
        assert_false(lost_a_fused_operation);
    }
}

static bool aborts(void *calls)
{
    return ++*(size_t *)calls > 1;
}

static void the_settings_of_a_context_mean_what_they_do_to_ggml(void **unused)
{
    (void)unused;
    struct llama_context_params settings = usual_settings();
    settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    const struct pass *usual = run_with(settings, true);
    assert_true(distance(usual, run_with(settings, false)) < 0.03);
    for (int threads = -1; threads <= 1 && !getenv("QUANTBENCH_BACKEND"); threads++) {
        settings.n_threads = settings.n_threads_batch = threads;
        assert_true(distance(run_with(settings, true), usual) < 1e-3);
    }
    size_t calls = 0;
    settings = usual_settings();
    settings.abort_callback = aborts;
    settings.abort_callback_data = &calls;
    assert_true(run_with(settings, true)->has_failed);
    assert_int_equal(calls, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_loading_gives_the_same_logits),
        cmocka_unit_test(a_tied_embedding_is_loaded_once),
        cmocka_unit_test(a_lora_adapter_applies),
        cmocka_unit_test(contexts_run_at_once),
        cmocka_unit_test(flash_attention_stays_on_and_is_ours),
        cmocka_unit_test(the_settings_of_a_context_mean_what_they_do_to_ggml),
    };
    llama_log_set(on_log, NULL);
    ggml_backend_load_all();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
