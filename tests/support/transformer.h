/* A tiny transformer in the scratch directory, and its forward pass as a textbook has it. */
#ifndef QB_TESTS_SUPPORT_TRANSFORMER_H
#define QB_TESTS_SUPPORT_TRANSFORMER_H

#include "kernels/types.h"

enum {
    TINY_HIDDEN = 64,
    TINY_WIDE = 256,
    TINY_HEADS = 6,
    TINY_KV_HEADS = 2,
    TINY_HEAD = 48,
    TINY_VOCABULARY = 1500,
    TINY_CONTEXT = 1024,
};

/* "llama" has a head of its own and linear RoPE scaling, "qwen2" biases, and "qwen3" head norms.
 * Equal seeds give the same weights in any type. */
struct tiny_model {
    const char *architecture;
    uint32_t type;
    size_t layers;
    size_t experts;              /* of which two are active; 0 for a dense model */
    const char *extra;           /* the name of one more tensor, or NULL */
    const char *loud;            /* a matrix with one huge weight in every 32, or NULL */
    uint32_t pooling;            /* 3 makes an embedder, and 4 a reranker */
    bool has_tokenizer;          /* with a token for each byte */
    const char *rerank_template; /* or NULL */
};

const char *write_tiny_model(const char *name, struct tiny_model model);

/* [count][TINY_VOCABULARY], of the dense model at `path`. */
const double *tiny_logits(const char *path, const uint32_t *tokens, size_t count);

#endif
