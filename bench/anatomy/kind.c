/* Which kind of file it is. */
#include <string.h>

#include "bench/anatomy/anatomy.h"
#include "bench/anatomy/settings.h"

const char *const model_kind_names[] = {"decoder", "encoder",   "reranker", "adapter",
                                        "imatrix", "projector", "other"};

const char *const model_kind_phrases[] = {
    [KIND_DECODER] = "a model that generates text",
    [KIND_ENCODER] = "an embedding model",
    [KIND_RERANKER] = "a reranker",
    [KIND_ADAPTER] = "an adapter, such as a LoRA, for the model in another file",
    [KIND_IMATRIX] = "an importance matrix, the statistics that guide a quantizer",
    [KIND_PROJECTOR] = "a projector, which encodes images or sound for a language model",
    [KIND_OTHER] = "not a language model",
};

static bool has_type(const struct qb_gguf *model, const char *type)
{
    const char *stated = qb_gguf_string(model, "general.type");
    return stated && strcmp(stated, type) == 0;
}

static bool is_one_of(const struct qb_gguf *model, const char *architectures)
{
    return anatomy_matches(settings_architecture(model), architectures);
}

/* Diffusion models attend both ways too, but they generate. */
static bool only_encodes(const struct qb_gguf *model)
{
    return is_one_of(model, "*bert* *encoder *-embed *-embedding*") ||
           (setting_number(model, "attention.causal", 1) == 0 &&
            !is_one_of(model, "dream llada* rnd1"));
}

/* A square cls.weight is only BERT's pooler. With one row, it is the whole classifier. */
static bool has_classifier(const struct qb_gguf *model)
{
    const struct qb_gguf_tensor *first = qb_gguf_find(model, "cls.weight");
    return qb_gguf_find(model, "cls.output.weight") || (first && first->tensor.extents[1] == 1);
}

/* Converters give a BERT's classifier a bias, or labels. */
static bool has_whole_classifier(const struct qb_gguf *model)
{
    return setting_entry(model, "classifier.output_labels") ||
           qb_gguf_find(model, "cls.output.bias") || qb_gguf_find(model, "cls.bias");
}

static enum model_kind language_kind(const struct qb_gguf *model)
{
    const double pooling = setting_number(model, "pooling_type", 0);
    if (pooling >= POOLING_MEAN && pooling <= POOLING_LAST)
        return KIND_ENCODER;
    if (!only_encodes(model))
        return pooling == POOLING_RANK ? KIND_RERANKER : KIND_DECODER;
    return (pooling == POOLING_RANK ? has_whole_classifier(model) : has_classifier(model))
               ? KIND_RERANKER
               : KIND_ENCODER;
}

enum model_kind anatomy_kind(const struct qb_gguf *model)
{
    if (has_type(model, "adapter") || qb_gguf_entry(model, "adapter.type") ||
        is_one_of(model, "controlvector"))
        return KIND_ADAPTER;
    if (has_type(model, "imatrix") || qb_gguf_entry(model, "imatrix.chunk_count"))
        return KIND_IMATRIX;
    if (has_type(model, "mmproj") || is_one_of(model, "clip"))
        return KIND_PROJECTOR;
    /* These take tokens, but give sound or a decision. */
    if (is_one_of(model, "wavtokenizer-dec kokoro tiny-voca clef vllm-decision*") ||
        !(qb_gguf_find(model, "token_embd.weight") || qb_gguf_find(model, "output.weight")))
        return KIND_OTHER;
    return language_kind(model);
}
