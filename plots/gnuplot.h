/* Running gnuplot on a script. */
#ifndef QB_PLOTS_GNUPLOT_H
#define QB_PLOTS_GNUPLOT_H

#include "plots/chart.h"

/* Adds an array of strings to a script. They stay text, whatever they hold. */
void qb_gnuplot_define(GString *script, const char *name, const GPtrArray *texts);
/* Returns the script's output, to be freed, or NULL. */
char *qb_gnuplot(const GString *script, struct qb_error *error);

#endif
