/* How much memory it takes to load the model. */
#include <math.h>

#include "bench/report/sections.h"
#include "bench/results/groups.h"

enum { POLICIES_SHOWN = 3 };

static const char *name_of(const struct result *load)
{
    return value_along(BY_POLICY, load);
}

/* ---- The sentence ---- */

/* RSS counts mapped files too, so it is the figure wherever it is the larger. */
static double peak_of(const struct result *load)
{
    return fmax(gauge_ratio(load, PEAK_HEAP), gauge_ratio(load, PEAK_RSS));
}

static bool is_own(const struct result *load)
{
    return g_str_equal(load->backend, "native");
}

/* The user's programs and loaders come first, then the two ends of the range that our own policies
 * span. The rest are named only if there are none of those. */
static int rank_of(const struct result *load)
{
    if (isnan(peak_of(load)) || load->baseline.yes)
        return 0;
    if (!is_own(load))
        return load->joined_by_default.yes ? 1 : 3;
    return g_str_equal(load->policy, "packed") || g_str_equal(load->policy, "f32") ? 2 : 1;
}

static void add_peaks(struct qb_document *document, const GPtrArray *loads)
{
    g_autoptr(GPtrArray) sizes = g_ptr_array_new();
    g_autoptr(GPtrArray) ratios = g_ptr_array_new();
    for (int rank = 3; rank > (sizes->len > 0); rank--) {
        FOR_EACH_IN(const struct result *, load, loads) {
            if (rank_of(load) != rank || sizes->len == POLICIES_SHOWN)
                continue;
            const bool is_stored = is_own(load) && g_str_equal(load->policy, "packed");
            add_text(sizes, interned("%s %s %s", text_size(peak_of(load) * load->floor_bytes),
                                     is_own(load) ? "as" : "in",
                                     is_stored ? "it is stored" : name_of(load)));
            add_text(ratios, interned("%.2f", peak_of(load)));
        }
    }
    if (sizes->len)
        qb_add_block(
            document, document->first ? QB_PARAGRAPH : QB_ANSWER,
            "Loading the file peaks at %s, which is %s times the size of its weights as f32.",
            list_in_words(sizes), list_in_words(ratios));
}

static void add_budgets(struct qb_document *document, const struct run *run)
{
    const struct result *first[BUDGET_BROKEN + 1] = {0};
    size_t broken = 0;
    FOR_EACH_IN(const struct result *, load, run->results) {
        first[load->budget] = first[load->budget] ? first[load->budget] : load;
        broken += load->budget == BUDGET_BROKEN;
    }
    if (broken)
        qb_add_block(document, QB_FAILURE, "A memory budget is broken by %s%s.",
                     first[BUDGET_BROKEN]->name, broken > 1 ? " and others" : "");
    if (first[BUDGET_NOT_MEASURED])
        qb_add_block(document, QB_FAILURE, "A memory budget could not be checked for %s.",
                     first[BUDGET_NOT_MEASURED]->name);
    else if (!broken && first[BUDGET_MET])
        qb_add_block(document, QB_PARAGRAPH, "Every memory budget is met.");
}

/* Not merely by a loader that lacks the policy. */
static bool is_skipped_by_all(const GPtrArray *loads, const char *policy)
{
    FOR_EACH_IN(const struct result *, load, loads)
        if (load->outcome != OUTCOME_SKIPPED && g_str_equal(load->policy, policy))
            return false;
    return true;
}

/* The first load that was skipped, and the first whose figures are in doubt. */
static void add_doubts(struct qb_document *document, const GPtrArray *loads)
{
    bool skipped = false, warned = false;
    FOR_EACH_IN(const struct result *, load, loads) {
        if (!skipped && is_skipped_by_all(loads, load->policy)) {
            qb_add_block(document, QB_WARNING, "Loading as %s was skipped: %s", name_of(load),
                         load->reason);
            skipped = true;
        } else if (*load->warning && !warned) {
            qb_add_block(document, QB_WARNING, "%s: %s.", name_of(load), load->warning);
            warned = true;
        }
    }
}

void report_loading(struct qb_document *document, const struct run *run, bool in_full)
{
    (void)in_full;
    g_autoptr(GPtrArray) loads = worst_loads(run);
    add_peaks(document, loads);
    add_budgets(document, run);
    add_doubts(document, loads);
}

/* ---- Tables ---- */

static const char *ratio_of(const struct result *load, enum gauge gauge)
{
    return number_or_outcome(load->outcome, gauge_ratio(load, gauge), 3);
}

