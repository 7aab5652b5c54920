/* The charts of matrix products: every weight type, and the machine's limits. */
#include <math.h>

#include "bench/report/sections.h"
#include "bench/results/series.h"

/* ---- Throughput ---- */

/* Those that all bars have; or else the one that most of them have. */
static GPtrArray *shapes_to_compare(const GPtrArray *cases, const GPtrArray *bars)
{
    GPtrArray *common = common_shapes(bars);
    g_autoptr(GPtrArray) shapes = values_of(cases, BY_SHAPE);
    const char *best = NULL;
    size_t most = 0;
    for (size_t i = 0; !common->len && i < shapes->len; i++) {
        size_t votes = 0;
        FOR_EACH_IN(const GPtrArray *, bar, bars) {
            g_autoptr(GPtrArray) own = cases_with(bar, BY_SHAPE, shapes->pdata[i]);
            votes += own->len > 0;
        }
        if (votes > most)
            most = votes, best = shapes->pdata[i];
    }
    if (best)
        add_text(common, best);
    return common;
}

static struct qb_mark bar_of(const struct series *series, int colour)
{
    struct qb_mark bar = mark_of_spread(QB_BAR, 0, gigaflops_of(series));
    const bool is_rejected = series->outcome == OUTCOME_REJECTED;
    bar.colour = is_rejected ? QB_ALARM : colour;
    bar.hollow = series->disturbed || series->warned;
    bar.label = is_rejected ? "REJECTED"
                            : interned("%.*f%s", bar.y < 100, bar.y,
                                       series->disturbed ? ", disturbed"
                                       : series->warned  ? ", not at its best"
                                                         : "");
    return bar;
}

static void add_type_panel(struct qb_chart *chart, const GPtrArray *cases, GPtrArray *backends)
{
    g_autoptr(GPtrArray) types = groups_of(cases, BY_TYPE);
    g_autoptr(GPtrArray) bars = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    FOR_EACH_IN(const GPtrArray *, type, types)
        g_ptr_array_extend_and_steal(bars, groups_of(type, BY_BACKEND));
    g_autoptr(GPtrArray) shapes = shapes_to_compare(cases, bars);
    const char *title = interned("%s, %s, %s", value_along(BY_WORKLOAD, first_of(cases)),
                                 value_along(BY_THREADS, first_of(cases)),
                                 shapes->len == 1 ? (const char *)shapes->pdata[0]
                                                  : interned("%u shapes", shapes->len));
    struct qb_panel *panel = qb_add_panel(chart, title, NULL, GIGAFLOPS);
    const char *group = "";
    FOR_EACH_IN(const GPtrArray *, products, bars) {
        const struct result *first = first_of(products);
        const struct series series = series_of(products, shapes);
        if (series.outcome < OUTCOME_PASSED) {
            qb_chart_note(chart, "Types that did not run on a panel's shape are left out of it; "
                                 "the table of every case has them.");
            continue;
        }
        guint colour;
        g_ptr_array_find_with_equal_func(backends, first->backend, g_str_equal, &colour);
        struct qb_mark bar = bar_of(&series, (int)colour);
        bar.starts = !g_str_equal(group, first->type);
        bar.group = qb_shorten(group = first->type, QB_NAME_LIMIT);
        bar.name = backends->len > 1 ? qb_shorten(first->backend, QB_NAME_LIMIT) : NULL;
        qb_add_mark(panel, bar);
    }
}

void plot_throughput_by_type(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Matrix products, by weight type",
                "Longer is faster. All bars of a panel multiply the same shapes, each with its "
                "fastest activation format. Whiskers span the rounds.");
    if (*run->context.model_note)
        qb_chart_note(chart, interned("Note: %s.", run->context.model_note));
    g_autoptr(GPtrArray) products = cases_of(run, RESULT_GEMM);
    g_autoptr(GPtrArray) backends = values_of(products, BY_BACKEND);
    g_autoptr(GPtrArray) workloads = model_workloads(products);
    FOR_EACH_IN(const GPtrArray *, workload, workloads) {
        g_autoptr(GPtrArray) cases = cases_on_most_threads(workload);
        add_type_panel(chart, cases, backends);
    }
}

/* ---- The roofline ---- */

/* The median of a probe over the cases, in units of 10^9. */
static double probe_at(const GPtrArray *cases, size_t offset)
{
    g_autofree double *values = g_new(double, cases->len + 1);
    for (size_t i = 0; i < cases->len; i++)
        values[i] = G_STRUCT_MEMBER(double, &((struct result *)cases->pdata[i])->median, offset);
    return 1e-9 * spread_of(values, cases->len).median;
}
#define PROBE(cases, key) probe_at(cases, offsetof(struct round, key))

