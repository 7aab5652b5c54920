/* What a benchmark program ends with. */
#include "bench/report/report.h"
#include "bench/report/sections.h"
#include "bench/results/groups.h"

static void add_tables(struct qb_document *document, const struct run *run, bool as_scorecard)
{
    if (run->judgement->choices->len) {
        report_formats(document, run);
        qb_add_block(document, QB_HEADING, "%s", "");
        report_races(document, run);
        return;
    }
    report_loads(document, run);
    report_budgets(document, run);
    report_call_sites(document, run);
    report_fills(document, run);
    report_attention_table(document, run);
    (as_scorecard ? report_scorecard : report_pairs)(document, run);
}

void report_console(FILE *stream, const struct run *run, bool as_scorecard)
{
    struct qb_document document = {0};
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    g_ptr_array_add(runs, (void *)run);
    qb_add_block(&document, QB_PARAGRAPH, "%s", "");
    if (run->results->len && first_of(run->results)->kind == RESULT_PROFILE) {
        report_profile(&document, first_of(run->results));
        report_budgets(&document, run);
    } else {
        add_tables(&document, run, as_scorecard);
        report_answers(&document, runs);
    }
    qb_print_document(stream, &document);
}
