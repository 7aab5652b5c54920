/* The answers of quantbench-model: what it recommends, and how every configuration did. */
#include <math.h>

#include "bench/report/report.h"
#include "plots/standings.h"

/* NULL if no configuration qualifies. */
static const struct qb_standing *winner_of(const struct qb_standings *standings, size_t phase)
{
    for (size_t i = 0; i < standings->count; i++)
        if (standings->items[i].cases[phase] && qb_is_recommended(standings->items[i].cases[phase]))
            return &standings->items[i];
    return NULL;
}

static const char *article(const struct qb_standings *standings, size_t phase)
{
    return standings->tokens[phase] > 1 ? "a " : "";
}

static void add_standing(struct qb_block *table, const struct qb_standing *standing, size_t phases)
{
    const struct qb_case *passed = NULL;
    for (size_t i = 0; i < phases; i++)
        if (standing->cases[i] && standing->cases[i]->outcome == QB_PASSED)
            passed = standing->cases[i];
    qb_add_cell(table, "%s", standing->name);
    if (passed) {
        qb_add_cell(table, "%.0f", ceil(qb_case_number(passed, "weight_bytes") / 0x1p20));
        qb_add_cell(table, "%.5f", qb_case_number(passed, "quality_cosine"));
    } else {
        qb_add_cell(table, "n/a");
        qb_add_cell(table, "n/a");
    }
    for (size_t i = 0; i < phases; i++) {
        const struct qb_case *item = standing->cases[i];
        if (item && item->outcome == QB_PASSED)
            qb_add_cell(table, "%.1f (%g)", qb_token_rate(item).median,
                        qb_case_number(item, "compute_threads"));
        else
            qb_add_cell(table, "%s", report_number(item ? item->outcome : QB_ABSENT, NAN, 0).text);
    }
}

static bool is_any_scaled(const struct qb_results *results)
{
    for (size_t i = 0; i < results->count; i++)
        if (json_is_true(json_object_get(results->cases[i].keys, "scaled")))
            return true;
    return false;
}

void report_model(struct qb_document *document, const struct qb_results *results)
{
    const struct qb_standings standings = qb_standings_of(results);
    for (size_t i = 0; i < standings.phases; i++) {
        const struct qb_standing *winner = winner_of(&standings, i);
        qb_add_block(document, QB_ANSWER, "Fastest for %s%s: %s", article(&standings, i),
                     standings.phase_names[i],
                     winner ? qb_case_text(winner->cases[i], "recommendation") : "none qualifies");
    }
    struct qb_block *table = qb_add_block(
        document, QB_TABLE, "The whole model in tokens a second (on the best thread count)%s",
        is_any_scaled(results) ? ", scaled from a few layers" : "");
    qb_add_columns(table, "configuration|>MiB|>cosine");
    for (size_t i = 0; i < standings.phases; i++)
        qb_add_column(table, QB_RIGHT, standings.phase_names[i]);
    for (size_t i = 0; i < standings.count; i++)
        add_standing(table, &standings.items[i], standings.phases);
    for (const char *const *note = standings.notes; **note; note++)
        qb_add_block(document, QB_WARNING, "%s", *note);
}

void report_model_headlines(json_t *facts, const struct qb_results *results)
{
    const struct qb_standings standings = qb_standings_of(results);
    for (size_t i = 0; i < standings.phases; i++) {
        const struct qb_standing *winner = winner_of(&standings, i);
        report_fact(
            facts,
            json_sprintf("Fastest for %s%s", article(&standings, i), standings.phase_names[i]),
            winner ? json_sprintf("%s, %.1f tokens/s", winner->name,
                                  qb_token_rate(winner->cases[i]).median)
                   : json_string("none qualifies"));
    }
}
