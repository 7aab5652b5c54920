#include "plots/figures.h"

#include "plots/charts.h"

const struct qb_figure qb_figures[] = {
    {"int8-vs-f16.svg", qb_bars_script, qb_int8_against_f16},
    {"throughput-by-type.svg", qb_bars_script, qb_throughput_by_type},
    {"roofline.svg", qb_roofline_script, qb_roofline},
    {"heap-ratio.svg", qb_bars_script, qb_heap_ratios},
    {"heap-over-time.svg", qb_timeline_script, qb_heap_over_time},
    {"speed-vs-accuracy.svg", qb_tradeoff_script, qb_speed_against_accuracy},
};

bool qb_draw(const struct qb_figure *figure, const struct qb_results *results, char **svg,
             struct qb_error *error)
{
    *svg = NULL;
    json_t *variables = figure->variables(results);
    if (!variables)
        return true;
    *svg = qb_gnuplot(figure->script, variables, error);
    json_decref(variables);
    return *svg || qb_fail(error, "%s: %s", figure->file, error->message);
}
