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

static gboolean has_name(const void *trend, const void *name)
{
    return g_str_equal(((const struct trend *)trend)->name, name);
}

static gboolean has_commit(const void *run, const void *commit)
{
    return g_str_equal(((const struct run *)run)->commit, commit);
}

static void add_load(struct history *history, const struct result *load, size_t commit, size_t room)
{
    const char *name = value_along(BY_POLICY, load);
    guint at = history->trends->len;
    if (!g_ptr_array_find_with_equal_func(history->trends, name, has_name, &at))
        g_ptr_array_add(history->trends, g_malloc0(sizeof(struct trend) + room * sizeof(void *)));
    struct trend *trend = history->trends->pdata[at];
    trend->name = name;
    if (is_worse_load(load, trend->cases[commit]))
        trend->cases[commit] = load;
}

static void add_run(struct history *history, struct run *run, size_t room)
{
    g_autoptr(GPtrArray) loads = worst_loads(run);
    guint commit = history->commits->len;
    if (!loads->len)
        return;
    if (!g_ptr_array_find_with_equal_func(history->commits, run->commit, has_commit, &commit))
        g_ptr_array_add(history->commits, run);
    history->newest = history->commits->pdata[commit] = run;
    FOR_EACH_IN(const struct result *, load, loads)
        if (load->outcome != OUTCOME_SKIPPED && !load->baseline.yes)
            add_load(history, load, commit, room);
}

static void find_jump(struct history *history, const struct trend *trend, size_t commit)
{
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        struct jump jump = {trend,  gauge, commit,
                            commit, NAN,   gauge_ratio(trend->cases[commit], gauge)};
        while (!isnan(jump.after) && isnan(jump.before) && jump.from > 0)
            jump.before = gauge_ratio(trend->cases[--jump.from], gauge);
        const bool rose = has_grown(jump.before, jump.after, jump_tolerance);
        if (rose || has_grown(jump.after, jump.before, jump_tolerance))
            g_ptr_array_add(history->jumps, g_memdup2(&jump, sizeof jump));
        if (rose) /* a fall must not hide another gauge's rise */
            return;
    }
}

struct history *history_of(const GPtrArray *runs)
{
    struct history *history = g_new(struct history, 1);
    *history = (struct history){.commits = g_ptr_array_new(),
                                .trends = g_ptr_array_new_with_free_func(g_free),
                                .jumps = g_ptr_array_new_with_free_func(g_free)};
    g_autoptr(GPtrArray) in_order = g_ptr_array_new();
    g_ptr_array_extend(in_order, (GPtrArray *)runs, NULL, NULL);
    g_ptr_array_sort(in_order, by_date);
    FOR_EACH_IN(struct run *, run, in_order)
        add_run(history, run, runs->len);
    for (size_t commit = 1; commit < history->commits->len; commit++)
        FOR_EACH_IN(const struct trend *, trend, history->trends)
            find_jump(history, trend, commit);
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
