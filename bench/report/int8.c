/* int8 against f16: in a sentence for each backend, in a table and in a chart. */
#include "bench/report/duel.h"
#include "bench/report/sections.h"
#include "bench/results/groups.h"

enum { WORKS_SHOWN = 4 };

static const char *work_of(const struct duel *duel)
{
    return duel->shapes ? value_along(BY_WORKLOAD, duel->work) : phase_in_words(duel->work);
}

/* ---- The sentence ---- */

/* Of the duels of one backend. Of many, it takes the first few and the last. */
static void add_sentence(struct qb_document *document, enum qb_block_kind kind, GPtrArray *duels)
{
    if (duels->len > WORKS_SHOWN)
        g_ptr_array_remove_range(duels, WORKS_SHOWN - 1, duels->len - WORKS_SHOWN);
    const struct duel *first = duels->pdata[0];
    const char *defect = NULL;
    bool threads_differ = false;
    FOR_EACH_IN(const struct duel *, duel, duels) {
        threads_differ |= deciding_step(duel)->threads != deciding_step(first)->threads;
        defect = defect ? defect : defect_in_words(duel->defects[SIDE_INT8]);
    }
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    FOR_EACH_IN(const struct duel *, duel, duels)
        add_text(findings, duel_in_words(duel, work_of(duel), threads_differ));
    qb_add_block(document, kind, "%s%s%s%s, int8 is %s%s%s.",
                 backend_in_words(first->work->backend, first->work->in_runtime.yes),
                 first->shapes ? ", in single matrix products" : "", threads_differ ? "" : " ",
                 threads_differ ? "" : duel_threads(deciding_step(first)), list_in_words(findings),
                 defect ? ", but " : "", defect ? defect : "");
}

void report_int8(struct qb_document *document, const struct run *run, bool in_full)
{
    g_autoptr(GPtrArray) passes = model_duels(run);
    g_autoptr(GPtrArray) duels = passes->len ? g_ptr_array_ref(passes) : product_duels(run);
    for (size_t next = 0; next < duels->len && (in_full || !next);) {
        const enum qb_block_kind kind = next ? QB_PARAGRAPH : QB_ANSWER;
        const char *backend = ((struct duel *)duels->pdata[next])->work->backend;
        g_autoptr(GPtrArray) own = g_ptr_array_new();
        while (next < duels->len &&
               g_str_equal(((struct duel *)duels->pdata[next])->work->backend, backend))
            g_ptr_array_add(own, duels->pdata[next++]);
        add_sentence(document, kind, own);
    }
    if (in_full)
        qb_add_block(
            document, QB_NOTE,
            "int8 is 8-bit weights (Q8_0) and f16 is 16-bit floats. A range is a 95%% interval.");
}

/* ---- Tables ---- */

void report_int8_table(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) duels = product_duels(run);
    struct qb_block *table = qb_add_block(
        document, QB_TABLE,
        "int8 (Q8_0) against f16 weights, %s, by total time over the shapes that both have",
        run_own_backend(run));
    qb_add_columns(table, "workload|>shapes|" DUEL_COLUMNS);
    FOR_EACH_IN(const struct duel *, duel, duels) {
        FOR_EACH_IN(const struct duel_step *, step, duel->steps) {
            qb_add_cells(table, "%s|%zu", work_of(duel), duel->shapes);
            add_duel_cells(table, step);
        }
    }
}

void report_int8_facts(GArray *facts, const struct run *run)
{
    g_autoptr(GPtrArray) duels = product_duels(run);
    FOR_EACH_IN(const struct duel *, duel, duels) {
        const struct duel_step *step = deciding_step(duel);
        add_fact(facts, interned("int8 GFLOP/s (threads): %s", work_of(duel)),
                 interned("%s (%g)", duel_rate(step, SIDE_INT8), step->threads));
        add_fact(facts, interned("int8 over f16: %s", work_of(duel)), duel_speedup(step));
    }
}

/* ---- The chart ---- */

static void add_duel(struct qb_chart *chart, const struct duel *duel)
{
    plot_duel(
        chart, duel,
        interned("%s%s: %s", duel->work->backend, duel->shapes ? " products" : "", work_of(duel)),
        duel->shapes ? DUEL_GIGAFLOPS : "tokens a second, in the whole model");
}

void plot_int8_against_f16(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "int8 against f16", DUEL_READING);
    g_autoptr(GPtrArray) passes = model_duels(run);
    g_autoptr(GPtrArray) products = product_duels(run);
    FOR_EACH_IN(const struct duel *, duel, passes)
        add_duel(chart, duel);
    FOR_EACH_IN(const struct duel *, duel, products)
        add_duel(chart, duel);
}
