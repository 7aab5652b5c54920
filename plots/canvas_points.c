/* A panel of points and lines, between two axes. */
#include <math.h>
#include <stdio.h>

#include "plots/canvas.h"

enum { PLOT_HEIGHT = 170, CROWDED_HEIGHT = 250, MANY_LABELS = 6, AXIS_WIDTH = 42, DOT = 5 };
static const double POINT_WEIGHT = 400;

struct axis {
    double low, high;
    bool is_logarithmic;
};

struct plot {
    const struct qb_panel *panel;
    struct qb_box frame;
    struct axis x, y;
};

static double share_of(const struct axis *axis, double value)
{
    return axis->is_logarithmic ? log(value / axis->low) / log(axis->high / axis->low)
                                : (value - axis->low) / (axis->high - axis->low);
}

static double across(const struct plot *plot, double x)
{
    return plot->frame.left + share_of(&plot->x, x) * (plot->frame.right - plot->frame.left);
}

static double down(const struct plot *plot, double y)
{
    return plot->frame.bottom - share_of(&plot->y, y) * (plot->frame.bottom - plot->frame.top);
}

static bool is_drawn(const struct qb_mark *mark)
{
    return mark->kind == QB_POINT || mark->kind == QB_CORNER || mark->kind == QB_GUIDE;
}

static size_t count_marks(const struct qb_panel *panel, enum qb_mark_kind kind)
{
    size_t count = 0;
    FOR_EACH_IN(const struct qb_mark *, mark, panel->marks)
        count += mark->kind == kind;
    return count;
}

/* A linear axis starts at 0, unless it only has names. Neither range is ever empty. */
static void choose_ranges(struct plot *plot)
{
    const struct qb_panel *panel = plot->panel;
    struct axis x = {NAN, NAN, panel->log_x}, y = {NAN, NAN, panel->log_y};
    FOR_EACH_IN(const struct qb_mark *, mark, panel->marks) {
        const bool has_whisker = mark->low < mark->high;
        x.low = fmin(x.low, mark->x);
        x.high = fmax(x.high, mark->x);
        if (is_drawn(mark)) {
            y.low = fmin(y.low, has_whisker ? mark->low : mark->y);
            y.high = fmax(y.high, has_whisker ? mark->high : mark->y);
        }
    }
    const double slack = fmax(0.5, 0.03 * (x.high - x.low));
    plot->x = x.is_logarithmic              ? (struct axis){x.low / 2, x.high * 2, true}
              : count_marks(panel, QB_TICK) ? (struct axis){x.low - slack, x.high + slack, false}
                                            : (struct axis){0, fmax(x.high, 1e-3) * 1.04, false};
    plot->y = y.is_logarithmic ? (struct axis){y.low / 1.6, y.high * 1.6, true}
                               : (struct axis){0, fmax(y.high, 1e-3) * 1.18, false};
}

/* From the right, so that the last one stays where there is no room for all. */
static void write_ticks(struct qb_canvas *canvas, const struct plot *plot, double right)
{
    double free_until = INFINITY;
    for (size_t i = plot->panel->marks->len; i-- > 0;) {
        const struct qb_mark *tick = plot->panel->marks->pdata[i];
        const char *name = tick->label;
        const double x = across(plot, tick->x), half = qb_text_pixels(name, QB_SMALL) / 2 + 5;
        if (tick->kind != QB_TICK || x + half > free_until)
            continue;
        const double centre = fmin(x, right - half + 5);
        qb_canvas_text(canvas, centre, plot->frame.bottom + 14, QB_CENTRED, QB_SMALL, QB_INK, name);
        QB_ROW(canvas, QB_STROKES, 1, x, plot->frame.bottom, 0, 4);
        free_until = centre - half;
    }
}

/* Each above its place on the x axis, with the interval's ends on two lines if one is too long. */
static void write_ratios(struct qb_canvas *canvas, const struct plot *plot, double top,
                         bool is_stacked)
{
    double free_until = INFINITY;
    for (size_t i = plot->panel->marks->len; i-- > 0;) {
        const struct qb_mark *ratio = plot->panel->marks->pdata[i];
        const double x = across(plot, ratio->x);
        char lines[3][48] = {"", "", ""};
        snprintf(lines[0], sizeof *lines, "%.2fx", ratio->y);
        const double half = qb_text_pixels(lines[0], QB_SMALL) / 2 + 1;
        if (ratio->kind != QB_RATIO || x + half > free_until)
            continue;
        if (!isnan(ratio->low) && is_stacked) {
            snprintf(lines[1], sizeof *lines, "%.2f\u2013", ratio->low);
            snprintf(lines[2], sizeof *lines, "%.2f", ratio->high);
        } else if (!isnan(ratio->low)) {
            snprintf(lines[1], sizeof *lines, "%.2f\u2013%.2f", ratio->low, ratio->high);
        }
        for (int line = 0; line < (int)QB_COUNT(lines); line++)
            qb_canvas_text(canvas, x, top + 10 + 13 * line, QB_CENTRED,
                           line || is_stacked ? QB_SMALL : QB_STRONG, line ? QB_FAINT : QB_INK,
                           lines[line]);
        free_until = x - half;
    }
}

