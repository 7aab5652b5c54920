#include "bench/results/groups.h"

#include <string.h>

#include "bench/base/text.h"

static const char *name_policy(const struct result *load)
{
    const bool is_own = g_str_equal(load->backend, "native") || load->kind == RESULT_PROFILE;
    return interned("%s%s%s%s", is_own ? "" : load->backend, is_own ? "" : " ", load->policy,
                    load->baseline.yes ? " (baseline)" : "");
}

static const char *name_attention(enum axis axis, const struct result *result)
{
    if (axis == BY_SHAPE)
        return interned("%g/%g heads of %g", result->heads, result->kv_heads, result->head_size);
    return interned("%s at depth %.0f, %s%s", text_count(result->tokens, "token"), result->depth,
                    result->cache, axis == BY_SCORE ? result->variant : "");
}

const char *value_along(enum axis axis, const struct result *result)
{
    if (result->kind == RESULT_ATTENTION &&
        (axis == BY_SHAPE || axis == BY_WORKLOAD || axis == BY_SCORE))
        return name_attention(axis, result);
    switch (axis) {
    case BY_BACKEND:
        return result->backend;
    case BY_TYPE:
        return result->type;
    case BY_ACTIVATIONS:
        return result->activations;
    case BY_SCORE:
        return interned("%s, M = %g, %s%s", result->activations, result->M, result->cache,
                        result->variant);
    case BY_REASON:
        return result->reason;
    case BY_WORKLOAD:
        return interned("%s%s", text_count(result->M, "token"),
                        *result->cache ? interned(", %s cache", result->cache) : "");
    case BY_SHAPE:
        return interned("%.0f x %.0f", result->N, result->K);
    case BY_THREADS:
        return text_count(result->compute_threads, "thread");
    default:
        return name_policy(result);
    }
}

GPtrArray *cases_of(const struct run *run, enum result_kind kind)
{
    GPtrArray *cases = g_ptr_array_new();
    FOR_EACH_IN(struct result *, result, run->results)
        if (result->kind == kind && result->outcome != OUTCOME_SKIPPED)
            g_ptr_array_add(cases, result);
    return cases;
}

GPtrArray *cases_with(const GPtrArray *cases, enum axis axis, const char *value)
{
    GPtrArray *chosen = g_ptr_array_new();
    FOR_EACH_IN(struct result *, result, cases)
        if (g_str_equal(value_along(axis, result), value))
            g_ptr_array_add(chosen, result);
    return chosen;
}

static int ascending(const void *first, const void *second, void *axis)
{
    const struct result *a = first_of(*(GPtrArray *const *)first);
    const struct result *b = first_of(*(GPtrArray *const *)second);
    switch (*(enum axis *)axis) {
    case BY_TYPE:
        return strcmp(a->type, b->type);
    case BY_WORKLOAD:
        return (a->M > b->M) - (a->M < b->M);
    case BY_THREADS:
        return (a->compute_threads > b->compute_threads) -
               (a->compute_threads < b->compute_threads);
    default:
        return 0;
    }
}

GPtrArray *groups_of(const GPtrArray *cases, enum axis axis)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_value = g_hash_table_new(g_str_hash, g_str_equal);
    FOR_EACH_IN(struct result *, result, cases) {
        const char *value = value_along(axis, result);
        GPtrArray *group = g_hash_table_lookup(by_value, value);
        if (!group) {
            g_ptr_array_add(groups, group = g_ptr_array_new());
            g_hash_table_insert(by_value, (void *)value, group);
        }
        g_ptr_array_add(group, result);
    }
    g_ptr_array_sort_with_data(groups, ascending, &axis);
    return groups;
}

GPtrArray *values_of(const GPtrArray *cases, enum axis axis)
{
    g_autoptr(GPtrArray) groups = groups_of(cases, axis);
    GPtrArray *values = g_ptr_array_new();
    FOR_EACH_IN(const GPtrArray *, group, groups)
        add_text(values, value_along(axis, first_of(group)));
    return values;
}

enum outcome outcome_of_all(const GPtrArray *cases)
{
    enum outcome outcome = OUTCOME_ABSENT;
    FOR_EACH_IN(const struct result *, result, cases)
        outcome = MAX(outcome, result->outcome);
    return outcome;
}

GPtrArray *cases_on_most_threads(const GPtrArray *cases)
{
    g_autoptr(GPtrArray) sweep = groups_of(cases, BY_THREADS);
    return sweep->len ? g_ptr_array_ref(sweep->pdata[sweep->len - 1]) : g_ptr_array_new();
}
