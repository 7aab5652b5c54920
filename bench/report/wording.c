#include "bench/report/wording.h"

#include <math.h>
#include <string.h>

const char *list_in_words(const GPtrArray *texts)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (size_t i = 0; i < texts->len; i++)
        g_string_append_printf(list, "%s%s",
                               i == 0                ? ""
                               : i + 1 == texts->len ? " and "
                                                     : ", ",
                               (const char *)texts->pdata[i]);
    return intern(list->str);
}

const char *number_or_outcome(enum outcome outcome, double value, int decimals)
{
    return outcome == OUTCOME_REJECTED  ? "REJECTED"
           : outcome == OUTCOME_SKIPPED ? "skipped"
           : isfinite(value)            ? interned("%.*f", decimals, value)
                                        : "not measured";
}

const char *rate_in_words(const struct result *result)
{
    const double rate = token_rate(result).median;
    return interned("%.*f", rate < 100, rate);
}

const char *mark_if_disturbed(bool disturbed)
{
    return disturbed ? " (disturbed)" : "";
}

const char *defect_in_words(enum defect defect)
{
    return defect == DEFECT_WRONG        ? "wrong output"
           : defect == DEFECT_INACCURATE ? "too inaccurate"
           : defect == DEFECT_TOO_LARGE  ? "does not fit"
                                         : NULL;
}

const char *phase_heading(const struct result *result)
{
    switch (result->phase) {
    case PHASE_PROMPT:
        return interned("prompt of %g", result->tokens);
    case PHASE_EMBEDDING:
        return interned("embedding %g tokens", result->tokens);
    case PHASE_RERANK:
        return interned("reranking %g tokens", result->tokens);
    case PHASE_BATCH:
        return interned("batch of %g", result->tokens);
    default:
        return "generation";
    }
}

const char *phase_in_words(const struct result *result)
{
    const bool has_article = result->phase == PHASE_PROMPT || result->phase == PHASE_BATCH;
    return interned("%s%s", has_article ? "a " : "", phase_heading(result));
}

const char *backend_in_words(const char *backend, bool in_runtime)
{
    return interned("%s %s", in_runtime ? "In" : "With",
                    g_str_equal(backend, "native") ? "quantbench's own kernels" : backend);
}

const char *short_commit(const char *commit)
{
    const size_t digits = strspn(commit, "0123456789abcdef");
    const bool is_hash = digits > 7 && (!commit[digits] || g_str_equal(commit + digits, "-dirty"));
    return is_hash ? interned("%.7s%s", commit, commit + digits)
                   : qb_shorten(commit, QB_NAME_LIMIT);
}

const char *commit_in_words(const struct run *run)
{
    return short_commit(*run->commit ? run->commit : "unknown");
}

const char *lack_in_words(const struct result *load)
{
    if (load->outcome == OUTCOME_REJECTED)
        return load->kind == RESULT_PROFILE ? "FAILED" : "REJECTED";
    if (load->outcome == OUTCOME_SKIPPED)
        return "skipped";
    return load->ended_by == ENDED_BY_TIMEOUT  ? "timed out"
           : load->ended_by == ENDED_BY_SIGNAL ? "interrupted"
                                               : NULL;
}

void add_fact(struct facts *facts, const char *heading, const char *value)
{
    if (!*value)
        return;
    if (!g_ptr_array_find_with_equal_func(facts->headings, heading, g_str_equal, NULL))
        add_text(facts->headings, heading);
    g_hash_table_insert(facts->values, (void *)interned("%zu %s", facts->run, heading),
                        (void *)value);
}

const char *fact_of(const struct facts *facts, size_t run, const char *heading)
{
    const char *value = g_hash_table_lookup(facts->values, interned("%zu %s", run, heading));
    return value ? value : "n/a";
}

void begin_chart(struct qb_chart *chart, const struct run *run, const char *title,
                 const char *reading)
{
    chart->title = title;
    qb_chart_note(chart, interned("%s on %s", run->model, run->context.cpu_model));
    qb_chart_note(chart, reading);
}

struct qb_mark mark_of_spread(enum qb_mark_kind kind, double x, struct spread y)
{
    return (struct qb_mark){.kind = kind, .x = x, .y = y.median, .low = y.low, .high = y.high};
}
