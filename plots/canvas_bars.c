/* A panel of bars: a row for each, with its names before it and its value after it. Across, the
 * frame is in the bars' own units; down, it counts pixels. */
#include <math.h>

#include "plots/canvas.h"

enum { ROW = 15, GROUP_GAP = 7, SPACE = 6, LEAST_BAR = 40, AXIS_HEIGHT = 36 };

struct rows {
    struct qb_box area;
    double start, scale; /* the pixel of 0, and pixels for a unit */
    bool is_stacked;     /* a group's name takes a row of its own, to leave the bars room */
};

static struct rows measure_rows(const struct qb_panel *panel, struct qb_box area)
{
    double group = 0, name = 0, label = 0, longest = 1e-9;
    FOR_EACH_IN(const struct qb_mark *, bar, panel->marks) {
        group = fmax(group, qb_text_pixels(bar->group, QB_PLAIN));
        name = fmax(name, qb_text_pixels(bar->name, QB_PLAIN));
        if (bar->kind == QB_BAR)
            label = fmax(label, qb_text_pixels(bar->label, QB_SMALL));
        longest = fmax(longest, fmax(bar->y, bar->high));
    }
    const bool is_stacked = group + name + label > 0.62 * (area.right - area.left);
    const double start = area.left + (is_stacked ? 0 : group) + name + 2 * SPACE;
    return (struct rows){area, start, fmax(area.right - label - SPACE - start, LEAST_BAR) / longest,
                         is_stacked};
}

/* Takes the middle of the row before, and returns that of its own. */
static double draw_bar(struct qb_canvas *canvas, const struct rows *rows, const struct qb_mark *bar,
                       double y)
{
    const double end = rows->start + rows->scale * fmax(0, fmax(bar->y, bar->high));
    y += ROW + (bar->starts ? GROUP_GAP : 0);
    if (bar->starts) {
        qb_canvas_text(canvas, rows->area.left, y, QB_FROM_LEFT, QB_PLAIN, QB_INK, bar->group);
        y += rows->is_stacked ? ROW : 0;
    }
    qb_canvas_text(canvas, rows->start - SPACE, y, QB_FROM_RIGHT, QB_SMALL, QB_FAINT, bar->name);
    qb_canvas_text(canvas, end + (isnan(bar->y) ? 0 : SPACE), y, QB_FROM_LEFT, QB_SMALL,
                   bar->colour == QB_ALARM ? QB_ALARM : QB_INK, bar->label);
    if (!isnan(bar->y))
        QB_ROW(canvas, QB_BARS, canvas->panel, bar->y, y, bar->hollow ? 2 : 1,
               qb_colour(bar->colour));
    if (bar->low < bar->high)
        QB_ROW(canvas, QB_WHISKERS, canvas->panel, bar->low, y, bar->high - bar->low, 0,
               qb_colour(QB_INK));
    return y;
}

/* Each limit runs down to a row of its own, which names it. */
static double draw_limit(struct qb_canvas *canvas, const struct rows *rows,
                         const struct qb_mark *limit, double y)
{
    const double x = rows->start + rows->scale * limit->y;
    const double half = qb_text_pixels(limit->label, QB_SMALL) / 2;
    QB_ROW(canvas, QB_GUIDES, 0, NAN, NAN, 0);
    QB_ROW(canvas, QB_GUIDES, canvas->panel, limit->y, rows->area.top, qb_colour(limit->colour));
    QB_ROW(canvas, QB_GUIDES, canvas->panel, limit->y, y + ROW, qb_colour(limit->colour));
    qb_canvas_text(canvas, fmin(x, rows->area.right - half), y + ROW + SPACE, QB_CENTRED, QB_SMALL,
                   limit->colour, limit->label);
    return y + ROW + SPACE;
}

double qb_draw_bars(struct qb_canvas *canvas, const struct qb_panel *panel, struct qb_box area)
{
    struct rows rows = measure_rows(panel, area);
    qb_canvas_text(canvas, area.left, area.top + 7, QB_FROM_LEFT, QB_SMALL, QB_FAINT,
                   panel->y_label);
    rows.area.top += panel->y_label ? QB_LINE_HEIGHT : 0;
    double y = rows.area.top - ROW / 2.0;
    FOR_EACH_IN(const struct qb_mark *, mark, panel->marks)
        y = (mark->kind == QB_BAR ? draw_bar : draw_limit)(canvas, &rows, mark, y);
    const double bottom = y + ROW / 2.0;
    QB_ROW(canvas, QB_FRAMES, canvas->panel, rows.start, rows.area.top, area.right, bottom, 0,
           (area.right - rows.start) / rows.scale, bottom, rows.area.top, false, false,
           panel->x_label ? QB_X_AXIS : QB_NO_AXIS);
    qb_canvas_text(canvas, (rows.start + area.right) / 2, bottom + 30, QB_CENTRED, QB_SMALL,
                   QB_FAINT, panel->x_label);
    return bottom + (panel->x_label ? AXIS_HEIGHT : 0) - area.top;
}
