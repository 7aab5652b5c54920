/* int8 against f16, for weights and for attention's cache: in a sentence for each backend, in a
 * table and in a chart. */
#include "bench/report/sections.h"
#include "bench/results/duels.h"
#include "bench/results/groups.h"

enum { WORKS_SHOWN = 4, PANELS_SHOWN = 8 };

#define COLUMNS ">threads|>int8 GFLOP/s|>f16 GFLOP/s|speed-up [95% interval]"
static const char READING[] =
    "Above each thread count: how many times as fast int8 is, with its 95% interval. "
    "Whiskers span the slowest and the fastest round.";
static const char *const side_names[SIDES] = {"int8", "f16"};

/* ---- One duel ---- */

static bool is_disturbed(const struct duel_step *step)
{
    return step->disturbed[SIDE_INT8] || step->disturbed[SIDE_F16];
}

/* "faster for `work` (1.48x, range 1.41 to 1.55)". */
static const char *duel_in_words(const struct duel *duel, const char *work, bool names_threads)
{
    const struct duel_step *step = deciding_step(duel);
    const struct lb_ratio *ratio = &step->speedup;
    if (!ratio->pairs)
        return interned("not compared for %s (%s was REJECTED)", work,
                        step->outcomes[SIDE_INT8] == OUTCOME_REJECTED ? "int8" : "f16");
    return interned("%s for %s (%.2fx, %s%s%s)",
                    ratio->low > 1    ? "faster"
                    : ratio->high < 1 ? "slower"
                                      : "not clearly different",
                    work, ratio->value,
                    ratio->pairs > 1 ? interned("range %.2f to %.2f", ratio->low, ratio->high)
                                     : "from one round",
                    names_threads ? interned(", on %s", text_count(step->threads, "thread")) : "",
                    is_disturbed(step) ? ", disturbed" : "");
}

static const char *duel_rate(const struct duel_step *step, enum side side)
{
    return number_or_outcome(step->outcomes[side], step->rates[side].median, 1);
}

static const char *duel_speedup(const struct duel_step *step)
{
    return interned("%s%s", lb_format_ratio(step->speedup).text,
                    mark_if_disturbed(is_disturbed(step)));
}

/* A row for each step: two cells that name the duel, then those of COLUMNS. */
static void add_rows(struct qb_block *table, const struct duel *duel, const char *first,
                     const char *second)
{
    FOR_EACH_IN(const struct duel_step *, step, duel->steps)
        qb_add_cells(table, "%s|%s|%g|%s|%s|%s", first, second, step->threads,
                     duel_rate(step, SIDE_INT8), duel_rate(step, SIDE_F16), duel_speedup(step));
}

static void add_side(struct qb_chart *chart, struct qb_panel *panel, const struct duel *duel,
                     enum side side)
{
    const char *defect = defect_in_words(duel->defects[side]);
    const struct duel_step *last = NULL;
    FOR_EACH_IN(const struct duel_step *, step, duel->steps)
        last = step->outcomes[side] == OUTCOME_PASSED ? step : last;
    bool starts = true;
    for (size_t i = 0; i < duel->steps->len; i++) {
        const struct duel_step *step = duel->steps->pdata[i];
        struct qb_mark mark = mark_of_spread(QB_CORNER, (double)i, step->rates[side]);
        mark.colour = (int)side;
        mark.starts = starts;
        starts = step->outcomes[side] == OUTCOME_REJECTED;
        if (starts) {
            qb_add_mark(panel,
                        (struct qb_mark){.x = mark.x,
                                         .colour = QB_ALARM,
                                         .hollow = true,
                                         .label = interned("%s REJECTED", side_names[side])});
            continue;
        }
        qb_add_mark(panel, mark);
        mark.kind = QB_POINT;
        mark.hollow = step->disturbed[side] || defect;
        if (step == last)
            mark.label =
                interned("%s%s%s", side_names[side], defect ? ", " : "", defect ? defect : "");
        qb_add_mark(panel, mark);
        if (step->disturbed[side])
            qb_chart_note(chart, "Hollow points were disturbed by other work.");
    }
}

static void plot_duel(struct qb_chart *chart, const struct duel *duel, const char *title,
                      const char *unit)
{
    struct qb_panel *panel = qb_add_panel(chart, title, "threads", unit);
    for (size_t i = 0; i < duel->steps->len; i++) {
        const struct duel_step *step = duel->steps->pdata[i];
        const struct lb_ratio *ratio = &step->speedup;
        qb_add_mark(panel, (struct qb_mark){QB_TICK, .x = (double)i,
                                            .label = interned("%g", step->threads)});
        qb_add_mark(panel, mark_of_spread(QB_RATIO, (double)i,
                                          (struct spread){ratio->value, ratio->low, ratio->high}));
    }
    for (enum side side = 0; side < SIDES; side++)
        add_side(chart, panel, duel, side);
}

/* ---- Weights ---- */

