/* One duel of int8 against f16 in words, in cells and in a panel, be it of weights or of a cache.
 */
#ifndef QB_BENCH_REPORT_DUEL_H
#define QB_BENCH_REPORT_DUEL_H

#include "bench/report/wording.h"
#include "bench/results/duels.h"

#define DUEL_COLUMNS ">threads|>int8 GFLOP/s|>f16 GFLOP/s|speed-up [95% interval]"
#define DUEL_GIGAFLOPS "GFLOP/s (billions of operations a second)"
#define DUEL_READING                                                                   \
    "Above each thread count: how many times as fast int8 is, with its 95% interval. " \
    "Whiskers span the slowest and the fastest round."

/* "faster for `work` (1.48x, range 1.41 to 1.55)". */
const char *duel_in_words(const struct duel *duel, const char *work, bool names_threads);
/* "on 2 threads". */
const char *duel_threads(const struct duel_step *step);
const char *duel_rate(const struct duel_step *step, enum side side);
const char *duel_speedup(const struct duel_step *step);
/* Those of DUEL_COLUMNS. */
void add_duel_cells(struct qb_block *table, const struct duel_step *step);

void plot_duel(struct qb_chart *chart, const struct duel *duel, const char *title,
               const char *unit);

#endif
