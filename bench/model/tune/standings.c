#include "bench/model/tune/standings.h"

#include <string.h>

#include "bench/base/shareable.h"
#include "bench/libbench/progress.h"
#include "bench/model/options.h"
#include "bench/model/tune/service.h"
#include "bench/results/deployment.h"
#include "profiles/process.h"
#include "profiles/system.h"

/* A close contest has the usual rounds, and more of them while both it and the search are young. */
enum { USUAL_ROUNDS = 8, MOST_ROUNDS = 100 };
static const double contest_seconds = 20, search_seconds = 120;

/* Against itself the baseline loses nothing, but another rounding of activations already does. */
static const double kl_of_rounding = 0.01, tau_of_rounding = 0.98, cosine_of_rounding = 0.999;

/* Of a usual run's time. */
static const double baseline_share = 0.14, server_share = 0.06, challenge_share = 0.05,
                    finals_share = 0.12;

static double seconds_left(const struct standings *standings)
{
    return standings->deadline - qb_wall_seconds();
}

static void announce(struct standings *standings, double share, const char *activity)
{
    lb_progress_set((struct lb_progress){standings->progress, .activity = activity});
    standings->progress += fmin(share, (1 - finals_share - standings->progress) / 2);
}

/* The time limit takes nothing from a proposal that has been timed. */
static void forgive_interruption(struct proposal *proposal)
{
    if (lb_interrupted() && proposal->laps->len && proposal->verdict.outcome == GATE_SKIPPED)
        proposal->verdict = (struct gate_verdict){0};
}

/* ---- The limits ---- */

static void apply_limits(const struct standings *standings, const struct proposal *proposal)
{
    const struct conditions *conditions = standings->venue->conditions;
    const struct model_options *options = conditions->options;
    const struct result *baseline = standings->baseline->facts;
    const bool is_reference =
        is_reference_file(standings->baseline->choices.ware, standings->venue) &&
        !isnan(baseline->quality_cosine);
    struct result *facts = proposal->facts;
    if (standings->venue->workload.answer)
        facts->max_kl = !isnan(options->max_kl) ? options->max_kl
                        : is_reference          ? kl_of_rounding
                                                : baseline->kl_divergence;
    else if (!isnan(baseline->kendall_tau) || !isnan(options->min_ranking))
        facts->min_ranking = !isnan(options->min_ranking) ? options->min_ranking
                             : is_reference               ? tau_of_rounding
                                                          : baseline->kendall_tau;
    else
        facts->min_cosine = is_reference ? cosine_of_rounding : baseline->quality_cosine;
    if (!facts->served.yes)
        facts->peak_rss_bytes = proposal->estimated_bytes + standings->estimates_error;
    facts->fits = truth_of(facts->peak_rss_bytes * DEPLOYMENT_HEADROOM <= (double)options->fit_in);
    if (flag_given("--fit-in") || facts->fits.no)
        facts->fit_in_bytes = (double)options->fit_in;
}

static double cache_value_bytes(uint32_t type)
{
    return (double)qb_type_bytes(qb_type_by_id(type ? type : QB_F16), QB_MAX_BLOCK_ELEMENTS);
}

bool standings_may_fit(const struct standings *standings, struct choices choices)
{
    static const double least_of_estimate = 0.7; /* for a mix of types that is yet to be made */
    const struct proposal *leader = standings->leader;
    const struct result *known = leader->facts;
    const double weights =
        (double)choices.ware->entrant.weight_bytes * (choices.ware->path ? 1 : least_of_estimate);
    const double cache_growth =
        cache_value_bytes(choices.cache_type) / cache_value_bytes(leader->choices.cache_type) - 1;
    const double bytes = known->peak_rss_bytes + weights - known->weight_bytes +
                         fmax(known->kv_cache_bytes, 0) * cache_growth;
    return bytes <= fmax((double)standings->venue->conditions->options->fit_in,
                         known->peak_rss_bytes * DEPLOYMENT_HEADROOM);
}

/* ---- The real server ---- */

