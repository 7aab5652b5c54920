#include "bench/model/tune/finals.h"

#include "bench/results/deployment.h"
#include "bench/results/write.h"

enum { DEPTH_ROUNDS = 3, DEPTH_WINDOW = 64, DEPTH_STEPS = 4 };

/* A row's subject. */
struct part {
    struct venue *venue;
    struct proposal *proposal;
    struct row *row;
    struct probe probe; /* of a row at one depth */
};

static bool hand_in(const struct part *part, const struct lap *lap, struct turn *turn)
{
    struct pace pace = lap->pace;
    pace.handling = fmax(part->venue->handling_seconds, 0);
    turn->round = workload_round(&part->venue->workload, pace);
    turn->timing = lap->timing;
    const double seconds = turn->round.seconds,
                 cores = lap->timing.clock.cpu / lap->timing.clock.wall;
    turn->timing.clock = (struct candidate_clock){seconds, seconds * cores};
    turn->verdict.error_over_bound = part->proposal->verdict.error_over_bound;
    return true;
}

static bool recall(void *subject, struct turn *turn)
{
    const struct part *part = subject;
    const struct proposal *proposal = part->proposal;
    if (gate_has_failed(&proposal->verdict))
        return gate_include(&turn->verdict, &proposal->verdict);
    return hand_in(part, &g_array_index(proposal->laps, struct lap, turn->state->repetition), turn);
}

static bool run_again(void *subject, struct turn *turn)
{
    const struct part *part = subject;
    struct lap lap;
    return proposal_lap(part->proposal, part->venue, &lap)
               ? hand_in(part, &lap, turn)
               : gate_include(&turn->verdict, &part->proposal->verdict);
}

static bool run_at_depth(void *subject, struct turn *turn)
{
    struct part *part = subject;
    double seconds;
    if (!probe_time(&part->probe, &part->proposal->launch, &seconds, &turn->timing, &turn->verdict))
        return false;
    turn->round.tokens_per_second = (double)part->probe.sequences / seconds;
    return true;
}

/* The last row to finish has the answer written. */
static void finish(void *subject, struct gate_verdict *last)
{
    const struct part *part = subject;
    const struct rows *rows = part->row->rows;
    (void)last;
    if (row_is_timed(part->row))
        part->row->result->error_over_bound = part->row->verdict.error_over_bound;
    FOR_EACH_IN(const struct result *, result, rows->results)
        if (result->is_running)
            return;
    const struct result *answer = deployment_of(rows->results).answer;
    FOR_EACH_IN(const struct row *, row, rows->all) {
        if (row->result->kind != RESULT_TUNE)
            continue;
        row->result->qualifies = truth_of(deployment_defect(row->result) == DEFECT_NONE);
        row->result->recommended = truth_of(row->result == answer);
        result_write(row->result, row->self);
    }
}

static const struct row_kind recalled = {recall, .finish = finish},
                             live = {run_again, .finish = finish},
                             at_depth = {run_at_depth, .finish = finish};

static struct result *add_row(struct rows *rows, GPtrArray *parts, struct part part,
                              const char *name, struct row row)
{
    const struct choices *choices = &part.proposal->choices;
    struct part *added = g_memdup2(&part, sizeof part);
    g_ptr_array_add(parts, added);
    row.subject = added;
    row.backend = part.proposal->worker.plugin;
    row.threads = qb_max(choices->threads, choices->batch_threads);
    const char *group = row.kind == &live ? "finals" : row.kind == &at_depth ? "depths" : "search";
    added->row = rows_add(rows, name, group, row);
    return added->row ? added->row->result : NULL;
}

static void add_proposal(struct rows *rows, GPtrArray *parts, struct part part, bool is_live)
{
    const struct proposal *proposal = part.proposal;
    const unsigned laps = MAX(proposal->laps->len, 1);
    struct result *result =
        add_row(rows, parts, part, proposal->facts->name,
                (struct row){is_live ? &live : &recalled, .rounds = is_live ? 0 : laps});
    if (!result)
        return;
    *result = *proposal->facts;
    result->is_running = true;
    result->handling_seconds = part.venue->handling_seconds;
}

static void add_depth(struct rows *rows, GPtrArray *parts, struct part part)
{
    const struct result *facts = part.proposal->facts;
    const char *name =
        interned("depth/%s/%s/position:%zu", facts->baseline.yes ? "baseline" : "best",
                 part.probe.generates ? "generation" : "prompt", part.probe.position);
    struct result *result =
        add_row(rows, parts, part, name, (struct row){&at_depth, .rounds = DEPTH_ROUNDS});
    if (!result)
        return;
    result->candidate = facts->name;
    result->phase = part.probe.generates ? PHASE_GENERATION : PHASE_PROMPT;
    result->context_tokens = (double)part.probe.position;
    result->compute_threads = (double)part.probe.threads;
}

/* At the start, the middle and the end of a request. */
static void add_depths(struct rows *rows, GPtrArray *parts, struct part part)
{
    const struct workload *workload = &part.venue->workload;
    const struct choices *choices = &part.proposal->choices;
    const size_t length = workload->prompt + workload->answer;
    for (size_t half = 0; workload->answer && length >= 2 * DEPTH_WINDOW && half <= 2; half++) {
        const size_t position = (length - DEPTH_WINDOW) * half / 2;
        part.probe = (struct probe){position, DEPTH_WINDOW, 1, .threads = choices->batch_threads};
        add_depth(rows, parts, part);
        part.probe = (struct probe){position, DEPTH_STEPS, workload->slots, choices->threads,
                                    .generates = true};
        add_depth(rows, parts, part);
    }
}

int finals_run(struct standings *standings, struct rows *rows, struct proposal **advised)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) runners = g_ptr_array_new();
    struct venue *venue = standings->venue;
    FOR_EACH_IN(struct proposal *, proposal, standings->proposals) {
        const bool is_finalist = proposal == standings->baseline || proposal == standings->leader;
        proposal->facts->finalist = truth_of(is_finalist);
        if (is_finalist && !gate_has_failed(&proposal->verdict) &&
            standings_have_time_for_finals(standings))
            g_ptr_array_add(runners, proposal);
        else
            add_proposal(rows, parts, (struct part){venue, .proposal = proposal}, false);
    }
    FOR_EACH_IN(struct proposal *, proposal, runners)
        add_proposal(rows, parts, (struct part){venue, .proposal = proposal}, true);
    FOR_EACH_IN(struct proposal *, proposal, runners)
        add_depths(rows, parts, (struct part){venue, .proposal = proposal});

    const int status = rows_run(rows);
    const struct result *answer = deployment_of(rows->results).answer;
    *advised = !answer ? NULL : answer->baseline.yes ? standings->baseline : standings->leader;
    return status;
}
