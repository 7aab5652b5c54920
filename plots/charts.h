/* What the figures share: the variables that the scripts in plots/scripts/ expect. */
#ifndef QB_PLOTS_CHARTS_H
#define QB_PLOTS_CHARTS_H

#include "plots/gnuplot.h"
#include "plots/results.h"

/* Characters that fit a line of the page, and an entry of a legend or an axis. */
enum { QB_LINE_LIMIT = 140, QB_NAME_LIMIT = 30 };

/* Starts a plot's variables with its title, and notes on the method, the model and the CPU. */
json_t *qb_chart(const struct qb_results *results, const char *title, const char *method);

/* Appends to an array, which it creates if need be. Returns the place, from 1 as in gnuplot. */
int qb_chart_add(json_t *chart, const char *array, json_t *item /* taken over */);
/* The same, unless an equal item is there. */
int qb_chart_place(json_t *chart, const char *array, json_t *item /* taken over */);

/* Adds to a chart for bars.gp. Only a passed outcome is drawn as a bar. */
void qb_chart_bar(json_t *chart, int panel, int category, int series, enum qb_outcome outcome,
                  struct qb_spread value);

/* The chart if it has this array; otherwise frees it and returns NULL. */
json_t *qb_chart_if_any(json_t *chart, const char *array);

json_t *qb_int8_against_f16(const struct qb_results *results);
json_t *qb_throughput_by_type(const struct qb_results *results);
json_t *qb_roofline(const struct qb_results *results);
json_t *qb_heap_ratios(const struct qb_results *results);
json_t *qb_heap_over_time(const struct qb_results *results);
json_t *qb_speed_against_accuracy(const struct qb_results *results);
/* Of several runs; NULL unless they are of two commits or more. */
json_t *qb_heap_over_commits(const struct qb_results *runs, size_t count);

#endif
