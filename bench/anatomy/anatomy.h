/* What a GGUF file is, and what a token does with each of its tensors. Only the header is read. */
#ifndef QB_BENCH_ANATOMY_ANATOMY_H
#define QB_BENCH_ANATOMY_ANATOMY_H

#include "loaders/gguf.h"

enum model_kind {
    KIND_DECODER,
    KIND_ENCODER, /* any embedding model, whatever its architecture */
    KIND_RERANKER,
    KIND_ADAPTER,
    KIND_IMATRIX,
    KIND_PROJECTOR,
    KIND_OTHER
};

extern const char *const model_kind_names[KIND_OTHER + 1];
/* For a sentence: "an importance matrix". */
extern const char *const model_kind_phrases[KIND_OTHER + 1];

/* An adapter or an importance matrix is only an input to another file's model. */
static inline bool kind_can_run(enum model_kind kind)
{
    return kind != KIND_ADAPTER && kind != KIND_IMATRIX;
}

/* Whether it takes tokens by itself, and so is something that a runtime runs. */
static inline bool kind_reads_text(enum model_kind kind)
{
    return kind == KIND_DECODER || kind == KIND_ENCODER || kind == KIND_RERANKER;
}

enum tensor_role {
    ROLE_MATRIX,     /* every token is multiplied by it */
    ROLE_EXPERT,     /* a router picks among these; a stack of them, or one */
    ROLE_HEAD,       /* it gives logits, which a prompt needs for its last token only */
    ROLE_CLASSIFIER, /* it is multiplied once for a sequence, after pooling */
    ROLE_TABLE,      /* its rows are looked up */
    ROLE_CONVOLUTION,
    ROLE_ELEMENTWISE, /* a norm, bias, scale or the like */
    ROLE_STATISTICS,  /* of an importance matrix */
    ROLE_TOWER,       /* for images or sound, in a model of text */
    ROLE_DRAFT,       /* it predicts further tokens, for speculative decoding */
    ROLE_UNUSED,
    ROLE_COUNT
};

extern const char *const tensor_role_names[ROLE_COUNT];

struct tensor_part {
    enum tensor_role role;
    /* The share of its elements that one token is multiplied by, on average. It is above 1 in a
     * layer that runs several times. */
    double use;
    /* A typical token is multiplied by the first `active` of its matrices, `passes` times. Of
     * experts that have a tensor each, the first few stand for those that a router would pick. */
    size_t active, passes;
};

struct anatomy {
    enum model_kind kind;
    struct tensor_part *parts; /* one for each tensor, to free() */
};

/* It also takes a model that was opened only for listing. */
struct anatomy anatomy_of(const struct qb_gguf *model);

/* kind.c: the kind alone. */
enum model_kind anatomy_kind(const struct qb_gguf *model);
/* names.c: the role that a tensor's name and shape give it, whichever file it is in. */
enum tensor_role anatomy_role_by_name(const struct qb_gguf_tensor *tensor);
/* Whether `name` fits one of the shell patterns, which spaces separate. */
bool anatomy_matches(const char *name, const char *patterns);

#endif
