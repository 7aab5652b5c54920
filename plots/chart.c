#include "plots/chart.h"

#include <math.h>

#include "bench/base/interned.h"
#include "bench/base/text.h"

const char *qb_shorten(const char *text, size_t limit)
{
    return text_width(text) > limit ? interned("%.*s\u2026", (int)text_span(text, limit - 1), text)
                                    : text;
}

static void free_panel(void *panel)
{
    g_ptr_array_unref(((struct qb_panel *)panel)->marks);
    g_free(panel);
}

struct qb_chart qb_chart_new(void)
{
    return (struct qb_chart){.notes = g_ptr_array_new(),
                             .panels = g_ptr_array_new_with_free_func(free_panel)};
}

void qb_chart_free(struct qb_chart *chart)
{
    g_ptr_array_unref(chart->notes);
    g_ptr_array_unref(chart->panels);
}

void qb_chart_note(struct qb_chart *chart, const char *note)
{
    note = qb_shorten(note, QB_NOTE_LIMIT);
    if (!g_ptr_array_find_with_equal_func(chart->notes, note, g_str_equal, NULL))
        add_text(chart->notes, note);
}

struct qb_panel *qb_add_panel(struct qb_chart *chart, const char *title, const char *x_label,
                              const char *y_label)
{
    struct qb_panel *panel = g_new(struct qb_panel, 1);
    *panel =
        (struct qb_panel){title, x_label, y_label, .marks = g_ptr_array_new_with_free_func(g_free)};
    g_ptr_array_add(chart->panels, panel);
    return panel;
}

static bool is_on_axis(double value, bool is_logarithmic)
{
    return fabs(value) < 1e30 && (is_logarithmic ? value > 1e-30 : value >= 0);
}

void qb_add_mark(struct qb_panel *panel, struct qb_mark mark)
{
    if (!is_on_axis(mark.low, panel->log_y) || !is_on_axis(mark.high, panel->log_y))
        mark.low = mark.high = NAN;
    const bool has_y = is_on_axis(mark.y, panel->log_y);
    if (mark.kind == QB_BAR && !has_y)
        mark.y = mark.low = mark.high = NAN;
    if (mark.kind == QB_BAR ||
        (is_on_axis(mark.x, panel->log_x) && (has_y || mark.kind == QB_TICK)))
        g_ptr_array_add(panel->marks, g_memdup2(&mark, sizeof mark));
}

/* A guide that lacks one coordinate spans the panel along it. */
void qb_add_limit(struct qb_panel *panel, double x, double y, const char *label)
{
    const struct qb_mark mark = {QB_GUIDE,      x, y, .colour = QB_FAINT, .starts = true,
                                 .label = label};
    g_ptr_array_add(panel->marks, g_memdup2(&mark, sizeof mark));
}

bool qb_chart_is_empty(const struct qb_chart *chart)
{
    FOR_EACH_IN(const struct qb_panel *, panel, chart->panels)
        if (panel->marks->len)
            return false;
    return true;
}
