/* The plot of several runs' loads, commit by commit. */
#include <math.h>

#include "bench/report/sections.h"

enum { DOTTED_COMMITS = 40, NAMED_JUMPS = 4 };

/* One policy in one panel. */
struct line {
    struct qb_panel *panel;
    const struct trend *policy;
    size_t commits;
    enum gauge gauge;
    int colour;
};

static double height_at(const struct trend *trend, size_t commit, enum gauge gauge)
{
    return isnan(trend_ratio(trend, commit, gauge))
               ? NAN
               : in_mib(gauge_bytes(trend->cases[commit], gauge));
}

static const char *name_of(const struct trend *trend)
{
    return qb_shorten(trend->name, QB_NAME_LIMIT / 2 + 4);
}

/* A budget that has no panel of its own shows in that of the peak heap. */
static bool is_over(const struct result *load, enum gauge gauge)
{
    return gauge_bytes(load, gauge) > gauge_limit(load, gauge) ||
           (load && gauge == PEAK_HEAP && load->budget == BUDGET_BROKEN &&
            load->rss_budget != BUDGET_BROKEN);
}

static void add_figures(const struct line *line)
{
    struct qb_mark last = {.y = NAN};
    for (size_t commit = 0; commit < line->commits; commit++) {
        struct qb_mark mark = {QB_CORNER, (double)commit,
                               height_at(line->policy, commit, line->gauge), .colour = line->colour,
                               .starts = isnan(last.y)};
        if (isnan(mark.y))
            continue;
        qb_add_mark(line->panel, mark);
        mark.kind = QB_POINT;
        if (line->commits <= DOTTED_COMMITS)
            qb_add_mark(line->panel, mark);
        last = mark;
        last.label = interned("%s %.2fx", name_of(line->policy),
                              trend_ratio(line->policy, commit, line->gauge));
    }
    last.in_margin = true;
    qb_add_mark(line->panel, last);
}

/* A step at each commit that had one. Returns whether any had. */
static bool add_budget(const struct line *line)
{
    struct qb_mark mark = {QB_GUIDE, .y = NAN, .colour = line->colour};
    size_t last = line->commits;
    for (size_t commit = 0; commit < line->commits; commit++)
        last = isnan(gauge_limit(line->policy->cases[commit], line->gauge)) ? last : commit;
    for (size_t commit = 0; last < line->commits && commit <= last; commit++) {
        mark.starts = isnan(mark.y);
        mark.x = fmax(0, (double)commit - 0.5);
        mark.y = in_mib(gauge_limit(line->policy->cases[commit], line->gauge));
        qb_add_mark(line->panel, mark);
        mark.starts = false;
        mark.x = (double)commit + 0.5;
        mark.in_margin = commit == last;
        mark.label = commit == last ? interned("budget of %s", name_of(line->policy)) : NULL;
        qb_add_mark(line->panel, mark);
    }
    return last < line->commits;
}

/* Commits that broke a budget, and those without a figure. The newest of each kind is named. */
static void add_flaws(const struct line *line)
{
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (size_t commit = line->commits; commit-- > 0;) {
        FOR_EACH_IN(const struct trend *, row, line->policy->rows) {
            const struct result *load = row->cases[commit];
            if (!load || !(lack_in_words(load) || is_over(load, line->gauge)))
                continue;
            struct qb_mark mark = {.x = (double)commit, .colour = QB_ALARM};
            const char *label = "over budget";
            if (lack_in_words(load)) {
                mark.hollow = true;
                label = interned("%s %s", name_of(line->policy), lack_in_words(load));
            } else {
                mark.y = mark.high = height_at(row, commit, line->gauge);
                mark.low = in_mib(gauge_limit(load, line->gauge));
            }
            mark.label = g_hash_table_add(named, (void *)label) ? label : NULL;
            qb_add_mark(line->panel, mark);
        }
    }
}

/* Rings every rise, and names the newest commits among them. Returns how many there are. */
static size_t add_jumps(struct qb_panel *panel, const struct history *history, enum gauge gauge)
{
    size_t rises = 0, commits = 0, named = history->commits->len;
    for (size_t i = history->jumps->len; i-- > 0;) {
        const struct jump *jump = history->jumps->pdata[i];
        if (jump->gauge != gauge || jump->after < jump->before)
            continue;
        rises++;
        struct qb_mark mark = {.x = (double)jump->to,
                               .y = height_at(jump->trend, jump->to, gauge),
                               .colour =
                                   is_over(jump->trend->cases[jump->to], gauge) ? QB_ALARM : QB_INK,
                               .ringed = true};
        const bool is_on_line = jump->trend->cases[jump->to] == jump->policy->cases[jump->to];
        if (jump->to != named && commits++ < NAMED_JUMPS)
            mark.label = qb_shorten(interned("%s: %.2f to %.2f%s",
                                             commit_in_words(history_run(history, jump->to)),
                                             jump->before, jump->after,
                                             is_on_line ? "" : interned(", %s", jump->trend->name)),
                                    QB_LABEL_LIMIT);
        named = jump->to;
        qb_add_mark(panel, mark);
    }
    return rises;
}

/* The first gauge that there is gets a panel, and so does any other that has a budget or jumped
 * alone. */
static void add_gauge(struct qb_chart *chart, const struct history *history, enum gauge gauge)
{
    bool is_shown = qb_chart_is_empty(chart);
    struct qb_panel *panel =
        qb_add_panel(chart, gauge_names[gauge].words, "commits, newest last", "MiB");
    panel->alone = true;
    struct line line = {panel, .commits = history->commits->len, .gauge = gauge};
    FOR_EACH_IN(const struct trend *, policy, history->trends) {
        line.policy = policy;
        add_figures(&line);
        is_shown |= add_budget(&line);
        add_flaws(&line);
        line.colour++;
    }
    if (!add_jumps(panel, history, gauge) && !is_shown)
        g_ptr_array_set_size(panel->marks, 0);
    for (size_t commit = 0; panel->marks->len && commit < line.commits; commit++)
        qb_add_mark(panel,
                    (struct qb_mark){QB_TICK, .x = (double)commit,
                                     .label = commit_in_words(history_run(history, commit))});
}

void plot_heap_over_commits(struct qb_chart *chart, const struct history *history)
{
    begin_chart(chart, history->newest, "Memory over commits",
                "Lower is better. A ring marks a jump, and red a broken budget. Numbers are "
                "multiples of the model's size as f32. A commit that ran several times shows its "
                "highest peak.");
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++)
        add_gauge(chart, history, gauge);
}
