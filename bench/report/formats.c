/* How every configuration of the whole model did: in tables, race by race, and in a chart. */
#include <math.h>

#include "bench/report/sections.h"
#include "bench/results/answer.h"

/* ---- A table for runtimes, and one for our own pass ---- */

/* A column is shown if any configuration has its figure. */
struct figure {
    const char *heading;
    int decimals;
    double value;
    bool is_beyond_limit, is_borderline;
};

struct figures {
    struct figure each[8];
};

/* Of any of its cases that has a time. Single products on random input say nothing of a model. */
static struct figures figures_of(const struct entry *entry, size_t phases)
{
    g_autofree struct result *none = result_new("");
    const struct result *r = none;
    for (size_t i = phases; i-- > 0;)
        if (result_has_passed(entry->cases[i]) && !entry->cases[i]->matrix_time_only.yes)
            r = entry->cases[i];
    const bool rated = !r->unrated;
    return (struct figures){{
        {"cosine", 5, r->quality_cosine, rated && r->quality_cosine < r->min_cosine,
         is_borderline(r)},
        {"magnitude", 4, .value = r->quality_magnitude},
        {"top-1", 3, .value = r->top1_agreement},
        {"KL", 5, r->kl_divergence, .is_beyond_limit = rated && r->kl_divergence > r->max_kl},
        {"perplexity", 2, .value = r->perplexity},
        {"tau", 3, r->kendall_tau, .is_beyond_limit = rated && r->kendall_tau < r->min_ranking},
        {"top-5", 2, .value = r->top5_agreement},
        {"layer", 0, .value = r->worst_layer},
    }};
}

static void add_figure(struct qb_block *table, const struct figure *figure)
{
    if (isnan(figure->value))
        qb_add_cells(table, "-");
    else if (figure->value > 1e6)
        qb_add_cells(table, "%.3g", figure->value);
    else
        qb_add_cells(table, "%.*f%s%s", figure->decimals,
                     fabs(figure->value) < 1e-9 ? 0 : figure->value,
                     figure->is_beyond_limit ? "!" : "", figure->is_borderline ? "?" : "");
}

static void add_sizes(struct qb_block *table, const struct entry *entry, size_t phases,
                      bool in_runtime)
{
    double weights = NAN, ram = NAN;
    for (size_t i = 0; i < phases; i++) {
        if (result_has_passed(entry->cases[i])) {
            weights = fmax(weights, entry->cases[i]->weight_bytes);
            ram = fmax(ram, result_ram(entry->cases[i]));
        }
    }
    qb_add_cells(table, isnan(weights) ? "-" : "%.0f", ceil(weights / 0x1p20));
    if (in_runtime)
        qb_add_cells(table, isnan(ram) ? "-" : "%.0f", ceil(ram / 0x1p20));
}

static void add_entry(struct qb_block *table, const struct run *run, const struct choice *choice,
                      const struct entry *entry, const struct figures *columns)
{
    const size_t phases = run->judgement->phases->len;
    const struct figures figures = figures_of(entry, phases);
    const char *defect = NULL;
    qb_add_cells(table, "%s", entry->name);
    add_sizes(table, entry, phases, choice->in_runtime);
    for (size_t i = 0; i < QB_COUNT(figures.each); i++)
        if (columns->each[i].heading)
            add_figure(table, &figures.each[i]);
    for (size_t i = 0; i < phases; i++) {
        const struct result *result = entry->cases[i];
        if (result_has_passed(result))
            qb_add_cells(table, "%.1f (%g)%s", token_rate(result).median, result->compute_threads,
                         mark_if_disturbed(result->disturbed.yes));
        else
            qb_add_cells(table, "%s",
                         number_or_outcome(result ? result->outcome : OUTCOME_ABSENT, NAN, 0));
        defect = defect || !result ? defect : defect_in_words(defect_of(run->results, result));
    }
    qb_add_cells(table, "%s", defect ? defect : entry == choice->best ? "recommended" : "");
    if (defect)
        qb_mark_row(table);
}

static struct figures columns_of(const struct judgement *judgement, bool in_runtime)
{
    struct figures columns = {0};
    FOR_EACH_IN(const struct choice *, choice, judgement->choices) {
        FOR_EACH_IN(const struct entry *, entry, choice->entries) {
            const struct figures figures = figures_of(entry, judgement->phases->len);
            for (size_t i = 0; i < QB_COUNT(figures.each); i++)
                if (choice->in_runtime == in_runtime && !isnan(figures.each[i].value))
                    columns.each[i] = figures.each[i];
        }
    }
    return columns;
}

static void add_table(struct qb_document *document, const struct run *run, bool in_runtime)
{
    const struct figures columns = columns_of(run->judgement, in_runtime);
    struct qb_block *table =
        qb_add_block(document, QB_TABLE,
                     "Quality against %s in %s, and tokens a second (on the best thread count)",
                     run->context.reference, in_runtime ? "the same runtime" : "f32");
    qb_add_columns(table, in_runtime ? "configuration|>MiB|>RAM" : "configuration|>MiB");
    for (size_t i = 0; i < QB_COUNT(columns.each); i++)
        if (columns.each[i].heading)
            qb_add_column(table, i ? QB_RIGHT : QB_LEFT, columns.each[i].heading);
    FOR_EACH_IN(const struct result *, phase, run->judgement->phases)
        qb_add_column(table, QB_RIGHT, phase_heading(phase));
    qb_add_column(table, QB_LEFT, "verdict");
    FOR_EACH_IN(const struct choice *, choice, run->judgement->choices)
        FOR_EACH_IN(const struct entry *, entry, choice->entries)
            if (choice->in_runtime == in_runtime)
                add_entry(table, run, choice, entry, &columns);
}

