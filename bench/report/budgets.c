/* Whether each load kept within its budgets. */
#include <math.h>

#include "bench/report/report.h"
#include "bench/report/sections.h"

enum { FAILURES_SHOWN = 3 };

/* In bytes where it would otherwise read the same as what it is held against. */
static const char *size_beside(double bytes, double other)
{
    return bytes != other && g_str_equal(text_size(bytes), text_size(other))
               ? interned("%.0f bytes", bytes)
               : text_size(bytes);
}

/* "10% above abc1234", or "0.400 times the model's size as f32". */
static const char *origin_of_limit(const struct result *load, enum budget_kind kind)
{
    if (kind == BUDGET_GROWTH)
        return interned("%g%% above %s", 100 * load->max_heap_growth,
                        *load->last_good_commit ? short_commit(load->last_good_commit)
                                                : "the last good run");
    return interned("%.3f times the model's size as f32",
                    budget_of(load, kind).limit_bytes / load->floor_bytes);
}

static const char *finding_of(const struct result *load, enum budget_kind kind)
{
    const struct budget budget = budget_of(load, kind);
    if (budget.state == BUDGET_NOT_MEASURED) {
        const char *obstacle = budget_obstacle(load, kind);
        return interned("the %s of %s: %s", kind == BUDGET_GROWTH ? "heap growth" : budget.measure,
                        load_in_full(load), obstacle ? obstacle : "it was not measured");
    }
    return interned("the %s of %s is %s, %s the limit of %s%s", budget.measure, load_in_full(load),
                    size_beside(budget.bytes, budget.limit_bytes),
                    budget.state == BUDGET_BROKEN ? "over" : "within",
                    size_beside(budget.limit_bytes, budget.bytes),
                    kind == BUDGET_TRANSIENT ? "" : interned(" (%s)", origin_of_limit(load, kind)));
}

/* Files of version 0.1.0 say only how the worst budget did. */
static void add_findings(GPtrArray *lines, const struct result *load, enum budget_state state)
{
    const char *lead = state == BUDGET_BROKEN ? "budget broken" : "budget not checked";
    const size_t before = lines->len;
    for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
        if (budget_of(load, kind).state == state)
            add_text(lines, interned("%s: %s", lead, finding_of(load, kind)));
    if (load->budget == state && lines->len == before)
        add_text(lines, interned("%s: one of %s", lead, load_in_full(load)));
}

GPtrArray *report_failed_budgets(const GPtrArray *results)
{
    GPtrArray *lines = g_ptr_array_new();
    FOR_EACH_IN(const struct result *, load, results)
        add_findings(lines, load, BUDGET_BROKEN);
    FOR_EACH_IN(const struct result *, load, results)
        if (load->outcome != OUTCOME_REJECTED) /* which is a failure, and named as one */
            add_findings(lines, load, BUDGET_NOT_MEASURED);
    return lines;
}

/* The budget with the least room to spare. */
static void add_closest(struct qb_document *document, const struct run *run)
{
    const char *closest = NULL;
    double highest = -1;
    FOR_EACH_IN(const struct result *, load, run->results) {
        for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++) {
            const struct budget budget = budget_of(load, kind);
            const double share = budget.bytes / fmax(budget.limit_bytes, 1);
            if (budget.state == BUDGET_MET && share > highest)
                highest = share, closest = finding_of(load, kind);
        }
    }
    qb_add_block(document, QB_PARAGRAPH, "Every memory budget is met%s%s.", closest ? ": " : "",
                 closest ? closest : "");
}

void report_budget_answer(struct qb_document *document, const struct run *run)
{
    enum budget_state worst = 0;
    bool has_grown_too_much = false;
    FOR_EACH_IN(const struct result *, load, run->results) {
        worst = MAX(worst, load->budget);
        has_grown_too_much |= load->growth_budget == BUDGET_BROKEN;
    }
    g_autoptr(GPtrArray) failures = report_failed_budgets(run->results);
    for (size_t i = 0; i < MIN(failures->len, FAILURES_SHOWN); i++)
        qb_add_block(document, QB_FAILURE, "Memory %s.", (const char *)failures->pdata[i]);
    if (failures->len > FAILURES_SHOWN)
        qb_add_block(document, QB_PARAGRAPH, "%u more were not met.",
                     failures->len - FAILURES_SHOWN);
    if (has_grown_too_much)
        qb_add_block(document, QB_NOTE,
                     "If the growth is intended, let one run pass with a larger "
                     "--max-heap-growth. Later runs are held against that one.");
    if (worst == BUDGET_MET && *run->context.interrupted)
        qb_add_block(document, QB_FAILURE,
                     "The run was interrupted, so not every memory budget was checked.");
    else if (worst == BUDGET_MET)
        add_closest(document, run);
}

static void add_row(struct qb_block *table, const struct result *load, enum budget_kind kind)
{
    static const char *const states[] = {
        [BUDGET_MET] = "met", [BUDGET_NOT_MEASURED] = "not checked", [BUDGET_BROKEN] = "BROKEN"};
    const struct budget budget = budget_of(load, kind);
    const bool has_figure = budget.state != BUDGET_NOT_MEASURED;
    const bool has_limit = !isnan(budget.limit_bytes);
    qb_add_cells(table, "%s|%s", load_in_full(load), budget.measure);
    qb_add_cells(table, "%s|%s", has_figure ? size_beside(budget.bytes, budget.limit_bytes) : "",
                 has_limit ? size_beside(budget.limit_bytes, budget.bytes) : "");
    qb_add_cells(table, "%s|%s", states[budget.state],
                 kind == BUDGET_TRANSIENT ? "" : origin_of_limit(load, kind));
    if (budget.state != BUDGET_MET)
        qb_mark_row(table);
}

void report_budgets(struct qb_document *document, const struct run *run)
{
    struct qb_block *table = qb_add_block(document, QB_TABLE, "Budgets");
    qb_add_columns(table, "load|measure|>figure|>limit|budget|the limit is");
    FOR_EACH_IN(const struct result *, load, run->results)
        for (enum budget_kind kind = 0; kind < BUDGET_KINDS; kind++)
            if (budget_of(load, kind).state)
                add_row(table, load, kind);
}
