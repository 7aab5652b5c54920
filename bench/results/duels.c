#include "bench/results/duels.h"

#include "bench/results/series.h"

static void free_duel(void *duel)
{
    g_ptr_array_unref(((struct duel *)duel)->steps);
    g_free(duel);
}

static struct duel new_duel(const struct result *work, size_t shapes)
{
    return (struct duel){work, shapes, .steps = g_ptr_array_new_with_free_func(g_free)};
}

/* Only if both sides ran. */
static void add_step(struct duel *duel, const struct duel_step *step)
{
    if (step->outcomes[SIDE_INT8] >= OUTCOME_PASSED && step->outcomes[SIDE_F16] >= OUTCOME_PASSED)
        g_ptr_array_add(duel->steps, g_memdup2(step, sizeof *step));
}

static void keep(GPtrArray *duels, const struct duel *duel)
{
    if (duel->steps->len)
        g_ptr_array_add(duels, g_memdup2(duel, sizeof *duel));
    else
        g_ptr_array_unref(duel->steps);
}

/* ---- One case against another ---- */

static struct spread rate_beside(const struct result *result, const struct result *other)
{
    if (result->kind == RESULT_MODEL)
        return token_rate_beside(result, other);
    double rates[MAX_ROUNDS];
    const size_t rounds = MIN(result->round_count, MAX_ROUNDS);
    for (size_t i = 0; i < rounds; i++)
        rates[i] = 1e-9 * result->rounds[i].flops_per_second;
    return spread_of(rates, rounds);
}

/* The sides are two configurations of the whole model, or two types of a cache. */
static void add_pair(struct duel *duel, const struct run *run, const GPtrArray *cases)
{
    static const char *const configs[SIDES] = {"int8", "f16"}, *const types[SIDES] = {"Q8_0",
                                                                                      "F16"};
    const bool is_model = duel->work->kind == RESULT_MODEL;
    const struct result *sides[SIDES] = {0};
    FOR_EACH_IN(const struct result *, result, cases)
        for (enum side side = 0; side < SIDES; side++)
            if (is_model ? result->tokens == duel->work->tokens &&
                               g_str_equal(result->config, configs[side])
                         : g_str_equal(result->type, types[side]))
                sides[side] = result;
    if (!sides[SIDE_INT8] || !sides[SIDE_F16])
        return;
    struct duel_step step = {.threads = sides[0]->compute_threads,
                             .speedup = speedup(sides[SIDE_INT8], sides[SIDE_F16])};
    duel->work = sides[0];
    for (enum side side = 0; side < SIDES; side++) {
        step.outcomes[side] = sides[side]->outcome;
        step.rates[side] = rate_beside(sides[side], sides[!side]);
        step.disturbed[side] = sides[side]->disturbed.yes;
        if (is_model && result_has_passed(sides[side]))
            duel->defects[side] = defect_of(run->results, sides[side]);
    }
    add_step(duel, &step);
}

static void add_duel(GPtrArray *duels, const struct run *run, const struct result *work,
                     const GPtrArray *cases)
{
    g_autoptr(GPtrArray) sweep = groups_of(cases, BY_THREADS);
    struct duel duel = new_duel(work, work->kind == RESULT_MODEL ? 0 : 1);
    FOR_EACH_IN(const GPtrArray *, step, sweep)
        add_pair(&duel, run, step);
    keep(duels, &duel);
}

GPtrArray *model_duels(const struct run *run)
{
    GPtrArray *duels = g_ptr_array_new_with_free_func(free_duel);
    g_autoptr(GPtrArray) passes = cases_of(run, RESULT_MODEL);
    FOR_EACH_IN(const struct choice *, choice, run->judgement->choices) {
        g_autoptr(GPtrArray) own = cases_with(passes, BY_BACKEND, choice->backend);
        FOR_EACH_IN(const struct result *, phase, run->judgement->phases)
            add_duel(duels, run, phase, own);
    }
    return duels;
}

GPtrArray *attention_duels(const struct run *run)
{
    GPtrArray *duels = g_ptr_array_new_with_free_func(free_duel);
    g_autoptr(GPtrArray) cases = cases_of(run, RESULT_ATTENTION);
    g_autoptr(GPtrArray) backends = groups_of(cases, BY_BACKEND);
    FOR_EACH_IN(const GPtrArray *, backend, backends) {
        g_autoptr(GPtrArray) shapes = groups_of(backend, BY_SHAPE);
        FOR_EACH_IN(const GPtrArray *, shape, shapes) {
            g_autoptr(GPtrArray) works = groups_of(shape, BY_SCORE);
            FOR_EACH_IN(const GPtrArray *, work, works)
                add_duel(duels, run, first_of(work), work);
        }
    }
    return duels;
}

/* ---- Products ---- */

static GPtrArray *sides_of(const GPtrArray *cases)
{
    GPtrArray *sides = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GPtrArray) q8_0 = cases_with(cases, BY_TYPE, "Q8_0");
    g_ptr_array_add(sides, cases_with(q8_0, BY_ACTIVATIONS, "int8"));
    g_ptr_array_add(sides, cases_with(cases, BY_TYPE, "F16"));
    return sides;
}

static void add_products(struct duel *duel, const GPtrArray *cases, const GPtrArray *shapes)
{
    g_autoptr(GPtrArray) sides = sides_of(cases);
    struct duel_step step = {.threads = first_of(cases)->compute_threads};
    struct series series[SIDES];
    for (enum side side = 0; side < SIDES; side++) {
        series[side] = series_of(sides->pdata[side], shapes);
        step.outcomes[side] = series[side].outcome;
        step.rates[side] = gigaflops_of(&series[side]);
        step.disturbed[side] = series[side].disturbed;
    }
    step.speedup = lb_paired_ratio(series[SIDE_F16].seconds, series[SIDE_INT8].seconds,
                                   MIN(series[0].rounds, series[1].rounds));
    add_step(duel, &step);
}

GPtrArray *product_duels(const struct run *run)
{
    GPtrArray *duels = g_ptr_array_new_with_free_func(free_duel);
    g_autoptr(GPtrArray) products = cases_of(run, RESULT_GEMM);
    g_autoptr(GPtrArray) own = cases_with(products, BY_BACKEND, run_own_backend(run));
    g_autoptr(GPtrArray) workloads = model_workloads(own);
    FOR_EACH_IN(const GPtrArray *, workload, workloads) {
        g_autoptr(GPtrArray) sides = sides_of(workload);
        g_autoptr(GPtrArray) shapes = common_shapes(sides);
        g_autoptr(GPtrArray) sweep = groups_of(workload, BY_THREADS);
        struct duel duel = new_duel(first_of(workload), shapes->len);
        FOR_EACH_IN(const GPtrArray *, cases, sweep)
            if (shapes->len)
                add_products(&duel, cases, shapes);
        keep(duels, &duel);
    }
    return duels;
}

/* ---- The step that counts ---- */

static double joint_rate(const struct duel_step *step)
{
    return step->rates[SIDE_INT8].median * step->rates[SIDE_F16].median;
}

const struct duel_step *deciding_step(const struct duel *duel)
{
    const struct duel_step *best = duel->steps->pdata[0];
    FOR_EACH_IN(const struct duel_step *, step, duel->steps) {
        if (!step->speedup.pairs)
            return step;
        best = joint_rate(step) > joint_rate(best) ? step : best;
    }
    return best;
}