void report_formats(struct qb_document *document, const struct run *run)
{
    if (!run->judgement->choices->len)
        return;
    add_table(document, run, true);
    add_table(document, run, false);
    double fewest = INFINITY, layers = 0;
    FOR_EACH_IN(const struct result *, result, run->results) {
        fewest = fmin(fewest, result->timed_layers);
        layers = fmax(layers, result->layers);
    }
    qb_add_block(document, QB_NOTE, "!: beyond the limit on quality. ?: borderline.");
    if (fewest < layers)
        qb_add_block(document, QB_NOTE,
                     "Native speeds are scaled to all %g layers from as few as %g.", layers,
                     fewest);
    FOR_EACH_IN(const struct choice *, choice, run->judgement->choices)
        FOR_EACH_IN(const struct entry *, entry, choice->entries)
            if (result_has_passed(entry_case(entry)) && *entry_case(entry)->fallback)
                qb_add_block(document, QB_NOTE, "%s falls back to %s.", entry->name,
                             entry_case(entry)->fallback);
}

/* ---- Each backend's winner in each phase ---- */

void report_races(struct qb_document *document, const struct run *run)
{
    static const char *const headings[] = {[CLARITY_FASTEST] = "Fastest that qualifies",
                                           [CLARITY_TIE] = "A tie",
                                           [CLARITY_UNDECIDED] = "Undecided, but ahead"};
    const struct judgement *judgement = run->judgement;
    FOR_EACH_IN(const struct choice *, choice, judgement->choices) {
        for (size_t i = 0; i < judgement->phases->len; i++) {
            const struct race *race = &choice->races[i];
            const char *phase = phase_in_words(phase_of(judgement, i));
            if (race->is_rated)
                qb_add_block(document, QB_PARAGRAPH, "%s for %s: %s", headings[race->clarity],
                             phase, answer_describe(judgement, choice, i));
            else if (race->winner)
                qb_add_block(document, QB_PARAGRAPH, "By speed alone, for %s: %s", phase,
                             answer_describe(judgement, choice, i));
            else if (choice->best)
                qb_add_block(document, QB_PARAGRAPH, "No answer in %s for %s: none %s.",
                             choice->backend, phase,
                             *run->context.interrupted ? "had run yet" : "qualifies");
        }
    }
}

/* ---- The chart ---- */

/* The axis is the logarithm of 1 - cosine. Points that lose less than this stand at it. */
static const double EXACT = 1e-6;

static void add_point(struct qb_chart *chart, struct qb_panel *panel, const struct run *run,
                      const struct result *result, bool is_winner)
{
    if (result->outcome == OUTCOME_REJECTED)
        qb_chart_note(chart, interned("%s was REJECTED in %s, and has no point.", result->config,
                                      result->backend));
    if (!result_has_passed(result) || isnan(result->quality_cosine) || result->matrix_time_only.yes)
        return;
    const char *defect = defect_in_words(defect_of(run->results, result));
    const char *remark = defect ? defect : result->disturbed.yes ? "disturbed" : NULL;
    struct qb_mark mark =
        mark_of_spread(QB_POINT, fmax(1 - result->quality_cosine, EXACT), token_rate(result));
    mark.colour = defect ? QB_ALARM : 0;
    mark.hollow = remark;
    mark.ringed = is_winner;
    mark.label =
        qb_shorten(interned("%s%s%s", result->config, remark ? ", " : "", remark ? remark : ""),
                   QB_LABEL_LIMIT);
    qb_add_mark(panel, mark);
}

static void add_axis(struct qb_panel *panel, double min_cosine)
{
    static const char *const names[] = {"1", "0.99999", "0.9999", "0.999", "0.99", "0.9", "0"};
    double least = 1 - min_cosine, most = least;
    FOR_EACH_IN(const struct qb_mark *, mark, panel->marks) {
        least = fmin(least, mark->x);
        most = fmax(most, mark->x);
    }
    for (size_t i = 0; i < QB_COUNT(names); i++) {
        const double loss = EXACT * pow(10, (double)i);
        if (loss > least / 9.9 && loss < most * 9.9)
            qb_add_mark(panel, (struct qb_mark){QB_TICK, .x = loss, .label = names[i]});
    }
    if (1 - min_cosine > EXACT)
        qb_add_limit(panel, 1 - min_cosine, NAN, "limit");
}

static void add_race(struct qb_chart *chart, const struct run *run, const struct choice *choice,
                     size_t phase)
{
    const struct race *race = &choice->races[phase];
    const char *work = phase_in_words(phase_of(run->judgement, phase));
    struct qb_panel *panel =
        qb_add_panel(chart, interned("%s: %s", choice->backend, work),
                     "cosine with the reference (1 is identical)", "tokens a second");
    panel->log_x = true;
    double min_cosine = NAN;
    FOR_EACH_IN(const struct entry *, entry, choice->entries) {
        const struct result *result = entry->cases[phase];
        if (!result)
            continue;
        add_point(chart, panel, run, result, race->is_rated && result == race->winner);
        min_cosine = result->unrated ? min_cosine : fmax(min_cosine, result->min_cosine);
    }
    if (panel->marks->len)
        add_axis(panel, min_cosine);
}

void plot_speed_against_accuracy(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Speed against accuracy",
                "Higher is faster, and further left is more accurate. A ring marks a panel's "
                "winner, if it has one. Each format is on its best thread count; whiskers span the "
                "rounds.");
    FOR_EACH_IN(const char *, note, run->notes)
        qb_chart_note(chart, note);
    FOR_EACH_IN(const struct choice *, choice, run->judgement->choices)
        for (size_t phase = 0; phase < run->judgement->phases->len; phase++)
            add_race(chart, run, choice, phase);
}
