/* The parts of a report. Each file has one question, with its sentence, its table and its chart;
 * page.c puts them in order. A part adds nothing if the run does not bear on it. */
#ifndef QB_BENCH_REPORT_SECTIONS_H
#define QB_BENCH_REPORT_SECTIONS_H

#include "bench/report/wording.h"
#include "bench/results/history.h"

/* `in_full` is false beside other runs. */
typedef void report_answer(struct qb_document *document, const struct run *run, bool in_full);
typedef void report_section(struct qb_document *document, const struct run *run);
typedef void report_plotter(struct qb_chart *chart, const struct run *run);
/* Adds what a table of several runs says of this one. */
typedef void report_describer(struct facts *facts, const struct run *run);

/* advice.c: what to use */
report_answer report_advice;
report_describer report_advice_facts;

/* deployment.c and deployment_charts.c: what to serve */
report_answer report_deployment, report_deployment_gains;
report_section report_candidates;
report_plotter plot_deployments, plot_speed_by_depth;

/* formats.c: the speed and quality of every format */
report_section report_formats, report_races;
report_plotter plot_speed_against_accuracy;

/* int8.c: int8 against f16, for weights and for attention's cache */
report_answer report_int8, report_attention;
report_section report_int8_table, report_attention_table;
report_plotter plot_int8_against_f16, plot_attention;
report_describer report_int8_facts;

/* ram.c: how much memory it takes to run the model */
report_answer report_running;

/* loads.c and load_charts.c: how much to load it */
report_answer report_loading;
report_section report_loads, report_fills;
report_plotter plot_heap_ratios, plot_heap_over_time;
report_describer report_load_facts;

/* budgets.c: whether that is within its limits */
report_section report_budget_answer, report_budgets;

/* profile.c: where the heap came from */
report_section report_call_sites;
void report_profile(struct qb_document *document, const struct result *profile);

/* history.c and history_chart.c: whether memory jumped */
void report_history_answers(struct qb_document *document, const struct history *history);
void report_history_tables(struct qb_document *document, const struct history *history);
void plot_heap_over_commits(struct qb_chart *chart, const struct history *history);

/* peers.c: our kernels against others' */
report_section report_pairs, report_peers, report_scorecard;

/* products.c: every weight type's products, and the machine's limits */
report_plotter plot_throughput_by_type, plot_roofline;

/* correctness.c: whether it was right; trust.c: whether the times can be trusted */
report_answer report_correctness, report_trust;
report_describer report_gate_facts;

/* machine.c: where it was measured; cases.c: a row for every case */
report_describer report_origin_facts, report_machine_facts;
report_section report_cases;

/* ---- answers.c: the parts, put together for several runs ---- */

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
