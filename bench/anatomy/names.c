/* The roles that go with tensors' names. A name that no rule knows is judged by its shape, so a new
 * architecture's matrices count without a change here. */
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "bench/anatomy/anatomy.h"

const char *const tensor_role_names[ROLE_COUNT] = {
    "matrix",      "expert",     "head",  "classifier", "table", "convolution",
    "elementwise", "statistics", "tower", "draft",      "unused"};

/* The first rule that fits decides. */
static const struct {
    enum tensor_role role;
    const char *patterns;
} rules[] = {
    {ROLE_ELEMENTWISE, "*.bias *.scale *.input_scale"},
    /* Matrices whose names would mislead the rules below. */
    {ROLE_MATRIX, "*norm_ada_* *conv_proj.* *conv.in_proj.* *conv.out_proj.* convnext.*.pw[12].* "
                  "*cca_conv_grp.* token_embd.*.lora_b"},
    {ROLE_ELEMENTWISE, "*norm.* *norm_* *norm[0-9].* *.ssm_[ad] *.ssm_[ad].* *time_mix_lerp* "
                       "*time_mix_first.* *_base.* *_scale.* *_clip.* *engram_gate.* "
                       "*attn_sinks* stream_embd.* lilicorr.*_embedding* lilicorr.*_bias*"},
    {ROLE_CONVOLUTION, "*conv* *patch_embd.* *patch_embedding.*"},
    {ROLE_CLASSIFIER, "cls.* dense_[23].*"},
    {ROLE_HEAD, "output.weight"},
    {ROLE_TABLE, "*_embd *_embd.* masked_embd_* token_types.* *attn_rel_b.* *_ape.* *_tid2eid.* "
                 "markov_w1.* selector_*cessor.*"},
    /* As files from outside llama.cpp name theirs. */
    {ROLE_TABLE, "*embedding *embedding.weight *embeddings.weight *embed_tokens.* *pos_embed "
                 "*embed_positions.* *relative_attention_bias.* shared.weight"},
    {ROLE_EXPERT, "*_exps.* *_chexps.* *.ffn_gate.[0-9]* *.ffn_up.[0-9]* *.ffn_down.[0-9]*"},
};

/* In a stack, shorter rows are the taps of a convolution. */
enum { SHORTEST_STACKED_ROW = 32 };

bool anatomy_matches(const char *name, const char *patterns)
{
    while (*patterns) {
        char pattern[64];
        const size_t length = strcspn(patterns, " ");
        snprintf(pattern, sizeof pattern, "%.*s", (int)length, patterns);
        if (fnmatch(pattern, name, 0) == 0)
            return true;
        patterns += length + strspn(patterns + length, " ");
    }
    return false;
}

static enum tensor_role role_by_shape(const struct qb_tensor *tensor)
{
    const size_t k = tensor->extents[0], n = tensor->extents[1];
    if (tensor->extents[3] > 1)
        return ROLE_CONVOLUTION;
    if (tensor->elements == k || k == 1)
        return ROLE_ELEMENTWISE;
    return tensor->elements > n * k && k < SHORTEST_STACKED_ROW ? ROLE_CONVOLUTION : ROLE_MATRIX;
}

enum tensor_role anatomy_role_by_name(const struct qb_gguf_tensor *tensor)
{
    const uint32_t type = tensor->tensor.type->id;
    if (!tensor->tensor.elements)
        return ROLE_UNUSED;
    if (type >= QB_I8 && type <= QB_I64)
        return ROLE_TABLE;
    for (size_t i = 0; i < QB_COUNT(rules); i++)
        if (anatomy_matches(tensor->name, rules[i].patterns))
            return rules[i].role;
    return role_by_shape(&tensor->tensor);
}
