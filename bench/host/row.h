/* A row of the results, and the only way from a verdict to a time.
 *
 * Rows with the same group take turns, once each in a round. A turn gets a time only if all that it
 * did passed the gate. Any other verdict, whenever it comes, ends the row and takes all its times.
 */
#ifndef QB_BENCH_HOST_ROW_H
#define QB_BENCH_HOST_ROW_H

#include "bench/gate/gate.h"
#include "bench/host/plugins.h"
#include "bench/host/sources.h"
#include "bench/results/result.h"

/* All the rows of a run. The session sets them up. */
struct rows {
    struct lb_suite *suite;
    size_t cpus;
    double precision; /* how tight a ratio is wanted, such as 0.03 */

    GPtrArray *all, *results; /* of struct row, and the result of each */
    struct sources sources;   /* if one changes, the rest are skipped and the run fails */
};

struct turn {
    struct lb_state *state;
    struct result *result; /* the row's */
    uint64_t calls, seed;
    struct gate_verdict verdict;
    struct gate_timing timing; /* of all calls */
    struct round round;        /* its figures; `seconds` is taken from `timing` unless it is set */
};

/* So much in each call, a second. */
static inline double turn_rate(const struct turn *turn, double amount)
{
    return amount * (double)turn->calls / turn->timing.clock.wall;
}

struct row_kind {
    /* Makes the turn's calls, and returns true only if their output was checked and is right. */
    bool (*measure)(void *subject, struct turn *turn);
    /* Once, when the row has had its last turn, if any. It may still fail `verdict`. */
    void (*finish)(void *subject, struct gate_verdict *verdict);
    /* Whether another round would help the answer. NULL holds each row against its group's first.
     */
    bool (*needs_more)(const void *subject);
    /* Whether no further round could make it the answer. It may be NULL. */
    bool (*has_lost)(const void *subject);
};

/* The caller sets the first six. */
struct row {
    const struct row_kind *kind;
    void *subject;
    const struct plugin *backend;
    size_t threads;
    char *rerun;     /* a command that runs this row alone, which is taken over; or NULL */
    unsigned rounds; /* exactly; 0 leaves that to the flags */

    struct rows *rows;
    struct lb_case *self;
    struct gate_verdict verdict; /* of all its turns. To fail it is to end the row */
    struct result *result; /* written to its case when it finishes. Its rounds are up to date in
                            * `finish`, and those of all rows in `needs_more` and `has_lost` */
    bool is_stale;         /* it has had a turn since */
    size_t active_threads; /* the most in any turn */
    double turn_seconds;   /* that the last one cost, on the clock and off it */
    size_t greedy_turns;   /* the latest, in a run, that kept more cores busy than `threads` */
    double empty_seconds; /* of its calls into the backend if they computed nothing; 0 if unknown */
};

struct rows rows_new(struct lb_suite *suite);
/* NULL if the filter leaves that name out. */
struct row *rows_add(struct rows *rows, const char *name, const char *group, struct row row);
void rows_free(struct rows *rows);

/* Whether it has a time, so far. `row` may be NULL. */
bool row_is_timed(const struct row *row);

/* The key and the label of a row whose backend declares more than the formats of x and w. The
 * first such declaration stays. */
void row_key_rounding(struct row *row, const struct arithmetic *declared);

/* Whether over 5% of a timed row is `empty_seconds`. */
bool row_is_bound_by_calls(const struct row *row);

/* Brings the rounds so far into every result. */
void rows_observe(const struct rows *rows);
lb_judge row_needs_more, row_is_out;

/* Runs the suite, says what went wrong if anything, and returns the exit status. Only backends that
 * were asked for decide it. */
int rows_run(struct rows *rows);

#endif
