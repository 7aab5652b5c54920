#include "bench/results/history.h"

#include <math.h>

#include "bench/results/groups.h"

const struct tolerance jump_tolerance = {.share = 0.10, .slack = 0.005};

static gint64 date_of(const struct run *run)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_iso8601(run->context.date, NULL);
    return date ? g_date_time_to_unix(date) : 0;
}

static int by_date(const void *a, const void *b)
{
    const gint64 left = date_of(*(struct run *const *)a), right = date_of(*(struct run *const *)b);
    return (left > right) - (left < right);
}

void sort_by_date(GPtrArray *runs)
{
    g_ptr_array_sort(runs, by_date);
}

/* ---- Trends ---- */

static gboolean has_name(const void *trend, const void *name)
{
    return g_str_equal(((const struct trend *)trend)->name, name);
}

static gboolean has_commit(const void *run, const void *commit)
{
    return g_str_equal(((const struct run *)run)->commit, commit);
}

static void free_trend(void *trend)
{
    g_ptr_array_unref(((struct trend *)trend)->rows);
    g_free(trend);
}

/* Adds it if it is new, with room for so many commits. */
static struct trend *trend_named(GPtrArray *trends, const char *name, size_t room)
{
    guint at;
    if (g_ptr_array_find_with_equal_func(trends, name, has_name, &at))
        return trends->pdata[at];
    struct trend *trend = g_malloc0(sizeof *trend + room * sizeof(void *));
    trend->name = name;
    trend->rows = g_ptr_array_new_with_free_func(free_trend);
    g_ptr_array_add(trends, trend);
    return trend;
}

/* A commit that ran several times has its last run's outcome, and of complete loads the highest. */
static void add_load(struct history *history, const struct result *load, size_t commit, size_t room)
{
    const struct trend *policy = trend_named(history->trends, value_along(BY_POLICY, load), room);
    const struct result **kept =
        &trend_named(policy->rows, load_in_full(load), room)->cases[commit];
    if (!*kept || !load_is_complete(*kept) || !load_is_complete(load) ||
        (*kept)->budget != load->budget || !((*kept)->peak_ratio > load->peak_ratio))
        *kept = load;
}

static void add_run(struct history *history, struct run *run, size_t room)
{
    guint commit = history->commits->len;
    const bool is_new =
        !g_ptr_array_find_with_equal_func(history->commits, run->commit, has_commit, &commit);
    bool has_loads = false;
    FOR_EACH_IN(const struct result *, load, run->results) {
        has_loads |= result_is_load(load);
        if (result_is_load(load) && load->outcome != OUTCOME_SKIPPED && !load->baseline.yes)
            add_load(history, load, commit, room);
    }
    if (!has_loads)
        return;
    if (is_new)
        g_ptr_array_add(history->commits, run);
    history->commits->pdata[commit] = run;
    if (!history->newest || !history->newest->is_current)
        history->newest = run;
}

static void sum_up_rows(struct trend *policy, size_t commits)
{
    FOR_EACH_IN(struct trend *, row, policy->rows) {
        if (policy->rows->len == 1)
            row->name = policy->name;
        for (size_t commit = 0; commit < commits; commit++)
            if (row->cases[commit] && is_worse_load(row->cases[commit], policy->cases[commit]))
                policy->cases[commit] = row->cases[commit];
    }
}

double trend_ratio(const struct trend *trend, size_t commit, enum gauge gauge)
{
    const struct result *load = trend->cases[commit];
    return load && load_is_complete(load) ? gauge_ratio(load, gauge) : NAN;
}

/* ---- Jumps ---- */

