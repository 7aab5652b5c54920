/* An int8 against an f16 cache, by depth and thread count: in a sentence for each backend, in a
 * table and in a chart. */
#include "bench/report/duel.h"
#include "bench/report/sections.h"
#include "bench/results/groups.h"

enum { PANELS_SHOWN = 8 };

static const char *work_of(const struct duel *duel)
{
    return interned("%s, %s", value_along(BY_SHAPE, duel->work), value_along(BY_SCORE, duel->work));
}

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

static void add_sentence(struct qb_document *document, enum qb_block_kind kind,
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
        add_sentence(document, QB_ANSWER, own);
    FOR_EACH_IN(const struct duel *, duel, duels)
        if (in_full && duel != own && duel == weightiest(duels, duel->work->backend))
            add_sentence(document, QB_PARAGRAPH, duel);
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
    qb_add_columns(table, "backend|work|" DUEL_COLUMNS);
    FOR_EACH_IN(const struct duel *, duel, duels) {
        FOR_EACH_IN(const struct duel_step *, step, duel->steps) {
            qb_add_cells(table, "%s|%s", duel->work->backend, work_of(duel));
            add_duel_cells(table, step);
        }
    }
}

void plot_attention(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Attention: an int8 against an f16 cache", DUEL_READING);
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
            plot_duel(chart, duel, value_along(BY_SCORE, duel->work), DUEL_GIGAFLOPS);
}
