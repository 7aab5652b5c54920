#include "bench/results/run.h"

#include <string.h>

#include "bench/results/fields.h"

struct run *run_new(void)
{
    struct run *run = g_new(struct run, 1);
    *run = (struct run){
        .name = "",
        .caches = "",
        .versions = g_array_new(false, false, sizeof(struct version)),
        .notes = g_ptr_array_new(),
        .results = g_ptr_array_new_with_free_func((GDestroyNotify)result_free),
        .by_name = g_hash_table_new(g_str_hash, g_str_equal),
        .by_question = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref)};
    fields_clear(&run->context, context_fields);
    return run;
}

/* A name without the parts that say how the work was done: the backend, activations and layout.
 * Cases with the same question take turns in the same rounds. */
static const char *question_of(const struct result *result)
{
    g_auto(GStrv) parts = g_strsplit(result->name, "/", -1);
    g_autoptr(GString) question = g_string_new(NULL);
    for (size_t i = 0; parts[i]; i++)
        if (i != 1 && !g_str_has_prefix(parts[i], "act:") && !g_str_has_prefix(parts[i], "layout:"))
            g_string_append_printf(question, "%s/", parts[i]);
    return intern(question->str);
}

void run_add(struct run *run, struct result *result)
{
    void *question = (void *)question_of(result);
    if (!g_hash_table_contains(run->by_question, question))
        g_hash_table_insert(run->by_question, question, g_ptr_array_new());
    g_ptr_array_add(g_hash_table_lookup(run->by_question, question), result);
    g_hash_table_insert(run->by_name, (void *)result->name, result);
    g_ptr_array_add(run->results, result);
}

void run_complete(struct run *run)
{
    const struct context *context = &run->context;
    run->model = *context->model ? context->model : "Synthetic weights";
    run->commit = *context->project_commit ? context->project_commit : context->commit;
    g_clear_pointer(&run->judgement, judgement_free);
    run->judgement = judge(run->results);
}

void run_merge(struct run *run, struct run *from)
{
    for (const struct field *field = context_fields; field->key; field++) {
        const char **text = field_in(&run->context, field);
        if (field->type == FIELD_TEXT && !**text)
            *text = *(const char **)field_in(&from->context, field);
    }
    g_array_append_vals(run->versions, from->versions->data, from->versions->len);
    g_ptr_array_extend(run->notes, from->notes, NULL, NULL);
    FOR_EACH_IN(struct result *, result, from->results)
        run_add(run, result);
    g_ptr_array_set_free_func(from->results, NULL);
    run_free(from);
    run_complete(run);
}

void run_free(struct run *run)
{
    g_clear_pointer(&run->judgement, judgement_free);
    g_hash_table_unref(run->by_question);
    g_hash_table_unref(run->by_name);
    g_ptr_array_unref(run->results);
    g_ptr_array_unref(run->notes);
    g_array_unref(run->versions);
    g_free(run);
}

const struct result *run_find(const struct run *run, const char *name)
{
    return g_hash_table_lookup(run->by_name, name);
}

size_t run_count(const struct run *run, enum outcome outcome)
{
    size_t count = 0;
    FOR_EACH_IN(const struct result *, result, run->results)
        count += result->outcome == outcome;
    return count;
}

size_t run_deciding_rejections(const struct run *run)
{
    size_t count = 0;
    FOR_EACH_IN(const struct result *, result, run->results)
        count += result->outcome == OUTCOME_REJECTED && !result->joined_by_default.yes;
    return count;
}

bool run_same_origin(const struct run *a, const struct run *b)
{
    return g_str_equal(a->context.cpu_model, b->context.cpu_model) &&
           g_str_equal(a->context.commit, b->context.commit) && g_str_equal(a->commit, b->commit);
}

bool run_models_differ(const struct run *a, const struct run *b)
{
    const struct context *left = &a->context, *right = &b->context;
    if (*left->model_fingerprint && *right->model_fingerprint)
        return !g_str_equal(left->model_fingerprint, right->model_fingerprint);
    return *left->model && *right->model && !g_str_equal(left->model, right->model);
}

const char *run_own_backend(const struct run *run)
{
    const struct result *own = NULL;
    FOR_EACH_IN(const struct result *, result, run->results)
        if (result->outcome != OUTCOME_SKIPPED &&
            (!own || (result->kind == own->kind && g_str_equal(result->backend, "native"))))
            own = result;
    return own ? own->backend : "native";
}

static int likeness(const struct result *a, const struct result *b)
{
    return 2 * g_str_equal(a->activations, b->activations) + g_str_equal(a->variant, b->variant);
}

const struct result *run_counterpart(const struct run *run, const struct result *result,
                                     const char *backend)
{
    const GPtrArray *alike = g_hash_table_lookup(run->by_question, question_of(result));
    const struct result *best = NULL;
    FOR_EACH_IN(const struct result *, other, alike) {
        if (!result_has_passed(other) || !g_str_equal(other->backend, backend))
            continue;
        const int gain = best ? likeness(result, other) - likeness(result, best) : 1;
        if (gain > 0 || (gain == 0 && other->median.seconds < best->median.seconds))
            best = other;
    }
    return best;
}
