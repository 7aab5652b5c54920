/* Inside qb_chart_draw(): the data of scripts/chart.gp, and the panels that fill it. */
#ifndef QB_PLOTS_CANVAS_H
#define QB_PLOTS_CANVAS_H

#include "plots/chart.h"

/* Pixels, from the top left of the picture. */
struct qb_box {
    double left, top, right, bottom;
};

/* As named and numbered in the script. */
enum qb_data {
    QB_FRAMES,
    QB_LINES,
    QB_GUIDES,
    QB_WHISKERS,
    QB_POINTS,
    QB_BARS,
    QB_STROKES,
    QB_PLACES,
    QB_DATA_BLOCKS
};
enum qb_axes { QB_BOTH_AXES, QB_Y_AXIS, QB_X_AXIS, QB_NO_AXIS };
enum qb_font { QB_SMALL = 1, QB_PLAIN, QB_STRONG, QB_LARGE };
enum qb_anchor { QB_FROM_LEFT = 1, QB_CENTRED, QB_FROM_RIGHT };
enum { QB_LINE_HEIGHT = 14 };

struct qb_canvas {
    GString *data[QB_DATA_BLOCKS];
    GPtrArray *texts;
    int panel; /* the one being filled, from 1 */
};

/* Adds a row of numbers to one of the script's data blocks. */
void qb_canvas_row(struct qb_canvas *canvas, enum qb_data block, const double *row, size_t count);
#define QB_ROW(canvas, block, ...)                              \
    qb_canvas_row(canvas, block, (const double[]){__VA_ARGS__}, \
                  QB_COUNT(((const double[]){__VA_ARGS__})))

/* `y` is the middle of the line. */
void qb_canvas_text(struct qb_canvas *canvas, double x, double y, enum qb_anchor anchor,
                    enum qb_font font, int colour, const char *text);
/* An estimate that holds for wide fonts, since the viewer chooses the font. */
double qb_text_pixels(const char *text, enum qb_font font);
/* 0xRRGGBB. */
double qb_colour(int colour);

/* Each fills `area`, below the panel's title, down to the height that it needs, which it returns.
 */
double qb_draw_bars(struct qb_canvas *canvas, const struct qb_panel *panel, struct qb_box area);
double qb_draw_points(struct qb_canvas *canvas, const struct qb_panel *panel, struct qb_box area);

/* ---- Labels ---- */

/* Covering it costs `weight`; a pixel of distance from the labelled point costs 1. */
struct qb_obstacle {
    struct qb_box box;
    double weight;
};

/* What labels keep clear of. */
struct qb_crowd {
    struct qb_box bounds;
    GArray *obstacles;
};

void qb_avoid_box(struct qb_crowd *crowd, struct qb_box box, double weight);
void qb_avoid_line(struct qb_crowd *crowd, double x0, double y0, double x1, double y1);
/* Writes the mark's label in the best free place near (x, y), with a stroke to there if that is
 * far. One in the margin only moves up or down. */
void qb_place_label(struct qb_canvas *canvas, struct qb_crowd *crowd, const struct qb_mark *mark,
                    double x, double y);

#endif
