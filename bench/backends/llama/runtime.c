/* llama.cpp as a runtime, on the CPU and otherwise with the settings of llama-bench. */
#include <dlfcn.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/llama/parts.h"
#include "bench/backends/support.h"
#include "kernels/memory.h"

static struct {
    const struct qb_host *host;
    void (*progress)(void);
    struct qb_error complaint; /* the first error that it logged in this call */

    struct llama_model *model;
    struct llama_context *context;
    struct llama_batch batch;
    enum runtime_task task;
    struct runtime_watcher *watcher;
    size_t first_output; /* of the last step, among its tokens */
} own;

static void on_log(enum ggml_log_level level, const char *text, void *unused)
{
    (void)unused;
    own.progress();
    if (level == GGML_LOG_LEVEL_ERROR && !*own.complaint.message)
        qb_error_set(&own.complaint, "%.*s", (int)strcspn(text, "\n"), text);
}

static bool on_node(void *unused)
{
    (void)unused;
    own.progress();
    return false; /* do not abort */
}

static bool give_up(const char *action, struct qb_error *error)
{
    qb_error_set(error, "llama.cpp cannot %s: %s", action,
                 *own.complaint.message ? own.complaint.message : "it gives no reason");
    own.complaint = (struct qb_error){0};
    return false;
}

/* A distributed build has its CPU code in modules, one for each instruction set. */
static void load_modules(void)
{
    Dl_info library;
    if (ggml_backend_reg_count() || !dladdr((const void *)ggml_backend_load_all, &library))
        return;
    char *path = strdup(library.dli_fname);
    ggml_backend_load_all_from_path(path ? dirname(path) : NULL);
    free(path);
}

/* ggml would go on without a backend that refuses to load, so it is asked first. */
static bool load_accelerator(const char *path, struct runtime_identity *identity,
                             struct qb_error *error)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library || !(accelerator = dlsym(library, "qb_accelerator")))
        return qb_fail(error, "%s", dlerror());
    const struct qb_backend *inner = accelerator->start(error);
    if (!inner)
        return false;
    snprintf(identity->name, sizeof identity->name, "llama.cpp+%s", inner->name);
    snprintf(identity->version, sizeof identity->version, "ggml %s, %s %s", ggml_version(),
             inner->name, inner->version ? inner->version : "unknown");
    return ggml_backend_load(path) || give_up("load our backend", error);
}

static bool open_runtime(const struct qb_host *host, void (*progress)(void),
                         struct runtime_identity *identity, struct qb_error *error)
{
    own.host = host;
    own.progress = progress;
    setenv("GGML_NO_BACKTRACE", "1", true); /* or a failed assertion starts a debugger */
    llama_log_set(on_log, NULL);
    load_modules();
    llama_backend_init();
    *identity = (struct runtime_identity){.name = "llama.cpp"};
    snprintf(identity->version, sizeof identity->version, "ggml %s", ggml_version());
    const char *path = getenv("GGML_BACKEND_PATH");
    return !path || load_accelerator(path, identity, error);
}

static void unload(void)
{
    llama_batch_free(own.batch);
    llama_free(own.context);
    llama_model_free(own.model);
    own.batch = (struct llama_batch){0};
    own.context = NULL;
    own.model = NULL;
}

static bool find_format(const char *name, enum llama_ftype *type)
{
    static const struct {
        const char *name;
        enum llama_ftype type;
    } formats[] = {
        {"F32", LLAMA_FTYPE_ALL_F32},          {"F16", LLAMA_FTYPE_MOSTLY_F16},
        {"BF16", LLAMA_FTYPE_MOSTLY_BF16},     {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0},
        {"Q6_K", LLAMA_FTYPE_MOSTLY_Q6_K},     {"Q5_K_M", LLAMA_FTYPE_MOSTLY_Q5_K_M},
        {"Q5_0", LLAMA_FTYPE_MOSTLY_Q5_0},     {"Q4_K_M", LLAMA_FTYPE_MOSTLY_Q4_K_M},
        {"Q4_K_S", LLAMA_FTYPE_MOSTLY_Q4_K_S}, {"IQ4_NL", LLAMA_FTYPE_MOSTLY_IQ4_NL},
        {"IQ4_XS", LLAMA_FTYPE_MOSTLY_IQ4_XS}, {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0},
        {"Q3_K_M", LLAMA_FTYPE_MOSTLY_Q3_K_M},
    };
    for (size_t i = 0; i < QB_COUNT(formats); i++) {
        *type = formats[i].type;
        if (strcmp(formats[i].name, name) == 0)
            return true;
    }
    return false;
}

static bool convert(const struct runtime_conversion *conversion, struct qb_error *error)
{
    llama_model_quantize_params settings = llama_model_quantize_default_params();
    if (!find_format(conversion->format, &settings.ftype))
        return qb_fail(error, "there is no format %s", conversion->format);
    struct llama_model_imatrix_data *imatrix =
        calloc(conversion->importance_count + 1, sizeof *imatrix);
    if (!imatrix)
        return qb_fail(error, "out of memory");
    for (size_t i = 0; i < conversion->importance_count; i++) {
        const struct runtime_importance *one = &conversion->importances[i];
        imatrix[i] = (struct llama_model_imatrix_data){one->tensor, one->means, one->count};
    }
    settings.imatrix = imatrix->name ? imatrix : NULL;
    settings.nthread = (int32_t)conversion->threads;
    settings.allow_requantize = true;
    const bool is_made = llama_model_quantize(conversion->from, conversion->to, &settings) == 0;
    free(imatrix);
    return is_made || give_up("convert it", error);
}

