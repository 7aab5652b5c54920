/* Results for people: the answers on the terminal, report.html, summary.md and the plots. */
#ifndef QB_BENCH_REPORT_REPORT_H
#define QB_BENCH_REPORT_REPORT_H

#include <stdio.h>

#include "bench/results/regression.h"

#define REPORT_PAGE "report.html"
#define REPORT_SUMMARY "summary.md"

/* Writes the plots and both files into a folder that exists, and prints the answers. `warnings`,
 * which may be NULL, open them. Returns the exit status, or exits if a file cannot be written. */
int report_write(const GPtrArray *runs, const GPtrArray *warnings, const char *folder);

/* What a benchmark program ends with: its tables, then its answers. A scorecard sums up our own
 * backend against the others, in place of a row for each case. */
void report_console(FILE *stream, const struct run *run, bool as_scorecard);

/* A line for each budget that is broken, and then for each that was not checked. */
GPtrArray *report_failed_budgets(const GPtrArray *results);

void report_comparison(FILE *stream, const struct comparison *comparison, const char *title,
                       bool as_markdown);

#endif
