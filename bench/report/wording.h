/* Words and marks that the parts of a report share. */
#ifndef QB_BENCH_REPORT_WORDING_H
#define QB_BENCH_REPORT_WORDING_H

#include "bench/base/text.h"
#include "bench/report/document/document.h"
#include "bench/results/run.h"
#include "plots/chart.h"

/* "a, b and c". */
const char *list_in_words(const GPtrArray *texts);

/* The number, or why there is none. */
const char *number_or_outcome(enum outcome outcome, double value, int decimals);
/* "95.0", "569". */
const char *rate_in_words(const struct result *result);
/* What goes after a figure that rests on a disturbed case, or "". */
const char *mark_if_disturbed(bool disturbed);
/* In two or three words; NULL for none, and for want of a time or a verdict. */
const char *defect_in_words(enum defect defect);
/* "prompt of 512", and as a sentence has it: "a prompt of 512". */
const char *phase_heading(const struct result *result);
const char *phase_in_words(const struct result *result);
/* "In llama.cpp", "With quantbench's own kernels". */
const char *backend_in_words(const char *backend, bool in_runtime);
/* The first seven digits of a hash, with any "-dirty"; other names as they are, if short. */
const char *short_commit(const char *commit);
const char *commit_in_words(const struct run *run);
/* Why a load has no figure that stands for all of it, in a word or two; or NULL. */
const char *lack_in_words(const struct result *load);

/* A table of several runs, as it is filled. */
struct facts {
    GPtrArray *headings; /* those that any run has a value for */
    GHashTable *values;  /* by run and heading */
    size_t run;          /* the one that is being described */
};
/* Unless the value is "". */
void add_fact(struct facts *facts, const char *heading, const char *value);
const char *fact_of(const struct facts *facts, size_t run, const char *heading);

/* Sets the title, and notes on the model, the CPU and how to read the chart. */
void begin_chart(struct qb_chart *chart, const struct run *run, const char *title,
                 const char *reading);
/* The units of the charts' axes of speed, and of memory. */
#define GIGAFLOPS "GFLOP/s (billions of operations a second)"
static inline double in_mib(double bytes)
{
    return bytes / (1 << 20);
}
/* At the median, with a whisker over the spread. */
struct qb_mark mark_of_spread(enum qb_mark_kind kind, double x, struct spread y);

#endif
