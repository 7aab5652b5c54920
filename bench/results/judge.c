#include "bench/results/judge.h"

#include <math.h>
#include <string.h>

/* ---- A table of entries by phases ---- */

static gboolean has_tokens_of(const void *a, const void *b)
{
    return ((const struct result *)a)->tokens == ((const struct result *)b)->tokens;
}

const struct result *entry_case(const struct entry *entry)
{
    size_t phase = 0;
    while (!entry->cases[phase])
        phase++;
    return entry->cases[phase];
}

const struct entry *entry_of(const struct choice *choice, const struct result *result)
{
    FOR_EACH_IN(const struct entry *, entry, choice->entries)
        if (strcmp(entry_case(entry)->config, result->config) == 0)
            return entry;
    return NULL;
}

const char *name_of_entry(const struct judgement *judgement, const struct result *result)
{
    return judgement->choices->len > 1 ? interned("%s/%s", result->backend, result->config)
                                       : result->config;
}

static bool outranks(const struct result *result, const struct result *other,
                     const struct race *race)
{
    if (!other || result->outcome != other->outcome)
        return !other || result->outcome > other->outcome;
    if (race->is_rated && (result == race->winner || other == race->winner))
        return result == race->winner;
    if (result->fits.no != other->fits.no)
        return other->fits.no;
    return result->median.seconds < other->median.seconds;
}

static void add_case(const struct judgement *judgement, struct choice *choice,
                     const struct result *result)
{
    guint phase;
    g_ptr_array_find_with_equal_func(judgement->phases, result, has_tokens_of, &phase);
    struct entry *entry = (struct entry *)entry_of(choice, result);
    if (!entry) {
        entry = g_malloc0(sizeof *entry + judgement->phases->len * sizeof(void *));
        entry->name = name_of_entry(judgement, result);
        g_ptr_array_add(choice->entries, entry);
    }
    if (outranks(result, entry->cases[phase], &choice->races[phase]))
        entry->cases[phase] = result;
}

/* ---- One entry for all phases ---- */

/* Over the phases that have a winner, as is the next. */
static bool serves_all(const struct choice *choice, size_t phases, const struct entry *entry)
{
    for (size_t i = 0; i < phases; i++)
        if (choice->races[i].is_rated &&
            !g_ptr_array_find(choice->races[i].field, entry->cases[i], NULL))
            return false;
    return true;
}

static struct lb_ratio lead_of(const struct choice *choice, size_t phases,
                               const struct entry *entry, const struct entry *over)
{
    g_autofree struct lb_ratio *leads = g_new(struct lb_ratio, phases);
    size_t count = 0;
    for (size_t i = 0; i < phases; i++)
        if (choice->races[i].is_rated)
            leads[count++] = speedup(entry->cases[i], over->cases[i]);
    return mean_of_ratios(leads, count);
}

/* If no entry can serve every phase, it is the first phase's winner. */
static void choose(struct choice *choice, size_t phases)
{
    size_t first = 0;
    while (first < phases && !choice->races[first].is_rated)
        first++;
    if (first == phases)
        return;
    const struct entry *leader = NULL;
    FOR_EACH_IN(const struct entry *, entry, choice->entries)
        if (serves_all(choice, phases, entry) &&
            (!leader || lead_of(choice, phases, entry, leader).value > 1))
            leader = entry;
    FOR_EACH_IN(struct entry *, entry, choice->entries) {
        if (!leader || !serves_all(choice, phases, entry))
            continue;
        const struct lb_ratio lead = lead_of(choice, phases, leader, entry);
        if (!is_tie(lead, leader->cases[first])) {
            choice->is_unsure |= !(lead.low > 1);
            continue;
        }
        g_ptr_array_add(choice->tied, entry);
        if (!choice->best || is_preferable(entry->cases[first], choice->best->cases[first]))
            choice->best = entry;
    }
    g_ptr_array_remove(choice->tied, (void *)choice->best);
    if (!choice->best)
        choice->best = entry_of(choice, choice->races[first].winner);
}

/* ---- The whole ---- */

static bool is_judged(const struct result *result)
{
    return result->kind == RESULT_MODEL && result->tokens >= 1 && result->outcome != OUTCOME_ABSENT;
}

static gboolean is_of_backend(const void *choice, const void *backend)
{
    return strcmp(((const struct choice *)choice)->backend, backend) == 0;
}

static int runtimes_first(const void *a, const void *b)
{
    return (*(struct choice *const *)b)->in_runtime - (*(struct choice *const *)a)->in_runtime;
}

static void find_phases_and_backends(struct judgement *judgement)
{
    FOR_EACH_IN(struct result *, result, judgement->all) {
        if (!is_judged(result))
            continue;
        if (!g_ptr_array_find_with_equal_func(judgement->phases, result, has_tokens_of, NULL))
            g_ptr_array_add(judgement->phases, result);
        if (g_ptr_array_find_with_equal_func(judgement->choices, result->backend, is_of_backend,
                                             NULL))
            continue;
        struct choice *choice = g_new(struct choice, 1);
        *choice = (struct choice){result->backend, result->in_runtime.yes,
                                  .entries = g_ptr_array_new_with_free_func(g_free),
                                  .tied = g_ptr_array_new()};
        g_ptr_array_add(judgement->choices, choice);
    }
    g_ptr_array_sort(judgement->choices, runtimes_first);
}

struct judgement *judge(const GPtrArray *all)
{
    struct judgement *judgement = g_new(struct judgement, 1);
    *judgement = (struct judgement){all, g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free)};
    find_phases_and_backends(judgement);
    const size_t phases = judgement->phases->len;
    FOR_EACH_IN(struct choice *, choice, judgement->choices) {
        choice->races = g_new0(struct race, phases);
        for (size_t i = 0; i < phases; i++)
            choice->races[i] = race_of(all, choice->backend, phase_of(judgement, i)->tokens);
        FOR_EACH_IN(const struct result *, result, all)
            if (is_judged(result) && is_of_backend(choice, result->backend))
                add_case(judgement, choice, result);
        choose(choice, phases);
    }
    return judgement;
}

void judgement_free(struct judgement *judgement)
{
    FOR_EACH_IN(struct choice *, choice, judgement->choices) {
        for (size_t i = 0; i < judgement->phases->len; i++)
            race_free(&choice->races[i]);
        g_free(choice->races);
        g_ptr_array_unref(choice->entries);
        g_ptr_array_unref(choice->tied);
    }
    g_ptr_array_unref(judgement->choices);
    g_ptr_array_unref(judgement->phases);
    g_free(judgement);
}

struct race race_of_backends(const struct judgement *judgement, size_t phase)
{
    GPtrArray *winners = g_ptr_array_new();
    FOR_EACH_IN(const struct choice *, choice, judgement->choices)
        if (choice->races[phase].is_rated)
            g_ptr_array_add(winners, (void *)choice->races[phase].winner);
    return race_among(winners, true);
}
