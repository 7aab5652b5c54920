/* int8 against f16: in a sentence for each backend, in a table and in a chart. */
#include "bench/report/sections.h"
#include "bench/results/duels.h"
#include "bench/results/groups.h"

enum { WORKS_SHOWN = 4 };

static const char *const side_names[SIDES] = {"int8", "f16"};

static bool is_disturbed(const struct duel_step *step)
{
    return step->disturbed[SIDE_INT8] || step->disturbed[SIDE_F16];
}

static const char *work_of(const struct duel *duel)
{
    return duel->shapes ? value_along(BY_WORKLOAD, duel->work) : phase_in_words(duel->work);
}

/* ---- The sentence ---- */

static const char *on_threads(const struct duel_step *step)
{
    return interned("on %g thread%s", step->threads, text_plural(step->threads));
}

/* "faster for generation (1.48x, range 1.41 to 1.55)". */
static const char *describe_duel(const struct duel *duel, bool names_threads)
{
    const struct duel_step *step = deciding_step(duel);
    const struct lb_ratio *ratio = &step->speedup;
    if (!ratio->pairs)
        return interned("not compared for %s (%s was REJECTED)", work_of(duel),
                        step->outcomes[SIDE_INT8] == OUTCOME_REJECTED ? "int8" : "f16");
    return interned("%s for %s (%.2fx, %s%s%s%s)",
                    ratio->low > 1    ? "faster"
                    : ratio->high < 1 ? "slower"
                                      : "not clearly different",
                    work_of(duel), ratio->value,
                    ratio->pairs > 1 ? interned("range %.2f to %.2f", ratio->low, ratio->high)
                                     : "from one round",
                    names_threads ? ", " : "", names_threads ? on_threads(step) : "",
                    is_disturbed(step) ? ", disturbed" : "");
}

/* Of the duels of one backend. Of many, it takes the first few and the last. */
static void add_sentence(struct qb_document *document, enum qb_block_kind kind, GPtrArray *duels)
{
    if (duels->len > WORKS_SHOWN)
        g_ptr_array_remove_range(duels, WORKS_SHOWN - 1, duels->len - WORKS_SHOWN);
    const struct duel *first = duels->pdata[0];
    const char *defect = NULL;
    bool threads_differ = false;
    FOR_EACH_IN(const struct duel *, duel, duels) {
        threads_differ |= deciding_step(duel)->threads != deciding_step(first)->threads;
        defect = defect ? defect : defect_in_words(duel->defects[SIDE_INT8]);
    }
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    FOR_EACH_IN(const struct duel *, duel, duels)
        add_text(findings, describe_duel(duel, threads_differ));
    qb_add_block(document, kind, "%s%s%s%s, int8 is %s%s%s.",
                 backend_in_words(first->work->backend, first->work->in_runtime.yes),
                 first->shapes ? ", in single matrix products" : "", threads_differ ? "" : " ",
                 threads_differ ? "" : on_threads(deciding_step(first)), list_in_words(findings),
                 defect ? ", but " : "", defect ? defect : "");
}

void report_int8(struct qb_document *document, const struct run *run, bool in_full)
{
    g_autoptr(GPtrArray) passes = model_duels(run);
    g_autoptr(GPtrArray) duels = passes->len ? g_ptr_array_ref(passes) : product_duels(run);
    for (size_t next = 0; next < duels->len && (in_full || !next);) {
        const enum qb_block_kind kind = next ? QB_PARAGRAPH : QB_ANSWER;
        const char *backend = ((struct duel *)duels->pdata[next])->work->backend;
        g_autoptr(GPtrArray) own = g_ptr_array_new();
        while (next < duels->len &&
               g_str_equal(((struct duel *)duels->pdata[next])->work->backend, backend))
            g_ptr_array_add(own, duels->pdata[next++]);
        add_sentence(document, kind, own);
    }
    if (in_full)
        qb_add_block(
            document, QB_NOTE,
            "int8 is 8-bit weights (Q8_0) and f16 is 16-bit floats. A range is a 95%% interval.");
}

/* ---- Tables ---- */

static const char *rate_of(const struct duel_step *step, enum side side)
{
    return number_or_outcome(step->outcomes[side], step->rates[side].median, 1);
}

static const char *speedup_of(const struct duel_step *step)
{
    return interned("%s%s", lb_format_ratio(step->speedup).text,
                    mark_if_disturbed(is_disturbed(step)));
}

