#include "bench/commands/summary.h"

int run_and_summarize(struct session *session, summarizer *summarize)
{
    const int status = rows_run(&session->rows);
    if (status > STATUS_FAILED_CHECK || lb_is_listing(session->suite))
        return status;
    struct qb_results results = {0};
    struct qb_document summary = {0};
    struct qb_error error;
    if (!qb_results_add(&results, lb_results(session->suite), &error))
        die("%s", error.message);
    qb_add_block(&summary, QB_PARAGRAPH, "%s", "");
    summarize(&summary, &results);
    report_disturbance(&summary, &results);
    qb_print_document(lb_note_stream(session->suite), &summary);
    qb_results_free(&results);
    return status;
}
