/* Which rows another round would help, where a benchmark has no rule of its own. */
#include "bench/host/row.h"

static bool is_tight(const struct rows *rows, struct lb_ratio ratio)
{
    return ratio.high <= ratio.value * (1 + rows->precision);
}

/* The interval of a row's own time. */
static struct lb_ratio steadiness(const struct lb_case *self)
{
    const size_t rounds = lb_case_repetitions(self);
    g_autofree double *seconds = allocate(rounds, sizeof *seconds);
    for (size_t i = 0; i < rounds; i++)
        seconds[i] = lb_case_seconds(self, i);
    return lb_paired_ratio(seconds, NULL, rounds);
}

/* Each row is held against the group's first with as many threads, such as a peer against native or
 * F16 against Q8_0. That one goes on for as long as any of them does. */
bool row_needs_more(const struct lb_case *self, struct lb_case *const *group, size_t count)
{
    const struct row *row = lb_case_user(self), *first = NULL;
    rows_observe(row->rows);
    if (row->kind->needs_more)
        return row->kind->needs_more(row->subject);
    bool is_alone = true;
    for (size_t i = 0; i < count; i++) {
        const struct row *other = lb_case_user(group[i]);
        if (!row_is_timed(other) || other->threads != row->threads)
            continue;
        is_alone &= other == row;
        if (!first)
            first = other;
        else if ((row == first || row == other) &&
                 !is_tight(row->rows, lb_speedup(other->self, first->self)))
            return true;
    }
    return is_alone && !is_tight(row->rows, steadiness(self));
}

/* A loser whose turns cost little keeps its planned rounds, as people compare those rows too. */
bool row_is_out(const struct lb_case *self, struct lb_case *const *group, size_t count)
{
    static const double costly_seconds = 0.25;
    (void)group, (void)count;
    const struct row *row = lb_case_user(self);
    rows_observe(row->rows);
    return row->turn_seconds > costly_seconds && row->kind->has_lost &&
           row->kind->has_lost(row->subject);
}