/* It is left out if it would take more than that share of the remaining time. */
static void serve(struct standings *standings, struct proposal *proposal, enum load load,
                  double share)
{
    static const double another_build = 1.5;
    struct venue *venue = standings->venue;
    const double expected = workload_seconds(&venue->workload, proposal_last_pace(proposal)) /
                            (load == FULL_LOAD ? 1 : 3);
    struct result *facts = proposal->facts;
    struct service_record record;
    struct qb_error error;
    announce(standings, server_share, interned("serving %s", facts->config));
    if (!venue->server) {
        facts->why_not_served = "there is no llama-server, which `make llama-programs` builds";
    } else if (expected > share * seconds_left(standings)) {
        facts->why_not_served = "--max-time left no time for the real server";
    } else if (!service_try(proposal, venue, load, standings->deadline, &record, &error)) {
        facts->why_not_served = shareable(error.message);
    } else {
        facts->served = truth_of(true);
        facts->peak_rss_bytes = record.peak_bytes;
        venue->handling_seconds = record.handling_seconds;
        standings->estimates_error = record.peak_bytes - proposal->estimated_bytes;
        if (load == FULL_LOAD && record.seconds > another_build * expected + 1)
            facts->warning = interned("llama-server took %.1f times as long as the llama.cpp that "
                                      "was timed, so it may be another build",
                                      record.seconds / expected);
    }
    if (!proposal->facts->served.yes) /* then its estimate keeps the margin */
        standings->estimates_error = fmax(standings->estimates_error, 0);
    apply_limits(standings, proposal);
}

bool standings_confirm(struct standings *standings)
{
    struct proposal *leader = standings->leader;
    const bool seemed_to_fit = leader->facts->fits.yes;
    if (!gate_has_failed(&leader->verdict))
        serve(standings, leader, FULL_LOAD, 0.8);
    forgive_interruption(leader);
    return leader->facts->fits.yes || !seemed_to_fit;
}

/* ---- Challenges ---- */

static struct proposal *enter(struct standings *standings, struct choices choices)
{
    const char *name = choices_name(&choices);
    FOR_EACH_IN(struct proposal *, known, standings->proposals)
        if (known->facts->name == name)
            return known;
    struct proposal *proposal = proposal_new(standings->venue, choices);
    g_ptr_array_add(standings->proposals, proposal);
    return proposal;
}

/* One that other work has disturbed is taken once more. Returns its seconds, or NaN. */
static double take_lap(const struct standings *standings, struct proposal *proposal)
{
    struct lap lap;
    if (!proposal_lap(proposal, standings->venue, &lap) ||
        (qb_is_disturbed(&lap.timing.contention) &&
         !proposal_lap(proposal, standings->venue, &lap)))
        return NAN;
    g_array_append_val(proposal->laps, lap);
    return workload_seconds(&standings->venue->workload, lap.pace);
}

/* Rounds go on only while it is open on which side of the hurdle the challenger's gain lies. The
 * median decides, since a shared machine changes its pace in the middle of some. */
static bool overtakes(const struct standings *standings, struct proposal *challenger)
{
    struct proposal *const sides[] = {standings->leader, challenger};
    const double hurdle = deployment_hurdle(challenger->facts, standings->leader->facts);
    const double leisure_ends =
        fmin(qb_wall_seconds() + contest_seconds, standings->started + search_seconds);
    double gains[MOST_ROUNDS], seconds[2];
    size_t rounds = 0;
    for (bool goes_on = true; goes_on;) {
        for (size_t i = 0; i < 2; i++) {
            const size_t side = (rounds + i) % 2;
            if (isnan(seconds[side] = take_lap(standings, sides[side])))
                return side == 0 && challenger->laps->len && !lb_interrupted();
        }
        gains[rounds++] = seconds[0] / seconds[1];
        const struct lb_ratio gain = lb_paired_ratio(gains, NULL, rounds);
        goes_on = rounds < (qb_wall_seconds() < leisure_ends ? MOST_ROUNDS : USUAL_ROUNDS) &&
                  isfinite(hurdle) && !(gain.low > hurdle || gain.high < hurdle) &&
                  seconds_left(standings) > standings->longest_seconds;
    }
    challenger->facts->rival = standings->leader->facts->name;
    challenger->facts->gain = lb_median(gains, rounds);
    return challenger->facts->gain > hurdle;
}

