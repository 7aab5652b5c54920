#include "bench/model/tune/service.h"

#include "bench/libbench/progress.h"
#include "bench/model/tune/clients.h"

enum { SHORT_PROMPT = 128, SHORT_ANSWER = 8, QUEUED = 2 };
enum { BRIEF_PROMPT = 16, FEWEST_ROUNDS = 5, MOST_ROUNDS = 40 };

/* Of a rehearsal: one side of a round, and all rounds. */
static const double brief_seconds = 0.3, rehearsal_seconds = 10;

static struct clients clients_for(const struct workload *workload, const struct venue *venue)
{
    return (struct clients){workload->slots, workload->prompt, workload->answer,
                            .text = &venue->conditions->texts->full.tokens};
}

/* The first passage to arrive runs alone, so only a queue fills a batch. And each of the server's
 * threads keeps some memory from its first request on, so short requests are repeated. */
static double put_under_load(const struct server *server, const struct venue *venue, enum load load)
{
    static const double least_seconds = 2;
    struct clients clients = clients_for(&venue->workload, venue);
    clients.count *= clients.answer ? 1 : QUEUED;
    if (load == ONE_FULL_PROMPT) {
        clients.others_prompt = qb_min(clients.prompt, SHORT_PROMPT);
        clients.answer = qb_min(clients.answer, SHORT_ANSWER);
    }
    return clients_run(&clients, server, least_seconds) * (double)venue->workload.slots;
}

/* ---- The rehearsal: brief requests, in the server and under the gate by turns ---- */

/* In long requests, noise would drown the handling. It hardly depends on their length. */
static struct workload abridged(struct workload workload, struct pace pace)
{
    if (!workload.answer || workload_seconds(&workload, pace) <= brief_seconds)
        return workload;
    workload.prompt = qb_min(workload.prompt, BRIEF_PROMPT);
    workload.answer =
        qb_min(workload.answer, qb_max(SHORT_ANSWER, (size_t)(brief_seconds / pace.step)));
    return workload;
}

/* The mean, as a server's rate is one too. NaN if the gate fails the proposal. */
static double gated_seconds(struct proposal *proposal, struct probes *probes,
                            const struct workload *workload)
{
    const double start = qb_wall_seconds();
    double sum = 0, count = 0;
    for (; qb_wall_seconds() - start < brief_seconds / 2; count++) {
        struct lap lap;
        if (!probes_time(probes, &proposal->launch, &lap, &proposal->verdict))
            return NAN;
        sum += workload_round(workload, lap.pace).seconds;
    }
    return sum / count;
}

/* Returns false if a request fails. */
static bool rehearse(const struct server *server, struct proposal *proposal,
                     const struct venue *venue, double deadline, double *handling_seconds)
{
    const struct pace pace = proposal_last_pace(proposal);
    const struct workload brief = abridged(venue->workload, pace);
    const double start = qb_wall_seconds();
    const double allowed = fmin(rehearsal_seconds, (deadline - start) / 4);
    if (FEWEST_ROUNDS * fmax(workload_seconds(&brief, pace), brief_seconds) > allowed)
        return true;
    struct probes probes = proposal_probes(&proposal->choices, &brief);
    struct clients clients = clients_for(&brief, venue);
    double served[MOST_ROUNDS], gated[MOST_ROUNDS], excesses[MOST_ROUNDS];
    size_t rounds = 0;
    for (bool goes_on = true; goes_on;) {
        if (isnan(gated[rounds] = gated_seconds(proposal, &probes, &brief)))
            return true;
        if (isnan(served[rounds] = clients_run(&clients, server, brief_seconds)))
            return lb_interrupted();
        excesses[rounds] = served[rounds] - gated[rounds];
        const struct lb_ratio ratio = lb_paired_ratio(served, gated, ++rounds);
        goes_on = rounds < FEWEST_ROUNDS ||
                  (rounds < MOST_ROUNDS && qb_wall_seconds() - start < allowed &&
                   ratio.high > fmax(ratio.value * (1 + venue->precision), 1));
    }
    *handling_seconds = fmax(lb_median(excesses, rounds), 0) / (double)qb_max(brief.answer, 1);
    return true;
}

bool service_try(struct proposal *proposal, const struct venue *venue, enum load load,
                 double deadline, struct service_record *record, struct qb_error *error)
{
    struct server server;
    *record = (struct service_record){NAN, NAN, NAN};
    const bool has_served = server_start(&server, proposal, venue) &&
                            !isnan(record->seconds = put_under_load(&server, venue, load)) &&
                            !isnan(record->peak_bytes = server_peak_bytes(&server)) &&
                            (load != FULL_LOAD || rehearse(&server, proposal, venue, deadline,
                                                           &record->handling_seconds));
    if (!has_served)
        qb_error_set(error, "llama-server did not serve the workload: %s",
                     lb_interrupted() ? "the time ran out" : server_last_words(&server));
    server_stop(&server);
    return has_served;
}