/* Returns whether there was an earlier figure to compare with. */
static bool find_jump(struct history *history, const struct trend *trend,
                      const struct trend *policy, size_t commit)
{
    bool has_compared = false;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        struct jump jump = {trend,
                            policy,
                            gauge,
                            .from = commit,
                            .to = commit,
                            .before = NAN,
                            .after = trend_ratio(trend, commit, gauge)};
        while (!isnan(jump.after) && isnan(jump.before) && jump.from > 0)
            jump.before = trend_ratio(trend, --jump.from, gauge);
        has_compared |= !isnan(jump.before);
        /* With a smaller model, a ratio can rise though the memory does not. */
        const bool rose =
            has_grown(jump.before, jump.after, jump_tolerance) &&
            gauge_bytes(trend->cases[commit], gauge) > gauge_bytes(trend->cases[jump.from], gauge);
        if (rose || has_grown(jump.after, jump.before, jump_tolerance))
            g_ptr_array_add(history->jumps, g_memdup2(&jump, sizeof jump));
        if (rose) /* a fall must not hide another gauge's rise */
            break;
    }
    return has_compared;
}

/* Where all of a policy's rows are new, as with other thread counts, its worst are compared. */
static void find_jumps(struct history *history, const struct trend *policy, size_t commit)
{
    bool has_compared = false;
    FOR_EACH_IN(const struct trend *, row, policy->rows)
        has_compared |= find_jump(history, row, policy, commit);
    if (!has_compared)
        find_jump(history, policy, policy, commit);
}

struct history *history_of(const GPtrArray *runs)
{
    struct history *history = g_new(struct history, 1);
    *history = (struct history){.commits = g_ptr_array_new(),
                                .trends = g_ptr_array_new_with_free_func(free_trend),
                                .jumps = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GPtrArray) in_order = g_ptr_array_new();
    g_ptr_array_extend(in_order, (GPtrArray *)runs, NULL, NULL);
    sort_by_date(in_order);
    FOR_EACH_IN(struct run *, run, in_order)
        add_run(history, run, runs->len);
    FOR_EACH_IN(struct trend *, policy, history->trends)
        sum_up_rows(policy, history->commits->len);
    for (size_t commit = 1; commit < history->commits->len; commit++)
        FOR_EACH_IN(const struct trend *, policy, history->trends)
            find_jumps(history, policy, commit);
    if (history->commits->len < 2 || !history->trends->len)
        g_clear_pointer(&history, history_free);
    return history;
}

void history_free(struct history *history)
{
    g_ptr_array_unref(history->commits);
    g_ptr_array_unref(history->trends);
    g_ptr_array_unref(history->jumps);
    g_free(history);
}

/* ---- Growth ---- */

static bool is_good(const struct run *run)
{
    FOR_EACH_IN(const struct result *, load, run->results)
        if (load->budget == BUDGET_BROKEN || load->ended_by == ENDED_BY_TIMEOUT)
            return false;
    return !run_deciding_rejections(run) && !*run->context.interrupted;
}

/* As with other budgets, not a baseline, nor a peer that joined by default, nor a loader that lacks
 * the policy while another has it. */
static bool is_held(const struct run *run, const struct result *load)
{
    bool is_covered = false;
    FOR_EACH_IN(const struct result *, other, run->results)
        is_covered |= load->outcome == OUTCOME_SKIPPED && other->outcome != OUTCOME_SKIPPED &&
                      !other->joined_by_default.yes && g_str_equal(other->policy, load->policy) &&
                      !g_str_equal(other->backend, load->backend);
    return !load->baseline.yes && !load->joined_by_default.yes && !is_covered;
}

void limit_growth(const struct run *run, const GPtrArray *earlier, double fraction)
{
    FOR_EACH_IN(struct result *, load, run->results) {
        if (!is_held(run, load))
            continue;
        load->max_heap_growth = fraction;
        FOR_EACH_IN(const struct run *, other, earlier) {
            const struct result *before = run_find(other, load->name);
            if (before && !budget_obstacle(before, BUDGET_PEAK) && is_good(other) &&
                !run_models_differ(run, other)) {
                load->growth_limit_bytes = floor(before->peak_bytes * (1 + fraction));
                load->last_good_commit = other->commit;
            }
        }
        budget_judge(load);
    }
}