static const char *work_of(const struct duel *duel)
{
    return duel->shapes ? value_along(BY_WORKLOAD, duel->work) : phase_in_words(duel->work);
}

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
    const char *threads = text_count(deciding_step(first)->threads, "thread");
    g_autoptr(GPtrArray) findings = g_ptr_array_new();
    FOR_EACH_IN(const struct duel *, duel, duels)
        add_text(findings, duel_in_words(duel, work_of(duel), threads_differ));
    qb_add_block(document, kind, "%s%s%s, int8 is %s%s%s.",
                 backend_in_words(first->work->backend, first->work->in_runtime.yes),
                 first->shapes ? ", in single matrix products" : "",
                 threads_differ ? "" : interned(" on %s", threads), list_in_words(findings),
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

void report_int8_table(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) duels = product_duels(run);
    struct qb_block *table = qb_add_block(
        document, QB_TABLE,
        "int8 (Q8_0) against f16 weights, %s, by total time over the shapes that both have",
        run_own_backend(run));
    qb_add_columns(table, "workload|>shapes|" COLUMNS);
    FOR_EACH_IN(const struct duel *, duel, duels)
        add_rows(table, duel, work_of(duel), interned("%zu", duel->shapes));
}

void report_int8_facts(struct facts *facts, const struct run *run)
{
    g_autoptr(GPtrArray) duels = product_duels(run);
    FOR_EACH_IN(const struct duel *, duel, duels) {
        const struct duel_step *step = deciding_step(duel);
        add_fact(facts, interned("int8 GFLOP/s (threads): %s", work_of(duel)),
                 interned("%s (%g)", duel_rate(step, SIDE_INT8), step->threads));
        add_fact(facts, interned("int8 over f16: %s", work_of(duel)), duel_speedup(step));
    }
}

void plot_int8_against_f16(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "int8 against f16", READING);
    g_autoptr(GPtrArray) passes = model_duels(run);
    g_autoptr(GPtrArray) products = product_duels(run);
    FOR_EACH_IN(const struct duel *, duel, passes)
        plot_duel(chart, duel, interned("%s: %s", duel->work->backend, work_of(duel)),
                  "tokens a second, in the whole model");
    FOR_EACH_IN(const struct duel *, duel, products)
        plot_duel(chart, duel, interned("%s products: %s", duel->work->backend, work_of(duel)),
                  GIGAFLOPS);
}

/* ---- Attention's cache ---- */

/* Attention matters most when it is deep, and the cache's type when tokens are few. */
static const struct duel *weightiest(const GPtrArray *duels, const char *backend)
{
    const struct duel *best = NULL;
    FOR_EACH_IN(const struct duel *, duel, duels) {
        const struct result *work = duel->work;
        if (g_str_equal(work->backend, backend) &&
            (!best || work->depth > best->work->depth ||
             (work->depth == best->work->depth && work->tokens < best->work->tokens)))
            best = duel;
    }
    return best;
}

static void add_cache_sentence(struct qb_document *document, enum qb_block_kind kind,
                               const struct duel *duel)
{
    const struct result *work = duel->work;
    const char *words = interned(
        "%s at depth %.0f", work->tokens == 1 ? "generation" : interned("%g tokens", work->tokens),
        work->depth);
    qb_add_block(document, kind, "%s, attention on an int8 cache is %s.",
                 backend_in_words(work->backend, false), duel_in_words(duel, words, true));
}

void report_attention(struct qb_document *document, const struct run *run, bool in_full)
{
    g_autoptr(GPtrArray) duels = attention_duels(run);
    const struct duel *own = weightiest(duels, run_own_backend(run));
    if (own)
        add_cache_sentence(document, QB_ANSWER, own);
    FOR_EACH_IN(const struct duel *, duel, duels)
        if (in_full && duel != own && duel == weightiest(duels, duel->work->backend))
            add_cache_sentence(document, QB_PARAGRAPH, duel);
    if (in_full)
        qb_add_block(document, QB_NOTE,
                     "The cache holds a key and a value for each earlier token; the depth is their "
                     "number. In int8 (Q8_0) it takes 53%% of the memory that it takes in f16.");
}

void report_attention_table(struct qb_document *document, const struct run *run)
{
    g_autoptr(GPtrArray) duels = attention_duels(run);
    struct qb_block *table =
        qb_add_block(document, QB_TABLE, "Attention on an int8 (Q8_0) against an f16 cache");
    qb_add_columns(table, "backend|work|" COLUMNS);
    FOR_EACH_IN(const struct duel *, duel, duels)
        add_rows(table, duel, duel->work->backend,
                 interned("%s, %s", value_along(BY_SHAPE, duel->work),
                          value_along(BY_SCORE, duel->work)));
}

void plot_attention(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Attention: an int8 against an f16 cache", READING);
    g_autoptr(GPtrArray) duels = attention_duels(run);
    const struct duel *main = weightiest(duels, run_own_backend(run));
    if (!main)
        return;
    const char *shape = value_along(BY_SHAPE, main->work);
    qb_chart_note(chart,
                  interned("%s, with %s.", backend_in_words(main->work->backend, false), shape));
    FOR_EACH_IN(const struct duel *, duel, duels)
        if (g_str_equal(duel->work->backend, main->work->backend) &&
            g_str_equal(value_along(BY_SHAPE, duel->work), shape) &&
            chart->panels->len < PANELS_SHOWN)
            plot_duel(chart, duel, value_along(BY_SCORE, duel->work), GIGAFLOPS);
}