void report_int8_table(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) duels = product_duels(run);
    struct qb_block *table = qb_add_block(
        document, QB_TABLE,
        "int8 (Q8_0) against f16 weights, %s, by total time over the shapes that both have",
        run_own_backend(run));
    qb_add_columns(table,
                   "workload|>shapes|>threads|>int8 GFLOP/s|>f16 GFLOP/s|speed-up [95% interval]");
    FOR_EACH_IN(const struct duel *, duel, duels) {
        FOR_EACH_IN(const struct duel_step *, step, duel->steps) {
            qb_add_cell(table, "%s", work_of(duel));
            qb_add_cell(table, "%zu", duel->shapes);
            qb_add_cell(table, "%g", step->threads);
            qb_add_cell(table, "%s", rate_of(step, SIDE_INT8));
            qb_add_cell(table, "%s", rate_of(step, SIDE_F16));
            qb_add_cell(table, "%s", speedup_of(step));
        }
    }
}

void report_int8_facts(GArray *facts, const struct run *run)
{
    g_autoptr(GPtrArray) duels = product_duels(run);
    FOR_EACH_IN(const struct duel *, duel, duels) {
        const struct duel_step *step = deciding_step(duel);
        add_fact(facts, interned("int8 GFLOP/s (threads): %s", work_of(duel)),
                 interned("%s (%g)", rate_of(step, SIDE_INT8), step->threads));
        add_fact(facts, interned("int8 over f16: %s", work_of(duel)), speedup_of(step));
    }
}

/* ---- The chart ---- */

static void add_side(struct qb_chart *chart, struct qb_panel *panel, const struct duel *duel,
                     enum side side)
{
    const char *defect = defect_in_words(duel->defects[side]);
    const struct duel_step *last = NULL;
    FOR_EACH_IN(const struct duel_step *, step, duel->steps)
        last = step->outcomes[side] == OUTCOME_PASSED ? step : last;
    bool starts = true;
    for (size_t i = 0; i < duel->steps->len; i++) {
        const struct duel_step *step = duel->steps->pdata[i];
        struct qb_mark mark = mark_of_spread(QB_CORNER, (double)i, step->rates[side]);
        mark.colour = (int)side;
        mark.starts = starts;
        starts = step->outcomes[side] == OUTCOME_REJECTED;
        if (starts) {
            qb_add_mark(panel,
                        (struct qb_mark){.x = mark.x,
                                         .colour = QB_ALARM,
                                         .hollow = true,
                                         .label = interned("%s REJECTED", side_names[side])});
            continue;
        }
        qb_add_mark(panel, mark);
        mark.kind = QB_POINT;
        mark.hollow = step->disturbed[side] || defect;
        if (step == last)
            mark.label =
                interned("%s%s%s", side_names[side], defect ? ", " : "", defect ? defect : "");
        qb_add_mark(panel, mark);
        if (step->disturbed[side])
            qb_chart_note(chart, "Hollow points were disturbed by other work.");
    }
}

static void add_duel(struct qb_chart *chart, const struct duel *duel)
{
    struct qb_panel *panel = qb_add_panel(
        chart,
        (struct qb_panel){.title = interned("%s%s: %s", duel->work->backend,
                                            duel->shapes ? " products" : "", work_of(duel)),
                          .x_label = "threads",
                          .y_label = duel->shapes ? "GFLOP/s (billions of operations a second)"
                                                  : "tokens a second, in the whole model"});
    for (size_t i = 0; i < duel->steps->len; i++) {
        const struct duel_step *step = duel->steps->pdata[i];
        const struct lb_ratio *ratio = &step->speedup;
        qb_add_mark(panel, (struct qb_mark){QB_TICK, .x = (double)i,
                                            .label = interned("%g", step->threads)});
        qb_add_mark(panel, mark_of_spread(QB_RATIO, (double)i,
                                          (struct spread){ratio->value, ratio->low, ratio->high}));
    }
    for (enum side side = 0; side < SIDES; side++)
        add_side(chart, panel, duel, side);
}

void plot_int8_against_f16(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "int8 against f16",
                "Above each thread count: how many times as fast int8 is, with its 95% interval. "
                "Whiskers span the slowest and the fastest round.");
    g_autoptr(GPtrArray) passes = model_duels(run);
    g_autoptr(GPtrArray) products = product_duels(run);
    FOR_EACH_IN(const struct duel *, duel, passes)
        add_duel(chart, duel);
    FOR_EACH_IN(const struct duel *, duel, products)
        add_duel(chart, duel);
}
