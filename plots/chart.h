/* A chart: panels of points, lines or bars, each named where it stands. It is built once, and can
 * be drawn at any width. It owns none of its texts, which are UTF-8 or NULL. */
#ifndef QB_PLOTS_CHART_H
#define QB_PLOTS_CHART_H

#include <stdbool.h>

#include "bench/base/each.h"
#include "kernels/error.h"

/* Colours from 0 up tell series apart, and repeat after seven. */
enum { QB_INK = -1, QB_FAINT = -2, QB_ALARM = -3 };

enum qb_mark_kind {
    QB_POINT,
    QB_CORNER, /* of a line */
    QB_GUIDE,  /* a corner of a dashed line, such as a limit */
    QB_BAR,    /* each takes a row, and `y` is its length; NaN leaves only its label */
    QB_TICK,   /* a name on the x axis, which then shows no numbers */
    QB_RATIO,  /* `y` with its interval, written above the panel at `x` */
};

struct qb_mark {
    enum qb_mark_kind kind;
    double x, y, low, high; /* a whisker is drawn if low < high */
    int colour;
    bool starts;    /* a new line, or a new group of bars */
    bool hollow;    /* a figure with a flaw, which its label or a note names */
    bool ringed;    /* the point that matters */
    bool in_margin; /* its label stands to the right of the panel, as at the end of a line */
    const char *label;
    const char *group, *name; /* of a bar */
};

struct qb_panel {
    const char *title;
    const char *x_label, *y_label; /* bars have an axis only if they have an `x_label` */
    bool log_x, log_y;
    bool alone; /* in its row */
    GPtrArray *marks;
};

struct qb_chart {
    const char *title;
    GPtrArray *notes, *panels;
};

/* The text, cut with an ellipsis to `limit` columns. */
const char *qb_shorten(const char *text, size_t limit);
enum { QB_NAME_LIMIT = 24, QB_LABEL_LIMIT = 48, QB_NOTE_LIMIT = 240 };

struct qb_chart qb_chart_new(void);
void qb_chart_free(struct qb_chart *chart);
/* Unless it has that note already. */
void qb_chart_note(struct qb_chart *chart, const char *note);
/* A panel that gets no marks is not drawn. */
struct qb_panel *qb_add_panel(struct qb_chart *chart, const char *title, const char *x_label,
                              const char *y_label);
/* Drops a mark that cannot be drawn, such as one at NaN. */
void qb_add_mark(struct qb_panel *panel, struct qb_mark mark);
/* A dashed line across the panel: at `y`, or if that is NaN at `x`. It comes after any bars. */
void qb_add_limit(struct qb_panel *panel, double x, double y, const char *label);
bool qb_chart_is_empty(const struct qb_chart *chart);

/* Pixels. A wide chart has two panels in a row, and a narrow one fits a phone. */
enum qb_chart_width { QB_NARROW = 400, QB_WIDE = 920 };

/* Whether gnuplot is on the PATH. */
bool qb_can_draw(void);
/* The SVG, to be freed, or NULL. */
char *qb_chart_draw(const struct qb_chart *chart, enum qb_chart_width width,
                    struct qb_error *error);

#endif
