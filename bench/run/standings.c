/* The summary's table of whole-model results. */
#include "plots/standings.h"

#include <math.h>

#include "bench/cli/flags.h"
#include "bench/run/run.h"

static void append_rate(struct qb_error *line, const struct qb_case *item)
{
    char cell[48] = "-";
    if (item && item->outcome == QB_PASSED)
        snprintf(cell, sizeof cell, "%.1f (%g)", qb_token_rate(item).median,
                 qb_case_number(item, "compute_threads"));
    else if (item)
        snprintf(cell, sizeof cell, "%s", item->outcome == QB_REJECTED ? "REJECTED" : "skipped");
    qb_error_set(line, "%s %15s", line->message, cell);
}

static void print_standing(const struct qb_standing *standing, size_t phases)
{
    struct qb_error line;
    qb_error_set(&line, "  %-22s %7s %8s", standing->name, "-", "-");
    for (size_t i = 0; i < phases; i++)
        if (standing->cases[i] && standing->cases[i]->outcome == QB_PASSED)
            qb_error_set(&line, "  %-22s %7.0f %8.5f", standing->name,
                         ceil(qb_case_number(standing->cases[i], "weight_bytes") / 0x1p20),
                         qb_case_number(standing->cases[i], "quality_cosine"));
    for (size_t i = 0; i < phases; i++)
        append_rate(&line, standing->cases[i]);
    cli_say("%s", line.message);
}

static void print_answer(const struct qb_standings *standings, size_t phase)
{
    const char *answer = "none qualifies";
    for (size_t i = 0; i < standings->count; i++) {
        const struct qb_case *item = standings->items[i].cases[phase];
        if (item && qb_is_recommended(item))
            answer = qb_case_text(item, "recommendation");
    }
    cli_say("  Fastest for %s%s: %s", standings->tokens[phase] > 1 ? "a " : "",
            standings->phase_names[phase], answer);
}

static bool is_any_scaled(const struct qb_results *results)
{
    for (size_t i = 0; i < results->count; i++)
        if (json_is_true(json_object_get(results->cases[i].keys, "scaled")))
            return true;
    return false;
}

void run_summarize_model(const struct qb_results *results)
{
    const struct qb_standings standings = qb_standings_of(results);
    if (!standings.count)
        return;
    putchar('\n');
    cli_say("The whole model in tokens a second (on the best thread count)%s",
            is_any_scaled(results) ? ", scaled from a few layers" : "");
    struct qb_error line;
    qb_error_set(&line, "  %-22s %7s %8s", "", "MiB", "cosine");
    for (size_t i = 0; i < standings.phases; i++)
        qb_error_set(&line, "%s %15s", line.message, standings.phase_names[i]);
    cli_say("%s", line.message);
    for (size_t i = 0; i < standings.count; i++)
        print_standing(&standings.items[i], standings.phases);
    for (const char *const *note = standings.notes; **note; note++)
        cli_say("  %s", *note);
    for (size_t i = 0; i < standings.phases; i++)
        print_answer(&standings, i);
}
