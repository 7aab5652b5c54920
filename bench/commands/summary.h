/* How a benchmark program ends: with what its rows come to. */
#ifndef QB_BENCH_COMMANDS_SUMMARY_H
#define QB_BENCH_COMMANDS_SUMMARY_H

#include "bench/host/session.h"
#include "bench/report/report.h"

/* Runs the rows, prints what `summarize` makes of their results, and returns the exit status. */
typedef void summarizer(struct qb_document *document, const struct qb_results *results);
int run_and_summarize(struct session *session, summarizer *summarize);

#endif
