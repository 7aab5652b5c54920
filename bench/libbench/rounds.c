/* The rounds of one group: whose turn it is, what is measured again, and when there are enough. */
#include <math.h>
#include <stdlib.h>

#include "internal.h"

enum { FEWEST_ROUNDS = 3, MAX_EXTENDED_ROUNDS = 500 };

/* Other work that goes on for longer is taken to be there to stay. */
static const double patience_seconds = 3;

void lb_shuffle(size_t *order, size_t count, uint64_t *random)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = (size_t)(lb_random(random) % (i + 1));
        order[i] = order[other];
        order[other] = i;
    }
}

void lb_extend_rounds(struct lb_suite *suite, lb_judge *needs_more, double run_seconds,
                      double group_seconds)
{
    suite->rounds.needs_more = needs_more;
    suite->rounds.run_seconds = run_seconds;
    suite->rounds.group_seconds = group_seconds;
}

void lb_shorten_rounds(struct lb_suite *suite, lb_judge *is_out)
{
    suite->rounds.is_out = is_out;
}

void lb_limit_time(struct lb_suite *suite, double seconds)
{
    suite->rounds.limit = lb_now() + seconds;
}

static void finish_case(struct lb_suite *suite, struct lb_case *self)
{
    if (!lb_is_void(self) && self->repetition_count < self->wanted && !lb_was_signalled()) {
        suite->rounds.was_cut = true;
        if (!self->repetition_count)
            lb_skip(self, "the time limit came first");
    }
    self->finished = true;
    if (self->watches_contention && lb_case_repetitions(self)) {
        lb_key_bool(self, "disturbed", lb_case_is_disturbed(self));
        lb_key_integer(self, "discarded_rounds", (int64_t)self->discarded);
    }
    if (self->spec.finished)
        self->spec.finished(self);
    if (lb_case_is_disturbed(self))
        lb_add_label(self, "disturbed");
}

static double share_done(const struct lb_suite *suite)
{
    double done = 0;
    for (size_t i = 0; i < suite->selected.count; i++) {
        const struct lb_case *self = suite->selected.items[i];
        done += self->finished ? 1 : (double)self->repetition_count / self->wanted;
    }
    return done / (double)suite->selected.count;
}

static void take_turn(struct lb_suite *suite, struct lb_case *self)
{
    if (!lb_is_void(self) && !lb_interrupted()) {
        lb_progress_set((struct lb_progress){share_done(suite), .activity = self->name});
        lb_run_repetition(suite, self);
    }
    if (lb_is_void(self) || lb_interrupted())
        finish_case(suite, self);
}

static void discard_turn(struct lb_case *self)
{
    json_decref(self->repetitions[--self->repetition_count].counters);
    if (self->repetition_count == 0)
        self->outcome = LB_NOT_RUN;
    self->discarded++;
}

static void repeat_turn(struct lb_suite *suite, struct lb_case *self)
{
    const double start = lb_now();
    discard_turn(self);
    take_turn(suite, self);
    suite->rounds.repeating_seconds += lb_now() - start;
}

static bool was_disturbed(const struct lb_case *self)
{
    return !self->finished && self->repetitions[self->repetition_count - 1].disturbed;
}

/* Measuring again may take half of a run's time. */
static bool may_repeat(const struct lb_rounds *rounds)
{
    const double elapsed = lb_now() - rounds->started;
    return !rounds->resigned && rounds->repeating_seconds < elapsed / 2 &&
           elapsed < rounds->run_seconds && !lb_interrupted();
}

/* Returns whether the turn was disturbed at first, and now is not. */
static bool outlast_disturbance(struct lb_suite *suite, struct lb_case *self)
{
    const double start = lb_now();
    bool repeated = false;
    for (; was_disturbed(self) && may_repeat(&suite->rounds); repeated = true) {
        repeat_turn(suite, self);
        suite->rounds.resigned = was_disturbed(self) && lb_now() - start > patience_seconds;
    }
    return repeated && !self->finished && !was_disturbed(self);
}

/* A disturbed turn is taken again until it is quiet. So are those that came before it, to stay next
 * to it in time: once in a round, which otherwise might never end. */
static void run_round(struct lb_suite *suite, const struct lb_cases *group, const size_t *order)
{
    bool repeated_round = false, quiet = true;
    for (size_t i = 0; i < group->count; i++) {
        struct lb_case *self = group->items[order[i]];
        if (self->finished)
            continue;
        take_turn(suite, self);
        const bool repeats_round = outlast_disturbance(suite, self) && !repeated_round;
        for (size_t j = 0; repeats_round && j < i && !lb_interrupted(); j++) {
            struct lb_case *partner = group->items[order[j]];
            if (!partner->finished) {
                repeat_turn(suite, partner);
                outlast_disturbance(suite, partner);
            }
        }
        repeated_round |= repeats_round;
        quiet &= !was_disturbed(self);
    }
    suite->rounds.resigned &= !quiet;
}

static bool has_open_rounds(const struct lb_suite *suite, const struct lb_case *self)
{
    return !suite->options.repetitions_given && !suite->options.dry_run && !self->finished &&
           !self->spec.repetitions;
}

static void drop_rounds(const struct lb_suite *suite, const struct lb_cases *group)
{
    for (size_t i = 0; suite->rounds.is_out && i < group->count; i++) {
        struct lb_case *self = group->items[i];
        if (has_open_rounds(suite, self) && self->repetition_count >= FEWEST_ROUNDS &&
            suite->rounds.is_out(self, group->items, group->count))
            self->wanted = (unsigned)self->repetition_count;
    }
}

static void add_rounds(struct lb_suite *suite, const struct lb_cases *group)
{
    for (size_t i = 0; suite->rounds.needs_more && i < group->count; i++) {
        struct lb_case *self = group->items[i];
        if (has_open_rounds(suite, self) && self->repetition_count == self->wanted &&
            self->wanted < MAX_EXTENDED_ROUNDS &&
            suite->rounds.needs_more(self, group->items, group->count))
            self->wanted++;
    }
}

void lb_run_rounds(struct lb_suite *suite, const struct lb_cases *group, size_t groups_left,
                   uint64_t random)
{
    struct lb_rounds *rounds = &suite->rounds;
    size_t *order = lb_allocate(group->count, sizeof *order);
    /* A little is kept back, so that the last round ends before the limit. */
    const double end_of_share = lb_now() + 0.9 * (rounds->limit - lb_now()) / (double)groups_left;
    double deadline = INFINITY; /* of added rounds */
    for (size_t round = 1, open = group->count; open; round++) {
        lb_shuffle(order, group->count, &random);
        run_round(suite, group, order);
        /* What the planned rounds leave of the run's time is shared among the groups to come. */
        if (round == suite->options.run.repetitions)
            deadline = lb_now() + fmin(rounds->group_seconds,
                                       (rounds->started + rounds->run_seconds - lb_now()) /
                                           (double)groups_left);
        drop_rounds(suite, group);
        if (lb_now() < deadline && !lb_interrupted())
            add_rounds(suite, group);
        const bool is_over =
            lb_interrupted() || (round >= FEWEST_ROUNDS && lb_now() > end_of_share);
        open = 0;
        for (size_t i = 0; i < group->count; i++) {
            struct lb_case *self = group->items[i];
            if (!self->finished && (self->repetition_count == self->wanted || is_over))
                finish_case(suite, self);
            open += !self->finished;
        }
    }
    free(order);
}
