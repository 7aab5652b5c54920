/* Running gnuplot on one of the scripts in plots/scripts/, which are built into the program. */
#ifndef QB_PLOTS_GNUPLOT_H
#define QB_PLOTS_GNUPLOT_H

#include <jansson.h>

#include "kernels/error.h"

extern const char qb_bars_script[], qb_roofline_script[], qb_timeline_script[],
    qb_tradeoff_script[], qb_history_script[];

/* Whether gnuplot is on the PATH. */
bool qb_gnuplot_found(void);

/* Each member of `variables` becomes a gnuplot variable: a number (null is NaN), a string, an array
 * of those, or a data block for an array of arrays of numbers. Arrays must not be empty. Strings
 * stay text, whatever they hold. Returns the SVG, to be freed, or NULL. */
char *qb_gnuplot(const char *script, json_t *variables, struct qb_error *error);

/* A string for `variables`, cut with an ellipsis to `limit` characters, at most 200. */
json_t *qb_label(size_t limit, const char *format, ...) QB_PRINTF(2, 3);
/* A number for `variables`, or null if it is not finite. */
json_t *qb_number(double value);

#endif
