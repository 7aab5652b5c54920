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
 * span. The rest are named only if there are none of those. A load that broke a budget has a
 * sentence of its own. */
static int rank_of(const struct result *load)
{
    if (isnan(peak_of(load)) || lack_in_words(load) || load->baseline.yes ||
        load->budget == BUDGET_BROKEN)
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

/* Not merely by a loader that lacks the policy. */
static bool is_skipped_by_all(const GPtrArray *loads, const char *policy)
{
    FOR_EACH_IN(const struct result *, load, loads)
        if (load->outcome != OUTCOME_SKIPPED && g_str_equal(load->policy, policy))
            return false;
    return true;
}

/* The first load that was skipped, any that timed out, and the first whose figures are in doubt. */
static void add_doubts(struct qb_document *document, const GPtrArray *loads)
{
    bool skipped = false, warned = false;
    FOR_EACH_IN(const struct result *, load, loads) {
        if (!skipped && is_skipped_by_all(loads, load->policy)) {
            qb_add_block(document, QB_WARNING, "Loading as %s was skipped: %s", name_of(load),
                         load->reason);
            skipped = true;
        } else if (load->ended_by == ENDED_BY_TIMEOUT && result_is_measured(load)) {
            qb_add_block(document, QB_WARNING,
                         "%s timed out, perhaps before its peak. Until then it took %s.",
                         name_of(load), text_size(peak_of(load) * load->floor_bytes));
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
    report_budget_answer(document, run);
    add_doubts(document, loads);
}

/* ---- Tables ---- */

static const char *ratio_of(const struct result *load, enum gauge gauge)
{
    return lack_in_words(load) ? lack_in_words(load)
                               : number_or_outcome(load->outcome, gauge_ratio(load, gauge), 3);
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
        const bool has_transient = !isnan(load->transient_bytes) && !lack_in_words(load);
        qb_add_cells(table, "%s|%s|%s|%s", name_of(load), ratio_of(load, PEAK_HEAP),
                     ratio_of(load, HEAP_ALLOCATED), ratio_of(load, PEAK_RSS));
        qb_add_cells(table, "%s|%s|%s", has_transient ? text_size(load->transient_bytes) : "",
                     isnan(load->leaked_bytes) ? "" : text_size(load->leaked_bytes),
                     load->peak_tensor);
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
        qb_add_cells(table, "%s%s|%s", load->name, mark_if_disturbed(load->disturbed.yes),
                     lb_format_ratio(lb_paired_ratio(ratios, NULL, load->round_count)).text);
    }
}

void report_load_facts(struct facts *facts, const struct run *run)
{
    g_autoptr(GPtrArray) loads = worst_loads(run);
    FOR_EACH_IN(const struct result *, load, loads)
        add_fact(facts, interned("Peak heap / f32 size: %s", name_of(load)),
                 ratio_of(load, PEAK_HEAP));
}
