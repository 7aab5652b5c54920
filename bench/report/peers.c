/* Our own backend against the others: case by case, by workload, and as a scorecard. */
#include "bench/report/sections.h"
#include "bench/results/scores.h"
#include "bench/results/series.h"

void report_pairs(struct qb_document *document, const struct run *run)
{
    const char *own = run_own_backend(run);
    struct qb_block *table = qb_add_block(document, QB_TABLE, "Speed of %s over the others", own);
    qb_add_columns(table, "case|speed-up [95% interval]");
    FOR_EACH_IN(const struct result *, other, run->results) {
        const bool is_peer = result_has_passed(other) && !g_str_equal(other->backend, own);
        const struct result *ours = is_peer ? run_counterpart(run, other, own) : NULL;
        if (!ours)
            continue;
        qb_add_cells(table, "%s|%s%s", other->name, lb_format_ratio(speedup(ours, other)).text,
                     mark_if_disturbed(ours->disturbed.yes || other->disturbed.yes));
    }
}

/* ---- By workload ---- */

static void add_workload(struct qb_block *table, const struct run *run, const GPtrArray *own,
                         const struct result *peer)
{
    const char *workload = value_along(BY_WORKLOAD, peer);
    g_autoptr(GPtrArray) cases = cases_with(own, BY_WORKLOAD, workload);
    const struct score score = score_of(run, cases, peer->backend);
    if (!score.of_case)
        return;
    qb_add_cells(table, "%s|%s|%s%s", peer->backend, workload, lb_format_ratio(score.mean).text,
                 mark_if_disturbed(score.disturbed));
    qb_add_cells(table, "%.2fx on %s, %s", score.lowest_case.value, score.of_case->type,
                 value_along(BY_THREADS, score.of_case));
}

/* What makes a backend's times mean less than they seem to, each once. */
static void add_caveats(struct qb_document *document, const GPtrArray *cases)
{
    const char *backend = first_of(cases)->backend;
    g_autoptr(GHashTable) said = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) rounded = g_ptr_array_new();
    FOR_EACH_IN(const struct result *, result, cases) {
        if (!result_has_passed(result))
            continue;
        const char *again = interned("%s to %s", result->type, result->weight_rounding);
        if (*result->warning && g_hash_table_add(said, (void *)result->warning))
            qb_add_block(document, QB_WARNING, "Warning: %s is not at its best: %s", backend,
                         result->warning);
        if (*result->rounding && g_hash_table_add(said, (void *)result->rounding))
            qb_add_block(document, QB_WARNING,
                         "Warning: %s declares coarser arithmetic, so its output is less exact and "
                         "was held to a wider bound: %s",
                         backend, result->rounding);
        if (*result->weight_rounding && !g_str_equal(result->weight_rounding, "none") &&
            g_hash_table_add(said, (void *)again))
            add_text(rounded, again);
    }
    if (rounded->len)
        qb_add_block(document, QB_WARNING,
                     "Warning: %s rounds weights again in some cases, so its output there is less "
                     "exact: %s",
                     backend, list_in_words(rounded));
}

void report_peers(struct qb_document *document, const struct run *run)
{
    const char *ours = run_own_backend(run);
    struct qb_block *table = qb_add_block(
        document, QB_TABLE,
        "Speed-up of %s over each peer: geometric mean over the cases that both have", ours);
    qb_add_columns(table, "peer|workload|speed-up [95% interval]|least");
    g_autoptr(GPtrArray) products = cases_of(run, RESULT_GEMM);
    g_autoptr(GPtrArray) own = cases_with(products, BY_BACKEND, ours);
    g_autoptr(GPtrArray) backends = groups_of(products, BY_BACKEND);
    FOR_EACH_IN(const GPtrArray *, backend, backends) {
        g_autoptr(GPtrArray) workloads = model_workloads(backend);
        FOR_EACH_IN(const GPtrArray *, workload, workloads)
            if (!g_str_equal(first_of(backend)->backend, ours))
                add_workload(table, run, own, first_of(workload));
        add_caveats(document, backend);
    }
}

/* ---- The scorecard ---- */

/* "1.83 [1.74, 1.92]", or "1.83" from a single round. */
static const char *score_in_words(struct lb_ratio ratio)
{
    return ratio.pairs > 1 ? interned("%.2f [%.2f, %.2f]", ratio.value, ratio.low, ratio.high)
                           : interned("%.2f", ratio.value);
}

static void add_score(struct qb_block *table, const struct run *run, const GPtrArray *cases,
                      const char *peer)
{
    const struct score score = score_of(run, cases, peer);
    const struct result *lowest = score.of_case;
    if (!lowest)
        return;
    qb_add_cells(table, "%s|%s", value_along(BY_SCORE, lowest), peer ? peer : "the roofline");
    qb_add_cells(table, "%s%s|%s %s", score_in_words(score.mean),
                 mark_if_disturbed(score.disturbed), score.of_type->type,
                 score_in_words(score.lowest_type));
    const char *shape = lowest->kind == RESULT_GEMM ? interned("%gx%g", lowest->N, lowest->K)
                                                    : interned("%g/%g/%g", lowest->heads,
                                                               lowest->kv_heads, lowest->head_size);
    qb_add_cells(table, "%s %s T=%g %.2f|%s", lowest->type, shape, lowest->compute_threads,
                 score.lowest_case.value, score.left_out);
}

static void add_scorecard(struct qb_document *document, const struct run *run,
                          enum result_kind kind, const char *work)
{
    const char *ours = run_own_backend(run);
    struct qb_block *table =
        qb_add_block(document, QB_TABLE, "Speed of %s: geometric means, with 95%% intervals", ours);
    qb_add_column(table, QB_LEFT, work);
    qb_add_columns(table, "against|mean|lowest type|lowest row|not compared");
    g_autoptr(GPtrArray) all = cases_of(run, kind);
    g_autoptr(GPtrArray) backends = groups_of(all, BY_BACKEND);
    g_autoptr(GPtrArray) own = cases_with(all, BY_BACKEND, ours);
    g_autoptr(GPtrArray) lines = groups_of(own, BY_SCORE);
    FOR_EACH_IN(const GPtrArray *, cases, lines) {
        FOR_EACH_IN(const GPtrArray *, backend, backends)
            if (!g_str_equal(first_of(backend)->backend, ours))
                add_score(table, run, cases, first_of(backend)->backend);
        add_score(table, run, cases, NULL);
    }
}

void report_scorecard(struct qb_document *document, const struct run *run)
{
    add_scorecard(document, run, RESULT_GEMM, "activations and work");
    add_scorecard(document, run, RESULT_ATTENTION, "attention");
}
