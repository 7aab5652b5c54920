/* The plot of several runs' loads, commit by commit. */
#include <math.h>

#include "bench/report/sections.h"

enum { DOTTED_COMMITS = 40, NAMED_JUMPS = 4 };

static void add_trend(struct qb_panel *panel, const struct history *history, guint index,
                      enum gauge gauge)
{
    const struct trend *trend = history->trends->pdata[index];
    const char *rejection = qb_shorten(interned("%s REJECTED", trend->name), QB_LABEL_LIMIT);
    struct qb_mark last = {.y = NAN};
    for (size_t commit = 0; commit < history->commits->len; commit++) {
        const struct result *load = trend->cases[commit];
        struct qb_mark mark = {QB_CORNER, (double)commit, gauge_ratio(load, gauge),
                               .colour = (int)index, .starts = isnan(last.y)};
        if (load && load->outcome == OUTCOME_REJECTED)
            qb_add_mark(panel, (struct qb_mark){.x = mark.x,
                                                .colour = QB_ALARM,
                                                .hollow = true,
                                                .label = g_steal_pointer(&rejection)});
        if (isnan(mark.y))
            continue;
        qb_add_mark(panel, mark);
        mark.kind = QB_POINT;
        if (history->commits->len <= DOTTED_COMMITS)
            qb_add_mark(panel, mark);
        last = mark;
    }
    last.in_margin = true;
    last.label = qb_shorten(trend->name, QB_NAME_LIMIT / 2 + 4);
    qb_add_mark(panel, last);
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
        struct qb_mark mark = {
            .x = (double)jump->to, .y = jump->after, .colour = QB_ALARM, .ringed = true};
        if (jump->to != named && commits++ < NAMED_JUMPS)
            mark.label =
                interned("%s: %.2f to %.2f", commit_in_words(history_run(history, jump->to)),
                         jump->before, jump->after);
        named = jump->to;
        qb_add_mark(panel, mark);
    }
    return rises;
}

void plot_heap_over_commits(struct qb_chart *chart, const struct history *history)
{
    begin_chart(chart, history->newest, "Memory over commits",
                "Lower is better, and a ring marks a jump. A commit that ran several times shows "
                "its highest peak.");
    /* The first gauge that there is gets a panel, and so does any other that jumped alone. */
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        const bool is_first = qb_chart_is_empty(chart);
        struct qb_panel *panel =
            qb_add_panel(chart, (struct qb_panel){.title = gauge_names[gauge].words,
                                                  .x_label = "commits, newest last",
                                                  .y_label = "multiples of the model's size as f32",
                                                  .alone = true});
        for (guint i = 0; i < history->trends->len; i++)
            add_trend(panel, history, i, gauge);
        if (!add_jumps(panel, history, gauge) && !is_first)
            g_ptr_array_set_size(panel->marks, 0);
        for (size_t commit = 0; panel->marks->len && commit < history->commits->len; commit++)
            qb_add_mark(panel,
                        (struct qb_mark){QB_TICK, .x = (double)commit,
                                         .label = commit_in_words(history_run(history, commit))});
    }
}
