/* The runtime at $RUNTIME, with the fault that $FAULT names. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "bench/abi/runtime.h"

static const struct runtime *sound;
static struct runtime_watcher *watcher;
static bool was_watched;

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

/* The model goes on with the spoiled values, as it would after a wrong kernel. */
static void spoil(struct runtime_watcher *self, const struct runtime_product *product)
{
    (void)self;
    for (size_t i = 0; i < product->rows; i++) {
        const struct runtime_row row = product->row(product, i);
        const bool is_wrong =
            (has_fault("product") && strcmp(product->tensor, "blk.1.attn_v.weight") == 0) ||
            (has_fault("expert") && row.matrix == 3) ||
            (has_fault("last-token") && i > 0 && i + 1 == product->rows);
        for (size_t j = 0; is_wrong && j < product->n; j++)
            ((float *)row.y)[j] *= -1;
    }
    watcher->see(watcher, product);
}

static void pass_on_attention(struct runtime_watcher *self, const char *name,
                              const struct qb_attention *attention,
                              const struct qb_attention_plan *plan)
{
    (void)self;
    watcher->see_attention(watcher, name, attention, plan);
}

static bool step(const struct runtime_step *given, struct qb_error *error)
{
    struct runtime_step changed = *given;
    struct runtime_watcher spoiler = {spoil, pass_on_attention};
    watcher = given->watcher;
    was_watched = watcher != NULL;
    changed.watcher = watcher && !has_fault("blind") ? &spoiler : NULL;
    if (has_fault("crash") && !watcher)
        abort();
    return (has_fault("idle") && !watcher) || sound->step(&changed, error);
}

static float *output(size_t index, size_t *width)
{
    float *values = sound->output(index, width);
    if (has_fault("unwatched") && !was_watched)
        values[*width - 1] *= 1.000001F;
    return values;
}

static size_t tokenize(const char *text, const char *document, uint32_t *tokens, size_t capacity)
{
    if (has_fault("tokenizer") || (has_fault("long-text") && strlen(text) > 2000))
        abort();
    return sound->tokenize(text, document, tokens, capacity);
}

const struct runtime *qb_runtime_entry(void)
{
    static struct runtime corrupted;
    const struct runtime *(*entry)(void);
    *(void **)&entry = dlsym(dlopen(getenv("RUNTIME"), RTLD_NOW), "qb_runtime_entry");
    sound = entry();
    corrupted = *sound;
    corrupted.step = step;
    corrupted.tokenize = tokenize;
    corrupted.output = output;
    return &corrupted;
}
