/* What the rest of a file makes of a tensor: whether its layer runs, how often, and on how many
 * experts. */
#include "bench/anatomy/anatomy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "bench/anatomy/settings.h"
#include "bench/base/fail.h"
#include "kernels/memory.h"

enum {
    MOST_COUNT = 1 << 20, /* of layers or experts */
    MOST_PASSES = 512,
    NONE = MOST_COUNT + 1,
};

/* What holds for the whole file. Layers are numbered as in "blk.12.". */
struct facts {
    const struct qb_gguf *model;
    enum model_kind kind;
    bool has_own_head;
    size_t experts;
    size_t first_draft;     /* or NONE */
    size_t first_shared_kv; /* from which layers read an earlier one's keys and values */
    /* Layers from `loop_start` to before `loop_end` run `loop_passes` times as often as the rest,
     * which run `passes` times. */
    size_t passes, loop_start, loop_end, loop_passes;
};

static size_t as_count(double value, size_t fallback)
{
    return value >= 1 && value <= MOST_COUNT ? (size_t)value : fallback;
}

/* `fallback` also stands in for 0, and for nonsense. */
static size_t count_of(const struct qb_gguf *model, const char *key, size_t fallback)
{
    return as_count(setting_number(model, key, 0), fallback);
}

/* The first of the last layers, whose number is the setting `key`. */
static size_t first_of_last(const struct qb_gguf *model, const char *key)
{
    const size_t layers = count_of(model, "block_count", 0), last = count_of(model, key, 0);
    return last && last < layers ? layers - last : NONE;
}

static struct facts read_facts(const struct qb_gguf *model)
{
    return (struct facts){
        .model = model,
        .kind = anatomy_kind(model),
        .has_own_head = qb_gguf_find(model, "output.weight"),
        .experts = count_of(model, "expert_count", 0),
        .first_draft = first_of_last(model, "nextn_predict_layers"),
        .first_shared_kv = first_of_last(model, "attention.shared_kv_layers"),
        /* Each architecture that runs its layers more than once has its own keys for that. */
        .passes = count_of(model, "num_loops",
                           count_of(model, "metis.pass_count", count_of(model, "hrm.h_cycles", 1))),
        .loop_start = count_of(model, "loop.start", 0),
        .loop_end = count_of(model, "loop.end", count_of(model, "hrm.layers_per_stack", 0)),
        .loop_passes = count_of(model, "loop.count", count_of(model, "hrm.l_cycles", 1)),
    };
}

static size_t number_at(const char *text)
{
    return isdigit((unsigned char)*text) ? qb_min(strtoul(text, NULL, 10), MOST_COUNT) : NONE;
}

static size_t layer_of(const char *name)
{
    return strncmp(name, "blk.", 4) == 0 ? number_at(name + 4) : NONE;
}

/* The 5 of "blk.0.ffn_up.5.weight"; NONE for a stack. */
static size_t expert_of(const char *name)
{
    const char *part = strstr(name, ".ffn_"), *dot = part ? strchr(part + 1, '.') : NULL;
    return dot ? number_at(dot + 1) : NONE;
}

static enum tensor_role role_of(const struct facts *facts, const struct qb_gguf_tensor *tensor)
{
    const char *name = tensor->name;
    if (facts->kind == KIND_IMATRIX)
        return ROLE_STATISTICS;
    const enum tensor_role role = anatomy_role_by_name(tensor);
    const bool reads_text = kind_reads_text(facts->kind);
    if (!reads_text || role == ROLE_UNUSED)
        return role;

    const size_t layer = layer_of(name);
    if (anatomy_matches(name, "[vas].* mm.* resampler.* blk.*.vis_*"))
        return ROLE_TOWER;
    if ((layer != NONE && layer >= facts->first_draft) ||
        anatomy_matches(name, "blk.*.nextn.* mtp.*"))
        return ROLE_DRAFT;
    if (layer != NONE && layer >= facts->first_shared_kv && anatomy_matches(name, "*.attn_[kv].*"))
        return ROLE_UNUSED;
    if (facts->kind != KIND_DECODER)
        return role == ROLE_HEAD ? ROLE_UNUSED : role;
    /* Without a head of its own, the embedding serves as one. */
    return !facts->has_own_head && strcmp(name, "token_embd.weight") == 0 ? ROLE_HEAD : role;
}

static size_t passes_of(const struct facts *facts, size_t layer)
{
    if (layer == NONE)
        return 1;
    const bool loops = layer >= facts->loop_start && layer < facts->loop_end;
    return qb_min(facts->passes * (loops ? facts->loop_passes : 1), MOST_PASSES);
}

/* A file that does not say how many experts a token takes is taken to use them all. */
static void route(const struct facts *facts, const char *name, struct tensor_part *part)
{
    const char *key =
        strstr(name, ".attn_v_exps.") ? "attention.value_expert_used_count" : "expert_used_count";
    const size_t expert = expert_of(name);
    const size_t all = expert == NONE ? part->active : qb_max(facts->experts, expert + 1);
    const size_t used =
        qb_min(as_count(setting_of_layer(facts->model, key, layer_of(name), 0), all), all);
    part->use *= (double)used / (double)all;
    part->active = expert == NONE ? used : expert < used;
}

static struct tensor_part part_of(const struct facts *facts, const struct qb_gguf_tensor *stored)
{
    const struct qb_tensor *tensor = &stored->tensor;
    struct tensor_part part = {.role = role_of(facts, stored)};
    if (part.role != ROLE_MATRIX && part.role != ROLE_EXPERT && part.role != ROLE_HEAD)
        return part;
    part.active = tensor->elements / (tensor->extents[0] * tensor->extents[1]);
    part.passes = passes_of(facts, layer_of(stored->name));
    part.use = (double)part.passes;
    if (part.role == ROLE_EXPERT)
        route(facts, stored->name, &part);
    return part;
}

struct anatomy anatomy_of(const struct qb_gguf *model)
{
    const struct facts facts = read_facts(model);
    struct anatomy anatomy = {facts.kind, allocate(model->tensor_count, sizeof *anatomy.parts)};
    for (size_t i = 0; i < model->tensor_count; i++)
        anatomy.parts[i] = part_of(&facts, &model->tensors[i]);
    return anatomy;
}