void report_loads(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) loads = worst_loads(run);
    if (!loads->len)
        return;
    struct qb_block *table = qb_add_block(
        document, QB_TABLE,
        "Memory to load, over the dense f32 size (%s), where each policy's peak is highest",
        text_size(first_of(loads)->floor_bytes));
    qb_add_columns(table,
                   "policy|>peak heap|>allocated|>peak RSS|>transient|>leaked|tensor at the peak");
    FOR_EACH_IN(const struct result *, load, loads) {
        qb_add_cell(table, "%s", name_of(load));
        qb_add_cell(table, "%s", ratio_of(load, PEAK_HEAP));
        qb_add_cell(table, "%s", ratio_of(load, HEAP_ALLOCATED));
        qb_add_cell(table, "%s", ratio_of(load, PEAK_RSS));
        qb_add_cell(table, "%s",
                    isnan(load->transient_bytes) ? "" : text_size(load->transient_bytes));
        qb_add_cell(table, "%s", isnan(load->leaked_bytes) ? "" : text_size(load->leaked_bytes));
        qb_add_cell(table, "%s", load->peak_tensor);
        if (load->outcome == OUTCOME_REJECTED || *load->warning)
            qb_mark_row(table);
        if (*load->warning)
            qb_add_block(document, QB_WARNING, "Warning: %s: %s.", name_of(load), load->warning);
        else if (*load->heap && !g_str_equal(load->heap, "measured"))
            qb_add_block(document, QB_PARAGRAPH, "The heap of %s was %s.", name_of(load),
                         load->heap);
    }
}

void report_fills(struct qb_document *document, const struct run *run)
{
    struct qb_block *table =
        qb_add_block(document, QB_TABLE, "Time over that of filling as much fresh memory");
    qb_add_columns(table, "case|ratio [95% interval]");
    FOR_EACH_IN(const struct result *, load, run->results) {
        double ratios[MAX_ROUNDS];
        if (isnan(load->median.fill_seconds))
            continue;
        for (size_t i = 0; i < load->round_count; i++)
            ratios[i] = load->rounds[i].seconds / load->rounds[i].fill_seconds;
        qb_add_cell(table, "%s%s", load->name, mark_if_disturbed(load->disturbed.yes));
        qb_add_cell(table, "%s",
                    lb_format_ratio(lb_paired_ratio(ratios, NULL, load->round_count)).text);
    }
}

void report_load_facts(GArray *facts, const struct run *run)
{
    g_autoptr(GPtrArray) loads = worst_loads(run);
    FOR_EACH_IN(const struct result *, load, loads)
        add_fact(facts, interned("Peak heap / f32 size: %s", name_of(load)),
                 ratio_of(load, PEAK_HEAP));
}

/* ---- Charts ---- */

static void add_bars(struct qb_panel *panel, const struct result *load)
{
    struct qb_mark bar = {QB_BAR, .starts = true,
                          .group = qb_shorten(name_of(load), QB_NAME_LIMIT)};
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        bar.y = gauge_ratio(load, gauge);
        if (isnan(bar.y))
            continue;
        bar.colour = (int)gauge;
        bar.label = interned("%.2f", bar.y);
        bar.name = gauge_names[gauge].words;
        qb_add_mark(panel, bar);
        bar.starts = false;
    }
    bar.colour = QB_ALARM;
    bar.label = "REJECTED";
    if (load->outcome == OUTCOME_REJECTED)
        qb_add_mark(panel, bar);
}

void plot_heap_ratios(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Memory to load the model",
                "In multiples of the model's size as f32, for each way to load it; shorter is "
                "better. RSS is all the RAM of the process, mapped files too.");
    g_autoptr(GPtrArray) loads = worst_loads(run);
    struct qb_panel *panel = qb_add_panel(chart, (struct qb_panel){0});
    FOR_EACH_IN(const struct result *, load, loads)
        add_bars(panel, load);
    if (panel->marks->len)
        qb_add_limit(panel, NAN, 1,
                     first_of(loads)->floor_bytes > 0
                         ? interned("1.00 = %s", text_size(first_of(loads)->floor_bytes))
                         : NULL);
}

static void add_timeline(struct qb_panel *panel, const struct result *load, int colour)
{
    struct qb_mark mark = {QB_CORNER, .y = NAN, .colour = colour};
    for (size_t i = 0; load->heap_timeline && i < load->heap_timeline->len; i++) {
        const struct sample sample = g_array_index(load->heap_timeline, struct sample, i);
        mark.x = 1e3 * sample.seconds;
        mark.y = sample.bytes / load->floor_bytes;
        mark.starts = i == 0;
        qb_add_mark(panel, mark);
    }
    mark.kind = QB_POINT;
    mark.label = qb_shorten(name_of(load), QB_NAME_LIMIT);
    qb_add_mark(panel, mark);
}

void plot_heap_over_time(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "The heap while loading",
                "A line that ends below its peak held memory only for a while. These are the "
                "profiled loads, which are slower than the timed ones.");
    g_autoptr(GPtrArray) loads = worst_loads(run);
    struct qb_panel *panel = qb_add_panel(
        chart, (struct qb_panel){.x_label = "milliseconds since the load began",
                                 .y_label = "live heap, in multiples of the model's size as f32"});
    for (guint i = 0; i < loads->len; i++) {
        const struct result *load = loads->pdata[i];
        if (result_is_measured(load))
            add_timeline(panel, load, (int)i);
        else if (load->outcome == OUTCOME_REJECTED)
            qb_chart_note(chart, interned("%s was REJECTED, and has no line.", name_of(load)));
    }
}
