/* All proposals so far, the limits that they are held to, and who leads. */
#ifndef QB_BENCH_MODEL_TUNE_STANDINGS_H
#define QB_BENCH_MODEL_TUNE_STANDINGS_H

#include "bench/model/tune/proposal.h"

/* The caller sets the first two. */
struct standings {
    struct venue *venue;
    double deadline; /* by qb_wall_seconds(); it may be infinite */

    double started;
    GPtrArray *proposals;
    struct proposal *baseline, *leader;
    double estimates_error; /* what the last real server took beyond its estimate, in bytes */
    double longest_seconds; /* that any challenge took */
    double progress;
};

/* Measures the baseline, which leads at first. Returns whether others can challenge it. */
bool standings_open(struct standings *standings, struct choices baseline);
void standings_close(struct standings *standings);

/* Measures these choices against the leader's, and returns their proposal. It is left out, with
 * the reason, if it is clear beforehand that it does not fit, or that time is too short. */
const struct proposal *standings_challenge(struct standings *standings, struct choices choices);
/* Records why they were not tried. */
void standings_pass_over(struct standings *standings, struct choices choices, const char *reason);
/* Whether their server may fit, going by the leader's. */
bool standings_may_fit(const struct standings *standings, struct choices choices);

/* Takes the leader's RAM from the real server. Returns false if it turns out not to fit. */
bool standings_confirm(struct standings *standings);

/* Whether the finalists can still be timed against each other. */
bool standings_have_time_for_finals(const struct standings *standings);

#endif