static bool make_context(const struct runtime_setup *setup, struct qb_error *error)
{
    static const enum llama_pooling_type poolings[] = {
        [RUNTIME_PREDICT] = LLAMA_POOLING_TYPE_UNSPECIFIED,
        [RUNTIME_EMBED] = LLAMA_POOLING_TYPE_UNSPECIFIED,
        [RUNTIME_EMBED_MEAN] = LLAMA_POOLING_TYPE_MEAN,
        [RUNTIME_RANK] = LLAMA_POOLING_TYPE_RANK,
    };
    struct llama_context_params settings = llama_context_default_params();
    settings.n_ctx = settings.n_batch = (uint32_t)setup->context;
    settings.n_seq_max = (uint32_t)setup->sequences;
    settings.embeddings = setup->task != RUNTIME_PREDICT;
    settings.kv_unified = setup->sequences > 1 && settings.embeddings;
    settings.pooling_type = poolings[setup->task];
    if (settings.embeddings || llama_model_has_encoder(own.model)) /* it cannot be split */
        settings.n_ubatch = settings.n_batch;
    if (setup->micro_batch)
        settings.n_ubatch = (uint32_t)setup->micro_batch;
    if (setup->cache_type)
        settings.type_k = settings.type_v = (enum ggml_type)setup->cache_type;
    if (setup->plain_attention)
        settings.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    settings.swa_full = false;
    settings.cb_eval = watch_node;
    settings.cb_eval_user_data = (void *)&own.watcher;
    settings.abort_callback = on_node;
    own.task = setup->task;
    own.batch = llama_batch_init((int32_t)setup->context, 0, 1);
    own.context = llama_init_from_model(own.model, settings);
    return own.context || give_up("run it", error);
}

static bool load(const char *path, const struct runtime_setup *setup,
                 struct runtime_vocabulary *vocabulary, struct qb_error *error)
{
    static ggml_backend_dev_t no_gpus[] = {NULL};
    struct llama_model_params settings = llama_model_default_params();
    settings.devices = no_gpus;
    settings.vocab_only = !setup;
    unload();
    own.model = llama_model_load_from_file(path, settings);
    if (!own.model)
        return give_up("load it", error);
    const struct llama_vocab *words = llama_model_get_vocab(own.model);
    *vocabulary = (struct runtime_vocabulary){(size_t)llama_vocab_n_tokens(words),
                                              llama_vocab_type(words) != LLAMA_VOCAB_TYPE_NONE,
                                              llama_vocab_get_add_bos(words)};
    return !setup || make_context(setup, error);
}

static size_t tokenize(const char *text, const char *document, uint32_t *tokens, size_t capacity)
{
    return tokenize_for(own.model, text, document, tokens, capacity);
}

static void forget(void)
{
    llama_memory_clear(llama_get_memory(own.context), true);
}

static bool step(const struct runtime_step *step, struct qb_error *error)
{
    struct llama_batch *batch = &own.batch;
    const bool predicts = own.task == RUNTIME_PREDICT;
    own.watcher = step->watcher;
    own.first_output = predicts ? step->count - step->outputs : 0;
    batch->n_tokens = (int32_t)step->count;
    for (size_t i = 0; i < step->count; i++) {
        batch->token[i] = (llama_token)step->tokens[i];
        batch->pos[i] = (llama_pos)(step->position + i % step->length);
        batch->n_seq_id[i] = 1;
        batch->seq_id[i][0] = (llama_seq_id)(i / step->length);
        batch->logits[i] = (int8_t)(i >= own.first_output);
    }
    backend_pin_team(own.host, (int)step->threads);
    llama_set_n_threads(own.context, (int32_t)step->threads, (int32_t)step->threads);
    /* A model with both halves reads its first tokens in each. */
    const bool encodes = llama_model_has_encoder(own.model) && step->position == 0;
    const bool decodes = llama_model_has_decoder(own.model) && (predicts || !encodes);
    if ((encodes && llama_encode(own.context, *batch) != 0) ||
        (decodes && llama_decode(own.context, *batch) != 0))
        return give_up("run it", error);
    llama_synchronize(own.context);
    return true;
}

static float *output(size_t index, size_t *width)
{
    if (own.task == RUNTIME_PREDICT) {
        *width = (size_t)llama_vocab_n_tokens(llama_model_get_vocab(own.model));
        return llama_get_logits_ith(own.context, (int32_t)(own.first_output + index));
    }
    *width = own.task == RUNTIME_RANK ? 1 : (size_t)llama_model_n_embd_out(own.model);
    return llama_get_embeddings_seq(own.context, (llama_seq_id)index);
}

static void *save(size_t *bytes)
{
    *bytes = llama_state_seq_get_size(own.context, 0);
    uint8_t *state = malloc(*bytes);
    if (state && llama_state_seq_get_data(own.context, state, *bytes, 0))
        return state;
    free(state);
    return NULL;
}

static bool restore(const void *state, size_t bytes, size_t sequence, struct qb_error *error)
{
    return llama_state_seq_set_data(own.context, state, bytes, (llama_seq_id)sequence) ||
           give_up("restore a sequence", error);
}

const struct runtime *qb_runtime_entry(void)
{
    static const struct runtime runtime = {"llama.cpp", open_runtime, unload, convert,
                                           load,        tokenize,     forget, step,
                                           output,      save,         restore};
    return &runtime;
}