/* A line joins a type's workloads if there are too many to name each point. */
static void add_type(struct qb_chart *chart, struct qb_panel *panel, const GPtrArray *cases,
                     int colour)
{
    const char *type = first_of(cases)->type;
    if (outcome_of_all(cases) == OUTCOME_REJECTED) {
        qb_chart_note(chart, interned("%s was REJECTED, and has no point.", type));
        return;
    }
    g_autoptr(GPtrArray) workloads = model_workloads(cases);
    const bool is_joined = workloads->len > 2;
    for (size_t i = 0; i < workloads->len; i++) {
        g_autoptr(GPtrArray) shapes = values_of(workloads->pdata[i], BY_SHAPE);
        const struct series series = series_of(workloads->pdata[i], shapes);
        struct qb_mark mark =
            mark_of_spread(QB_CORNER, series.flops / series.weight_bytes, gigaflops_of(&series));
        mark.colour = colour;
        mark.starts = i == 0;
        if (is_joined)
            qb_add_mark(panel, mark);
        mark.kind = QB_POINT;
        mark.hollow = series.disturbed;
        if (!is_joined || i + 1 == workloads->len)
            mark.label = qb_shorten(type, QB_NAME_LIMIT);
        qb_add_mark(panel, mark);
        if (series.disturbed)
            qb_chart_note(chart, "Hollow points were disturbed by other work.");
    }
}

static void add_roof(struct qb_panel *panel, double x0, double y0, double x1, double y1,
                     const char *label)
{
    qb_add_mark(panel, (struct qb_mark){QB_GUIDE, x0, y0, .colour = QB_FAINT, .starts = true});
    qb_add_mark(panel, (struct qb_mark){QB_GUIDE, sqrt(x0 * x1), sqrt(y0 * y1), .colour = QB_FAINT,
                                        .label = label});
    qb_add_mark(panel, (struct qb_mark){QB_GUIDE, x1, y1, .colour = QB_FAINT});
}

static void add_roofs(struct qb_panel *panel, const GPtrArray *cases, double bandwidth)
{
    static const char *const names[] = {"f32", "int8", "bf16"};
    const double peaks[] = {PROBE(cases, f32_peak_flops), PROBE(cases, int8_peak_flops),
                            PROBE(cases, bf16_peak_flops)};
    const double highest = fmax(peaks[0], fmax(peaks[1], peaks[2]));
    double left = 1, right = 4 * highest / bandwidth;
    FOR_EACH_IN(const struct qb_mark *, mark, panel->marks) {
        left = fmin(left, mark->x);
        right = fmax(right, mark->x);
    }
    for (size_t i = 0; i < QB_COUNT(peaks); i++)
        add_roof(panel, peaks[i] / bandwidth, peaks[i], right, peaks[i],
                 interned("%s peak, %.0f", names[i], peaks[i]));
    add_roof(panel, left, left * bandwidth, highest / bandwidth, highest,
             interned("memory, %.1f GB/s", bandwidth));
}

void plot_roofline(struct qb_chart *chart, const struct run *run)
{
    g_autoptr(GPtrArray) products = cases_of(run, RESULT_GEMM);
    g_autoptr(GPtrArray) own = cases_with(products, BY_BACKEND, run_own_backend(run));
    g_autoptr(GPtrArray) cases = cases_on_most_threads(own);
    const double bandwidth = PROBE(cases, read_bytes_per_second);
    if (!(bandwidth > 0 && PROBE(cases, f32_peak_flops) > 0))
        return;
    begin_chart(chart, run, "How near the machine's limits",
                "The dashed roofline is the most that this machine was measured to do. Memory "
                "bounds a single token (left), and arithmetic bounds many (right).");
    const char *title =
        interned("%s, %s", first_of(cases)->backend, value_along(BY_THREADS, first_of(cases)));
    struct qb_panel *panel =
        qb_add_panel(chart, title, "operations for each byte of weights", GIGAFLOPS);
    panel->log_x = panel->log_y = true;
    g_autoptr(GPtrArray) types = groups_of(cases, BY_TYPE);
    for (guint i = 0; i < types->len; i++)
        add_type(chart, panel, types->pdata[i], (int)i);
    add_roofs(panel, cases, bandwidth);
}
