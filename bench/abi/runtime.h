/* A runtime: a plug-in that runs whole model files, as llama.cpp does. It is built together with
 * quantbench, so this header is not installed and may change.
 *
 * A process holds one model at a time. A function that returns false has set `error`. */
#ifndef QB_BENCH_ABI_RUNTIME_H
#define QB_BENCH_ABI_RUNTIME_H

#include "bench/abi/quantbench_backend.h"
#include "kernels/error.h"

enum runtime_task {
    RUNTIME_PREDICT,    /* an output is a token's logits */
    RUNTIME_EMBED,      /* it is a sequence's embedding, pooled as the file says */
    RUNTIME_EMBED_MEAN, /* likewise, for a file that does not say */
    RUNTIME_RANK,       /* it starts with a sequence's score */
};

struct runtime_setup {
    enum runtime_task task;
    size_t context;       /* the most tokens that are held at once */
    size_t sequences;     /* the most in one step */
    bool plain_attention; /* in place of flash attention */
    uint32_t cache_type;  /* of attention's keys and values: a packed type, or 0 for F16 */
    size_t micro_batch;   /* the most tokens that are computed at once; 0 for the default */
};

struct runtime_vocabulary {
    size_t size;
    bool has_tokenizer, starts_with_token; /* whether a text starts with a token of its own */
};

/* One row of activations, times one matrix of a tensor. */
struct runtime_row {
    const float *x, *y; /* NULL for a row that is left out */
    size_t matrix;      /* below `matrices` */
    size_t first;       /* the tensor's element at which that matrix starts */
};

/* A product of one of the file's tensors, just computed. */
struct runtime_product {
    const char *tensor;
    size_t n, k, stride; /* the last in elements, from one row of weights to the next */
    size_t rows, matrices;
    /* Declares the arithmetic of a matrix that meets m rows. Returns whether the backend that was
     * put inside the runtime multiplied it, and not the runtime's own code. */
    bool (*describe)(const struct runtime_product *self, size_t m, struct qb_plan *plan);
    /* NULL if the activations are not rows of f32. */
    struct runtime_row (*row)(const struct runtime_product *self, size_t index);
    const void *own; /* the runtime's */
};

struct runtime_watcher {
    void (*see)(struct runtime_watcher *self, const struct runtime_product *product);
    /* One that the backend inside the runtime has just computed. */
    void (*see_attention)(struct runtime_watcher *self, const char *name,
                          const struct qb_attention *attention,
                          const struct qb_attention_plan *plan);
};

struct runtime_step {
    const uint32_t *tokens;
    size_t count;
    size_t length;   /* of each sequence, though the last may be shorter */
    size_t position; /* of each sequence's first token */
    size_t outputs;  /* to predict, how many of the last tokens have one; else the sequences */
    size_t threads;
    struct runtime_watcher *watcher; /* or NULL */
};

/* With those of the backend inside it, if $GGML_BACKEND_PATH puts one there. */
struct runtime_identity {
    char name[64], version[128];
};

/* The mean squares of the activations that meet a tensor's columns. */
struct runtime_importance {
    const char *tensor;
    const float *means;
    size_t count;
};

struct runtime_conversion {
    const char *from, *to;
    const char *format; /* a name that llama-quantize takes */
    size_t threads;
    const struct runtime_importance *importances;
    size_t importance_count;
};

struct runtime {
    const char *name;
    /* `progress` is to be called at least every few seconds of work. */
    bool (*open)(const struct qb_host *host, void (*progress)(void),
                 struct runtime_identity *identity, struct qb_error *error);
    void (*close)(void);

    bool (*convert)(const struct runtime_conversion *conversion, struct qb_error *error);

    /* Without a `setup`, only the vocabulary. It replaces the model that was loaded. */
    bool (*load)(const char *path, const struct runtime_setup *setup,
                 struct runtime_vocabulary *vocabulary, struct qb_error *error);
    /* A text, or with a `document` a reranker's pair. Returns the count, which may be more than
     * `capacity`: nothing is then written. */
    size_t (*tokenize)(const char *text, const char *document, uint32_t *tokens, size_t capacity);

    void (*forget)(void); /* all earlier tokens */
    bool (*step)(const struct runtime_step *step, struct qb_error *error);
    /* Of the last step. The caller may overwrite it. */
    float *(*output)(size_t index, size_t *width);

    /* What the first sequence's tokens have left behind, to be freed; or NULL. */
    void *(*save)(size_t *bytes);
    /* Gives that to a sequence that has no tokens. */
    bool (*restore)(const void *state, size_t bytes, size_t sequence, struct qb_error *error);
};

__attribute__((visibility("default"))) const struct runtime *qb_runtime_entry(void);

#endif
