#include "bench/host/row.h"

#include "bench/base/shareable.h"
#include "bench/results/write.h"
#include "kernels/memory.h"
#include "kernels/random.h"

static void refuse(const struct row *row)
{
    const struct gate_verdict *verdict = &row->verdict;
    struct result *result = row->result;
    const char *reason = shareable(verdict->reason.message);
    if (verdict->outcome == GATE_SKIPPED) {
        lb_skip(row->self, "%s", reason);
        return;
    }
    result->diagnosis = shareable(verdict->diagnosis.message);
    result->replay_command = shareable(row->rerun ? row->rerun : "");
    result->error_over_bound = verdict->error_over_bound > 1 ? verdict->error_over_bound : NAN;
    lb_reject(row->self, "%s%s%s", reason, *result->diagnosis ? ". Diagnosis: " : "",
              result->diagnosis);
}

static void record_contention(struct row *row, struct turn *turn)
{
    const struct qb_contention *contention = &turn->timing.contention;
    turn->round.run_queue_share = contention->waiting / contention->seconds;
    turn->round.steal_share = contention->stolen / contention->seconds;
    turn->round.throttled_share = contention->throttled / contention->seconds;
    turn->round.involuntary_switches = (double)contention->involuntary_switches;
    lb_report_contention(turn->state,
                         qb_is_disturbed(contention) || row->threads > row->rows->cpus);
    /* Reading the clocks distorts short calls. */
    const struct candidate_clock *clock = &turn->timing.clock;
    const bool is_greedy = clock->wall > 1e-4 * (double)turn->calls &&
                           clock->cpu > ((double)row->threads + 0.5) * clock->wall;
    row->greedy_turns = is_greedy ? row->greedy_turns + 1 : 0;
    row->active_threads =
        qb_max(row->active_threads, qb_min(contention->active_threads, row->threads));
}

static void take_turn(struct lb_state *state)
{
    struct row *row = state->user;
    struct turn turn = {
        .state = state,
        .result = row->result,
        .calls = state->iterations,
        .round = round_unknown(),
        .seed = qb_random_stream(state->seed + state->repetition, state->iterations).state};
    const double start = qb_wall_seconds();
    if (!gate_has_failed(&row->verdict) && !*row->rows->sources.loss.message)
        gate_conclude(&turn.verdict, row->kind->measure(row->subject, &turn));
    row->turn_seconds = qb_wall_seconds() - start;
    row->is_stale = true;
    if (lb_interrupted()) /* which may have ended a child: no fault of the row */
        return;
    if (!sources_are_intact(&row->rows->sources)) {
        (void)gate_skip(&row->verdict, "%s", row->rows->sources.loss.message);
    } else if (!gate_has_failed(&row->verdict) && gate_include(&row->verdict, &turn.verdict)) {
        lb_report_batch(state, turn.timing.clock.wall, turn.timing.clock.cpu);
        lb_pass(state);
        record_contention(row, &turn);
        if (isnan(turn.round.seconds))
            turn.round.seconds = turn.timing.clock.wall / (double)turn.calls;
        round_write(&turn.round, state);
        return;
    }
    refuse(row);
}

static void record_threads(const struct row *row)
{
    row->result->active_threads = (double)row->active_threads;
    if (row->active_threads < row->threads)
        lb_add_label(row->self, "only %zu of its %zu threads ran", row->active_threads,
                     row->threads);
    if (row->greedy_turns >= lb_case_repetitions(row->self))
        lb_add_label(row->self, "warning: it ran on more cores than its threads");
}

static double empty_share(const struct row *row)
{
    double quickest = INFINITY;
    for (size_t i = 0; i < lb_case_repetitions(row->self); i++)
        quickest = fmin(quickest, lb_case_seconds(row->self, i));
    return row->empty_seconds / quickest;
}

bool row_is_bound_by_calls(const struct row *row)
{
    return row_is_timed(row) && empty_share(row) > 0.05;
}

static void record_empty_call(const struct row *row)
{
    row->result->empty_call_seconds = row->empty_seconds;
    row->result->empty_call_share = empty_share(row);
    if (row_is_bound_by_calls(row))
        lb_add_label(row->self, "warning: the empty call takes %.1f us, %.0f%% of this time",
                     row->empty_seconds * 1e6, fmin(100 * empty_share(row), 100));
    else
        lb_add_label(row->self, "empty call %.1f us", row->empty_seconds * 1e6);
}

