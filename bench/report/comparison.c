/* What `compare` found. */
#include <math.h>

#include "bench/report/report.h"
#include "bench/report/wording.h"

enum { MILD_FINDINGS_SHOWN = 20 };

static void add_findings(struct qb_document *document, const struct comparison *comparison,
                         enum severity severity, const char *caption)
{
    struct qb_block *table = qb_add_block(document, QB_TABLE, "%s", caption);
    const size_t count = comparison_count(comparison, severity);
    size_t left = severity == REGRESSION ? count : MILD_FINDINGS_SHOWN;
    qb_add_columns(table, "case|change");
    FOR_EACH_IN(const struct finding *, finding, comparison->findings) {
        if (finding->severity != severity || !left)
            continue;
        qb_add_cells(table, "%s|%s", finding->name, finding->change);
        left--;
    }
    if (count >= qb_row_count(table))
        qb_add_cells(table, "and %zu more|", count - MILD_FINDINGS_SHOWN);
}

void report_comparison(FILE *stream, const struct comparison *comparison, const char *title,
                       bool as_markdown)
{
    struct qb_document document = {0};
    qb_add_block(&document, QB_HEADING, "%s", title);
    add_findings(&document, comparison, WORTH_A_LOOK, "Worth a look");
    add_findings(&document, comparison, UNDECIDED, "Too noisy to judge");
    add_findings(&document, comparison, NOT_COMPARED, "Not compared");
    add_findings(&document, comparison, REGRESSION, "Regressions");
    FOR_EACH_IN(const char *, warning, comparison->warnings)
        qb_add_block(&document, QB_WARNING, "Warning: %s.", warning);
    const double timed = (double)comparison->timed;
    if (comparison->timed)
        qb_add_block(&document, QB_PARAGRAPH,
                     "NEW takes %.3fx the time of OLD (geometric mean of %.0f case%s).%s",
                     exp(comparison->log_ratio_sum / timed), timed, text_plural(timed),
                     isnan(comparison->max_slowdown)
                         ? " Stored times drift, so they fail only with --max-slowdown."
                         : "");
    const size_t regressions = comparison_count(comparison, REGRESSION);
    if (regressions)
        qb_add_block(&document, QB_PARAGRAPH, "FAILED: %zu regression%s.", regressions,
                     text_plural((double)regressions));
    else if (comparison_count(comparison, NOT_COMPARED))
        qb_add_block(&document, QB_PARAGRAPH, "NOT CHECKED: some of it could not be compared.");
    else if (comparison_count(comparison, UNDECIDED))
        qb_add_block(&document, QB_PARAGRAPH,
                     "No regression was shown, but some times could not be judged.");
    else
        qb_add_block(&document, QB_PARAGRAPH, "No regression.");
    (as_markdown ? qb_write_markdown : qb_write_plain)(stream, &document);
    qb_document_free(&document);
}
