/* Finding each label a place where it covers nothing. */
#include <math.h>

#include "plots/canvas.h"

enum { DIRECTIONS = 16, NEAREST = 8, STEP = 7, FARTHEST = 130, PIECE = 10, HEIGHT = 12 };
static const double LINE_WEIGHT = 14, LABEL_WEIGHT = 2000, OUTSIDE_WEIGHT = 1e5;

void qb_avoid_box(struct qb_crowd *crowd, struct qb_box box, double weight)
{
    const struct qb_obstacle obstacle = {box, weight};
    g_array_append_val(crowd->obstacles, obstacle);
}

void qb_avoid_line(struct qb_crowd *crowd, double x0, double y0, double x1, double y1)
{
    const double length = fmin(hypot(x1 - x0, y1 - y0), QB_WIDE);
    const int pieces = (int)ceil(length / PIECE);
    for (int i = 0; i < pieces; i++) {
        const double x = x0 + (x1 - x0) * i / pieces, next_x = x + (x1 - x0) / pieces;
        const double y = y0 + (y1 - y0) * i / pieces, next_y = y + (y1 - y0) / pieces;
        qb_avoid_box(
            crowd,
            (struct qb_box){fmin(x, next_x), fmin(y, next_y), fmax(x, next_x), fmax(y, next_y)},
            LINE_WEIGHT * length / pieces / PIECE);
    }
}

/* How far the box leaves the bounds, and what it covers. Counting stops at `enough`. */
static double cost_of(const struct qb_crowd *crowd, struct qb_box box, bool in_margin,
                      double enough)
{
    const struct qb_box *bounds = &crowd->bounds;
    double cost = fmax(0, bounds->top - box.top) + fmax(0, box.bottom - bounds->bottom) +
                  fmax(0, bounds->left + 2 - box.left) +
                  (in_margin ? 0 : fmax(0, box.right - bounds->right));
    cost *= OUTSIDE_WEIGHT;
    for (size_t i = 0; i < crowd->obstacles->len && cost < enough; i++) {
        const struct qb_obstacle *other = &g_array_index(crowd->obstacles, struct qb_obstacle, i);
        if (box.left < other->box.right && other->box.left < box.right &&
            box.top < other->box.bottom && other->box.top < box.bottom)
            cost += other->weight;
    }
    return cost;
}

void qb_place_label(struct qb_canvas *canvas, struct qb_crowd *crowd, const struct qb_mark *mark,
                    double x, double y)
{
    const char *text = mark->label;
    const double width = qb_text_pixels(text, QB_SMALL);
    struct qb_box best = {0};
    double least = INFINITY;
    for (int distance = mark->in_margin ? 0 : NEAREST; distance <= FARTHEST && distance < least;
         distance += mark->in_margin ? 1 : STEP) {
        for (int turn = 0; turn < (mark->in_margin ? 2 : DIRECTIONS); turn++) {
            const double angle = 2 * M_PI * turn / DIRECTIONS, dx = cos(angle), dy = -sin(angle);
            struct qb_box box = {.left = x + distance * dx + width * (CLAMP(2 * dx, -1, 1) - 1) / 2,
                                 .top =
                                     y + distance * dy + HEIGHT * (CLAMP(1.5 * dy, -1, 1) - 1) / 2};
            if (mark->in_margin)
                box = (struct qb_box){.left = crowd->bounds.right + NEAREST,
                                      .top = y - HEIGHT / 2.0 + (turn ? distance : -distance)};
            box.right = box.left + width;
            box.bottom = box.top + HEIGHT;
            const double cost = distance + (turn % (DIRECTIONS / 2) != 0) +
                                cost_of(crowd, box, mark->in_margin, least);
            if (cost < least)
                least = cost, best = box;
        }
    }
    /* The estimated width is generous, so the text keeps to the side that faces its point. */
    const enum qb_anchor anchor = best.left >= x    ? QB_FROM_LEFT
                                  : best.right <= x ? QB_FROM_RIGHT
                                                    : QB_CENTRED;
    qb_canvas_text(canvas, best.left + width * (anchor - QB_FROM_LEFT) / 2, best.top + HEIGHT / 2.0,
                   anchor, QB_SMALL, mark->colour, text);
    qb_avoid_box(crowd, (struct qb_box){best.left - 4, best.top, best.right + 4, best.bottom},
                 LABEL_WEIGHT);
    const double near_x = CLAMP(x, best.left - 2, best.right + 2);
    const double near_y =
        anchor == QB_CENTRED ? CLAMP(y, best.top, best.bottom) : best.top + HEIGHT / 2.0;
    if (mark->in_margin
            ? fabs(near_y - y) > HEIGHT / 2.0
            : hypot(near_x - x, near_y - y) > NEAREST + (mark->ringed ? 2 * STEP : STEP / 2)) {
        QB_ROW(canvas, QB_STROKES, 1, x, y, near_x - x, near_y - y);
        qb_avoid_line(crowd, x, y, near_x, near_y);
    }
}