/* The baseline's worker would take long to get ready again, so it stays if there is room. */
static void dismiss(const struct standings *standings, struct proposal *proposal)
{
    const struct proposal *leader = standings->leader, *baseline = standings->baseline;
    const bool stays =
        proposal == baseline && (double)qb_available_memory() > 4 * baseline->estimated_bytes;
    if (!stays && proposal->launch.worker != leader->launch.worker)
        worker_close(proposal->launch.worker);
    if (proposal->choices.ware != leader->choices.ware &&
        proposal->choices.ware != baseline->choices.ware)
        shelf_drop(proposal->choices.ware);
}

void standings_pass_over(struct standings *standings, struct choices choices, const char *reason)
{
    struct proposal *proposal = enter(standings, choices);
    if (!proposal->laps->len && !gate_has_failed(&proposal->verdict))
        (void)gate_skip(&proposal->verdict, "not tried: %s", reason);
    dismiss(standings, proposal);
}

const struct proposal *standings_challenge(struct standings *standings, struct choices choices)
{
    struct proposal *challenger = enter(standings, choices), *leader = standings->leader;
    struct venue *venue = standings->venue;
    const double start = qb_wall_seconds();
    if (challenger == leader || gate_has_failed(&challenger->verdict))
        return challenger;
    const double for_the_server =
        venue->server ? workload_seconds(&venue->workload, proposal_last_pace(leader)) : 0;
    if (seconds_left(standings) <
        fmin(for_the_server, seconds_left(standings) / 3) + standings->longest_seconds) {
        lb_set_context(venue->conditions->suite, CONTEXT_KEY(out_of_time), "true");
        standings_pass_over(standings, choices, "--max-time left no time");
        return challenger;
    }
    if (!standings_may_fit(standings, choices) ||
        (shelf_make(&venue->shelf, choices.ware, &challenger->verdict) &&
         !standings_may_fit(standings, choices))) {
        standings_pass_over(standings, choices, "it cannot fit in the RAM");
        return challenger;
    }
    announce(standings, challenge_share, challenger->facts->name + strlen("tune/"));
    proposal_inherit(challenger, leader);
    if (proposal_prepare(challenger, venue) && proposal_rate(challenger, venue)) {
        apply_limits(standings, challenger);
        standings->leader = overtakes(standings, challenger) ? challenger : leader;
    }
    if (!challenger->laps->len && !gate_has_failed(&challenger->verdict))
        (void)gate_skip(&challenger->verdict,
                        "its rounds with the leader ended before it was timed");
    forgive_interruption(leader);
    forgive_interruption(challenger);
    dismiss(standings, standings->leader == leader ? challenger : leader);
    standings->longest_seconds = fmax(standings->longest_seconds, qb_wall_seconds() - start);
    return challenger;
}

/* ---- The start and the end ---- */

/* Its time comes first, so that even a short --max-time has an answer. */
bool standings_open(struct standings *standings, struct choices choices)
{
    standings->started = qb_wall_seconds();
    standings->proposals = g_ptr_array_new_with_free_func((GDestroyNotify)proposal_free);
    struct proposal *baseline = standings->baseline = standings->leader = enter(standings, choices);
    baseline->facts->baseline = truth_of(true);
    announce(standings, baseline_share / 2, "timing the baseline");
    const bool is_timed = !isnan(take_lap(standings, baseline));
    standings->longest_seconds = qb_wall_seconds() - standings->started;
    announce(standings, baseline_share / 2, "rating the baseline");
    const bool is_rated = is_timed && proposal_rate(baseline, standings->venue);
    if (lb_interrupted())
        lb_set_context(standings->venue->conditions->suite, CONTEXT_KEY(out_of_time), "true");
    forgive_interruption(baseline);
    if (is_timed)
        serve(standings, baseline, ONE_FULL_PROMPT, 0.1);
    return is_rated;
}

bool standings_have_time_for_finals(const struct standings *standings)
{
    return seconds_left(standings) > 2 * standings->longest_seconds;
}

void standings_close(struct standings *standings)
{
    g_ptr_array_unref(standings->proposals);
}
