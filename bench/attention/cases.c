/* Which rows a run has, and which of them take turns in the same rounds. */
#include <strings.h>

#include "bench/anatomy/heads.h"
#include "bench/attention/attention.h"
#include "bench/cli/kernel_flags.h"
#include "bench/gate/attention/trial.h"

enum { USUAL_HEAD_SIZE = 128 };

/* "32/8" or "32/8/128"; "32" alone has as many KV heads. */
static struct heads parse_heads(const char *text, size_t size)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 0);
    const size_t count = g_strv_length(parts);
    if (count < 1 || count > 3)
        die("--heads: '%s' is not QUERY/KV or QUERY/KV/SIZE, such as 32/8 or 32/8/128", text);
    const struct heads heads = {
        cli_integer("--heads", g_strstrip(parts[0]), 1, MAX_HEADS),
        cli_integer("--heads", g_strstrip(parts[count > 1]), 1, MAX_HEADS),
        count > 2 ? cli_integer("--heads", g_strstrip(parts[2]), 1, MAX_HEAD_SIZE) : size};
    if (!heads_are_possible(heads))
        die("--heads: %zu query heads cannot be shared out evenly among %zu KV heads",
            heads.queries, heads.kv);
    return heads;
}

static size_t list_heads(struct session *session, struct heads shapes[CLI_MAX_ITEMS])
{
    const struct cli_list *given = flag_list("--heads");
    struct heads own[MAX_HEAD_SHAPES] = {{.size = USUAL_HEAD_SIZE}};
    size_t own_count = 0, count = 0;
    if (session->model_flag || !given->count) {
        session_open_model(session);
        own_count = heads_of_model(&session->model, own);
        if (!own_count && !given->count)
            die("%s names no attention heads in its metadata; give them with --heads",
                session->model_path);
    }
    for (size_t i = 0; flag_given("--head-size") && i < MAX_HEAD_SHAPES; i++)
        own[i].size = flag_integer("--head-size");
    for (size_t i = 0; i < given->count; i++)
        count = heads_add(shapes, count, parse_heads(given->items[i], own[0].size));
    for (size_t i = 0; i < own_count && !given->count; i++)
        count = heads_add(shapes, count, own[i]);
    return count;
}

static struct cli_values list_types(void)
{
    const struct cli_values given = cli_types(flag_text("--types"));
    struct cli_values types = {0};
    for (size_t i = 0; i < given.count; i++) {
        const struct qb_type *type = &qb_types[given.values[i]];
        if (attention_takes_type(type))
            types.values[types.count++] = type->id;
        else if (strcasecmp(flag_text("--types"), "all") != 0)
            die("--types: llama.cpp keeps no cache in %s; --help lists the types", type->name);
    }
    return types;
}

/* A count is left out at the depths that it exceeds, but one that was given must fit some depth. */
static struct cli_values list_tokens(const struct cli_values *depths)
{
    const struct cli_values tokens = flag_integers("--tokens");
    size_t deepest = 0;
    for (size_t i = 0; i < depths->count; i++)
        deepest = MAX(deepest, depths->values[i]);
    for (size_t i = 0; i < tokens.count; i++)
        if (tokens.values[i] > deepest)
            die("--tokens: %zu tokens are part of the cache, so they need a --depth of as many",
                tokens.values[i]);
    return tokens.count ? tokens : (struct cli_values){3, {1, 8, 256}};
}

/* All types, backends and thread counts of one shape are timed in the same rounds. */
static void add_groups(struct lineup *lineup, struct attention_shape shape,
                       const struct cli_values *types)
{
    struct cli_values warmths = flag_choices("--cache", warmth_names, WARMTH_COUNT);
    if (!warmths.count)
        warmths = (struct cli_values){1, {shape.tokens == 1 ? WARMTH_COLD : WARMTH_HOT}};
    for (size_t w = 0; w < warmths.count; w++) {
        const char *group = interned("%u", lineup->memory->len);
        for (size_t t = 0; t < types->count; t++) {
            shape.type = (uint32_t)types->values[t];
            attention_add_rows(lineup, &shape, (enum warmth)warmths.values[w], group);
        }
    }
}

void attention_add_cases(struct lineup *lineup)
{
    const struct cli_values types = list_types(), depths = flag_integers("--depth");
    const struct cli_values tokens = list_tokens(&depths);
    struct heads shapes[CLI_MAX_ITEMS];
    const size_t count = list_heads(lineup->session, shapes);
    for (const struct heads *heads = shapes; heads < shapes + count; heads++)
        for (size_t d = 0; d < depths.count; d++)
            for (size_t t = 0; t < tokens.count; t++)
                if (tokens.values[t] <= depths.values[d])
                    add_groups(lineup,
                               (struct attention_shape){0, heads->queries, heads->kv, heads->size,
                                                        depths.values[d], tokens.values[t]},
                               &types);
}