static void draw_point(struct qb_canvas *canvas, const struct plot *plot, struct qb_crowd *crowd,
                       const struct qb_mark *point)
{
    const double x = across(plot, point->x), y = down(plot, point->y);
    const double radius = point->ringed ? 2 * DOT : DOT;
    QB_ROW(canvas, QB_POINTS, canvas->panel, point->x, point->y, point->hollow ? 2 : 1,
           qb_colour(point->colour));
    if (point->ringed)
        QB_ROW(canvas, QB_POINTS, canvas->panel, point->x, point->y, 3, qb_colour(QB_INK));
    qb_avoid_box(crowd, (struct qb_box){x - radius, y - radius, x + radius, y + radius},
                 POINT_WEIGHT);
    if (point->low < point->high) {
        QB_ROW(canvas, QB_WHISKERS, canvas->panel, point->x, point->low, 0,
               point->high - point->low, qb_colour(point->colour));
        qb_avoid_line(crowd, x, down(plot, point->low), x, down(plot, point->high));
    }
}

/* A limit runs from one edge to the other. */
static struct qb_mark end_of(const struct plot *plot, struct qb_mark mark, bool is_far)
{
    mark.x = isnan(mark.x) ? is_far ? plot->x.high : plot->x.low : mark.x;
    mark.y = isnan(mark.y) ? is_far ? plot->y.high : plot->y.low : mark.y;
    return mark;
}

static void draw_marks(struct qb_canvas *canvas, const struct plot *plot, struct qb_crowd *crowd)
{
    struct qb_mark from = {0};
    FOR_EACH_IN(const struct qb_mark *, mark, plot->panel->marks) {
        if (mark->kind == QB_POINT)
            draw_point(canvas, plot, crowd, mark);
        if (mark->kind != QB_CORNER && mark->kind != QB_GUIDE)
            continue;
        const enum qb_data block = mark->kind == QB_GUIDE ? QB_GUIDES : QB_LINES;
        const struct qb_mark to = end_of(plot, *mark, true);
        if (mark->starts || from.kind != mark->kind) {
            from = end_of(plot, *mark, false);
            QB_ROW(canvas, block, 0, NAN, NAN, 0);
            QB_ROW(canvas, block, canvas->panel, from.x, from.y, qb_colour(mark->colour));
        }
        QB_ROW(canvas, block, canvas->panel, to.x, to.y, qb_colour(mark->colour));
        qb_avoid_line(crowd, across(plot, from.x), down(plot, from.y), across(plot, to.x),
                      down(plot, to.y));
        from = to;
    }
}

/* Ringed points choose their places first. */
static void draw_labels(struct qb_canvas *canvas, const struct plot *plot, struct qb_crowd *crowd)
{
    for (int ringed = true; ringed >= 0; ringed--) {
        FOR_EACH_IN(const struct qb_mark *, given, plot->panel->marks) {
            const struct qb_mark mark = end_of(plot, *given, false);
            if (is_drawn(&mark) && mark.label && mark.ringed == ringed)
                qb_place_label(canvas, crowd, &mark, across(plot, mark.x), down(plot, mark.y));
        }
    }
}

double qb_draw_points(struct qb_canvas *canvas, const struct qb_panel *panel, struct qb_box area)
{
    double margin = 0;
    size_t labels = 0;
    FOR_EACH_IN(const struct qb_mark *, mark, panel->marks) {
        labels += is_drawn(mark) && mark->label;
        if (mark->in_margin)
            margin = fmax(margin, qb_text_pixels(mark->label, QB_SMALL) + 8);
    }
    struct plot plot = {.panel = panel, .frame = area};
    choose_ranges(&plot);
    plot.frame.left += AXIS_WIDTH;
    plot.frame.right -= fmax(margin, 4);
    const size_t ratios = count_marks(panel, QB_RATIO);
    const bool is_stacked = ratios && across(&plot, 1) - across(&plot, 0) < 62;
    plot.frame.top += QB_LINE_HEIGHT + (!ratios ? 8 : is_stacked ? 46 : 33);
    plot.frame.bottom = plot.frame.top + (labels > MANY_LABELS ? CROWDED_HEIGHT : PLOT_HEIGHT);
    QB_ROW(canvas, QB_FRAMES, canvas->panel, plot.frame.left, plot.frame.top, plot.frame.right,
           plot.frame.bottom, plot.x.low, plot.x.high, plot.y.low, plot.y.high, panel->log_x,
           panel->log_y, count_marks(panel, QB_TICK) ? QB_Y_AXIS : QB_BOTH_AXES);

    qb_canvas_text(canvas, area.left, area.top + 7, QB_FROM_LEFT, QB_SMALL, QB_FAINT,
                   panel->y_label);
    qb_canvas_text(canvas, (plot.frame.left + plot.frame.right) / 2, plot.frame.bottom + 30,
                   QB_CENTRED, QB_SMALL, QB_FAINT, panel->x_label);
    write_ticks(canvas, &plot, area.right);
    write_ratios(canvas, &plot, area.top + QB_LINE_HEIGHT, is_stacked);
    struct qb_crowd crowd = {plot.frame, g_array_new(false, false, sizeof(struct qb_obstacle))};
    draw_marks(canvas, &plot, &crowd);
    draw_labels(canvas, &plot, &crowd);
    g_array_unref(crowd.obstacles);
    return plot.frame.bottom + 38 - area.top;
}
