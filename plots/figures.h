/* The plots of a run. */
#ifndef QB_PLOTS_FIGURES_H
#define QB_PLOTS_FIGURES_H

#include "plots/results.h"

struct qb_figure {
    const char *file; /* "roofline.svg" */
    const char *script;
    /* The script's variables, or NULL if the results hold nothing for this plot. */
    json_t *(*variables)(const struct qb_results *results);
};

enum { QB_FIGURE_COUNT = 6 };
extern const struct qb_figure qb_figures[QB_FIGURE_COUNT];

/* Sets `*svg` to the picture, which the caller frees, or to NULL if there is nothing to draw. */
bool qb_draw(const struct qb_figure *figure, const struct qb_results *results, char **svg,
             struct qb_error *error);

#endif
