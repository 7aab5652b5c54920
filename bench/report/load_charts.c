/* The plots of one run's loads. */
#include <math.h>

#include "bench/report/sections.h"
#include "bench/results/groups.h"

static const char *name_of(const struct result *load)
{
    return qb_shorten(value_along(BY_POLICY, load), QB_NAME_LIMIT);
}

/* A bar for each gauge, and below it a hollow one for its budget. */
static void add_bars(struct qb_panel *panel, const struct result *load)
{
    struct qb_mark bar = {QB_BAR, .y = NAN, .starts = true, .group = name_of(load)};
    if (lack_in_words(load) && load->outcome != OUTCOME_SKIPPED) {
        bar.colour = QB_ALARM;
        bar.label = lack_in_words(load);
        qb_add_mark(panel, bar);
        return;
    }
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        const double bytes = gauge_bytes(load, gauge), limit = gauge_limit(load, gauge);
        if (isnan(bytes))
            continue;
        bar.y = in_mib(bytes);
        bar.colour = bytes > limit ? QB_ALARM : (int)gauge;
        bar.label = interned("%.2f%s", gauge_ratio(load, gauge), bytes > limit ? " OVER" : "");
        bar.name = gauge_names[gauge].words;
        qb_add_mark(panel, bar);
        bar.starts = false;
        if (!isnan(limit))
            qb_add_mark(panel,
                        (struct qb_mark){QB_BAR, .y = in_mib(limit), .colour = QB_FAINT,
                                         .hollow = true, .name = "its budget",
                                         .label = interned("%.2f", limit / load->floor_bytes)});
    }
}

void plot_heap_ratios(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Memory to load the model",
                "Each number is a multiple of the model's size as f32; shorter is better. RSS is "
                "all the RAM of the process, mapped files too.");
    g_autoptr(GPtrArray) loads = worst_loads(run);
    struct qb_panel *panel = qb_add_panel(chart, NULL, "MiB", NULL);
    FOR_EACH_IN(const struct result *, load, loads)
        add_bars(panel, load);
    const double floor_bytes = panel->marks->len ? first_of(loads)->floor_bytes : NAN;
    if (floor_bytes > 0)
        qb_add_limit(panel, NAN, in_mib(floor_bytes),
                     interned("1.00 = %s", text_size(floor_bytes)));
}

static void add_timeline(struct qb_panel *panel, const struct result *load, int colour)
{
    struct qb_mark mark = {QB_CORNER, .y = NAN, .colour = colour};
    for (size_t i = 0; load->heap_timeline && i < load->heap_timeline->len; i++) {
        const struct sample sample = g_array_index(load->heap_timeline, struct sample, i);
        mark.x = 1e3 * sample.seconds;
        mark.y = in_mib(sample.bytes);
        mark.starts = i == 0;
        qb_add_mark(panel, mark);
    }
    const bool is_over = load->peak_bytes > gauge_limit(load, PEAK_HEAP);
    const char *flaw = is_over ? "over budget" : lack_in_words(load);
    mark.kind = QB_POINT;
    mark.colour = flaw ? QB_ALARM : colour;
    mark.label = flaw ? interned("%s, %s", name_of(load), flaw) : name_of(load);
    qb_add_mark(panel, mark);
}

/* Loads with the same limit share a line. */
static void add_limits(struct qb_panel *panel, const GPtrArray *loads)
{
    FOR_EACH_IN(const struct result *, load, loads) {
        const double limit = gauge_limit(load, PEAK_HEAP);
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        FOR_EACH_IN(const struct result *, other, loads)
            if (gauge_limit(other, PEAK_HEAP) == limit)
                add_text(names, name_of(other));
        if (names->len && g_str_equal(names->pdata[0], name_of(load)))
            qb_add_limit(
                panel, NAN, in_mib(limit),
                qb_shorten(interned("budget of %s", list_in_words(names)), QB_LABEL_LIMIT));
    }
}

void plot_heap_over_time(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "The heap while loading",
                "A line that ends below its peak held memory only for a while. These are the "
                "profiled loads, which are slower than the timed ones.");
    g_autoptr(GPtrArray) loads = worst_loads(run);
    struct qb_panel *panel =
        qb_add_panel(chart, NULL, "milliseconds since the load began", "live heap, MiB");
    for (guint i = 0; i < loads->len; i++) {
        const struct result *load = loads->pdata[i];
        if (result_is_measured(load))
            add_timeline(panel, load, (int)i);
        else if (load->outcome == OUTCOME_REJECTED)
            qb_chart_note(chart, interned("%s was REJECTED, and has no line.", name_of(load)));
    }
    if (!panel->marks->len)
        return;
    add_limits(panel, loads);
    qb_chart_note(
        chart, interned("The model's size as f32 is %s.", text_size(first_of(loads)->floor_bytes)));
}