void rows_observe(const struct rows *rows)
{
    FOR_EACH_IN(struct row *, row, rows->all) {
        if (row->is_stale)
            result_observe(row->result, row->self);
        row->is_stale = false;
    }
}

static void finish(struct lb_case *self)
{
    struct row *row = lb_case_user(self);
    struct gate_verdict last = {0};
    row->result->is_running = false;
    row->is_stale = true;
    rows_observe(row->rows);
    row->kind->finish(row->subject, &last);
    if (last.outcome == GATE_REJECTED && !lb_interrupted())
        gate_include(&row->verdict, &last);
    if (row->verdict.outcome == GATE_REJECTED)
        refuse(row);
    if (row_is_timed(row))
        record_threads(row);
    if (row_is_timed(row) && row->empty_seconds > 0)
        record_empty_call(row);
    row->result->warning = shareable(row->result->warning);
    result_observe(row->result, self);
    result_write(row->result, self);
}

bool row_is_timed(const struct row *row)
{
    return row && lb_case_outcome(row->self) == LB_PASSED && row->verdict.outcome != GATE_REJECTED;
}

void row_key_rounding(struct row *row, const struct arithmetic *declared)
{
    if (*row->result->rounding || !arithmetic_is_detailed(declared))
        return;
    const struct arithmetic_text spelled = arithmetic_spell(declared, SPELL_PLAIN);
    row->result->rounding = intern(spelled.text);
    lb_add_label(row->self, "%s", spelled.text);
}

struct rows rows_new(struct lb_suite *suite)
{
    return (struct rows){suite, .all = g_ptr_array_new(), .results = g_ptr_array_new()};
}

struct row *rows_add(struct rows *rows, const char *name, const char *group, struct row row)
{
    if (!lb_selects(rows->suite, name)) {
        free(row.rerun);
        return NULL;
    }
    struct row *added = g_memdup2(&row, sizeof row);
    added->rows = rows;
    added->result = result_new(intern(name));
    g_ptr_array_add(rows->all, added);
    g_ptr_array_add(rows->results, added->result);
    added->self = lb_add(rows->suite, &(struct lb_spec){.name = name,
                                                        .body = take_turn,
                                                        .user = added,
                                                        .group = group,
                                                        .exact_name = true,
                                                        .needs_verdict = true,
                                                        .clock = LB_MANUAL_TIME,
                                                        .repetitions = row.rounds,
                                                        .finished = finish});
    added->result->is_running = true;
    added->result->backend = intern(row.backend->identity.name);
    added->result->compute_threads = (double)row.threads;
    added->result->joined_by_default.yes = !row.backend->asked_for;
    return added;
}

/* Whole paths are only for the terminal. */
static void tell_replays(void *suite, struct lb_case *const *group, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct row *row = lb_case_user(group[i]);
        if (row->rerun && lb_case_outcome(row->self) == LB_REJECTED)
            lb_note(suite, "Replay: %s", row->rerun);
    }
}

int rows_run(struct rows *rows)
{
    lb_after_group(rows->suite, tell_replays, rows->suite);
    lb_shorten_rounds(rows->suite, row_is_out);
    const int status = lb_run(rows->suite).exit_status;
    if (lb_context(rows->suite, CONTEXT_KEY(out_of_time)) && status != LB_EXIT_BAD_INPUT)
        tell("--max-time cut the run short, so its answers rest on fewer rounds or cases");
    if (*rows->sources.loss.message || status == LB_EXIT_BAD_INPUT) {
        tell("%s",
             *rows->sources.loss.message ? rows->sources.loss.message : lb_error(rows->suite));
        return STATUS_BAD_INPUT;
    }
    FOR_EACH_IN(const struct row *, row, rows->all)
        if (row->backend->asked_for && lb_case_outcome(row->self) == LB_REJECTED)
            return status;
    return status == LB_EXIT_REJECTED ? STATUS_OK : status;
}

void rows_free(struct rows *rows)
{
    FOR_EACH_IN(struct row *, row, rows->all) {
        free(row->rerun);
        result_free(row->result);
        free(row);
    }
    g_ptr_array_unref(rows->all);
    g_ptr_array_unref(rows->results);
    sources_free(&rows->sources);
}
