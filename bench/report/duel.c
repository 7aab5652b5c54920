#include "bench/report/duel.h"

static const char *const side_names[SIDES] = {"int8", "f16"};

static bool is_disturbed(const struct duel_step *step)
{
    return step->disturbed[SIDE_INT8] || step->disturbed[SIDE_F16];
}

const char *duel_threads(const struct duel_step *step)
{
    return interned("on %g thread%s", step->threads, text_plural(step->threads));
}

const char *duel_in_words(const struct duel *duel, const char *work, bool names_threads)
{
    const struct duel_step *step = deciding_step(duel);
    const struct lb_ratio *ratio = &step->speedup;
    if (!ratio->pairs)
        return interned("not compared for %s (%s was REJECTED)", work,
                        step->outcomes[SIDE_INT8] == OUTCOME_REJECTED ? "int8" : "f16");
    return interned("%s for %s (%.2fx, %s%s%s%s)",
                    ratio->low > 1    ? "faster"
                    : ratio->high < 1 ? "slower"
                                      : "not clearly different",
                    work, ratio->value,
                    ratio->pairs > 1 ? interned("range %.2f to %.2f", ratio->low, ratio->high)
                                     : "from one round",
                    names_threads ? ", " : "", names_threads ? duel_threads(step) : "",
                    is_disturbed(step) ? ", disturbed" : "");
}

const char *duel_rate(const struct duel_step *step, enum side side)
{
    return number_or_outcome(step->outcomes[side], step->rates[side].median, 1);
}

const char *duel_speedup(const struct duel_step *step)
{
    return interned("%s%s", lb_format_ratio(step->speedup).text,
                    mark_if_disturbed(is_disturbed(step)));
}

void add_duel_cells(struct qb_block *table, const struct duel_step *step)
{
    qb_add_cells(table, "%g|%s|%s|%s", step->threads, duel_rate(step, SIDE_INT8),
                 duel_rate(step, SIDE_F16), duel_speedup(step));
}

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

void plot_duel(struct qb_chart *chart, const struct duel *duel, const char *title, const char *unit)
{
    struct qb_panel *panel = qb_add_panel(chart, title, "threads", unit);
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
