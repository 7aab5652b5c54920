/* The parts of a report, put together for several runs. */
#ifndef QB_BENCH_REPORT_ANSWERS_H
#define QB_BENCH_REPORT_ANSWERS_H

#include "bench/report/sections.h"

/* A few runs each get their answers, tables and plots. Of more, only one does. */
enum { FEW_RUNS = 8 };

/* Takes over a document for each of a few runs, and adds it under the run's name; or just one, if
 * all say the same. */
void report_join(struct qb_document *document, const GPtrArray *runs, struct qb_document *parts);
/* Every question, answered for each of a few runs. */
void report_answers(struct qb_document *document, const GPtrArray *runs);
/* Tables with a column for each run, or for many runs a row: the answers in brief, and machines. */
void report_headlines(struct qb_document *document, const GPtrArray *runs);
void report_machines(struct qb_document *document, const GPtrArray *runs);

#endif
