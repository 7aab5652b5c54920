#include "bench/results/race.h"

#include <math.h>
#include <string.h>

/* A case is out of the race once it is surely this much slower than the leader. It is above the
 * usual precision, since the question is put after every round and chance would sometimes say yes.
 */
static const double clear_loss = 1.1;
/* On a noisy machine a few rounds can leave even a large difference unclear. That is no tie. */
static const double widest_tie = 1.2;

static double precision_of(const struct result *result)
{
    return isnan(result->precision) ? DEFAULT_PRECISION : result->precision;
}

static bool same_entry(const struct result *a, const struct result *b)
{
    return strcmp(a->backend, b->backend) == 0 && strcmp(a->config, b->config) == 0;
}

/* ---- Who qualifies ---- */

static bool is_rated(const struct result *result)
{
    return !result->unrated && (result->matrix_time_only.yes || !isnan(result->quality_cosine));
}

/* A limit holds where its figure was measured. A replay's cosine is not the model's. */
static bool misses_a_limit(const struct result *result)
{
    return is_rated(result) && !result->matrix_time_only.yes &&
           (result->quality_cosine < result->min_cosine || result->kl_divergence > result->max_kl ||
            result->kendall_tau < result->min_ranking);
}

/* A larger conversion of a quantized file brings nothing back, so it fails where that file does. */
static bool inherits_loss(const struct result *result, const struct result *from)
{
    return result->inflated.yes && from->is_the_file.yes && misses_a_limit(from) &&
           strcmp(result->backend, from->backend) == 0 && strcmp(result->file, from->file) == 0;
}

enum defect defect_of(const GPtrArray *all, const struct result *result)
{
    bool is_inaccurate = misses_a_limit(result);
    FOR_EACH_IN(const struct result *, other, all) {
        if (other->kind != RESULT_MODEL)
            continue;
        if (other->outcome == OUTCOME_REJECTED && same_entry(result, other))
            return DEFECT_WRONG;
        is_inaccurate |= inherits_loss(result, other);
    }
    return !result_has_passed(result) ? DEFECT_UNTIMED
           : is_inaccurate            ? DEFECT_INACCURATE
           : result->fits.no          ? DEFECT_TOO_LARGE
           : !is_rated(result)        ? DEFECT_UNRATED
                                      : DEFECT_NONE;
}

bool is_borderline(const struct result *result)
{
    return is_rated(result) && result->quality_cosine_low < result->min_cosine &&
           result->min_cosine <= result->quality_cosine_high;
}

/* ---- Who wins ---- */

/* An interval covers the rounds of one run. Each configuration also has its own place in memory,
 * which moves it by a few percent from run to run, so a lead must surely be twice the precision. */
bool is_tie(struct lb_ratio lead, const struct result *leader)
{
    const double margin = 1 + 2 * precision_of(leader);
    const double least = lead.pairs > 1 ? lead.low : lead.value;
    return least <= margin && lead.value < fmax(widest_tie, margin);
}

/* Nothing that chance could turn decides a tie: the cosine as it is printed does, then less memory,
 * then fewer threads, then the order. The cosine never speaks for an inflated file. */
bool is_preferable(const struct result *result, const struct result *to)
{
    const double gain = round(1e5 * result->quality_cosine) - round(1e5 * to->quality_cosine);
    if (fabs(gain) > 0 && !result->inflated.yes && !to->inflated.yes)
        return gain > 0;
    if (fabs(result->weight_bytes - to->weight_bytes) > 0)
        return result->weight_bytes < to->weight_bytes;
    return result->compute_threads < to->compute_threads;
}

bool race_ties(const struct race *race, const struct result *result)
{
    return result == race->leader || is_tie(speedup(race->leader, result), race->leader);
}

static const struct result *fastest_of(const GPtrArray *field, const struct result *except)
{
    const struct result *fastest = NULL;
    FOR_EACH_IN(const struct result *, result, field)
        if (!(except && same_entry(result, except)) &&
            (!fastest || speedup(result, fastest).value > 1))
            fastest = result;
    return fastest;
}

struct race race_among(GPtrArray *field, bool is_rated)
{
    struct race race = {field, is_rated, fastest_of(field, NULL), .clarity = CLARITY_FASTEST};
    FOR_EACH_IN(const struct result *, result, field) {
        const bool ties = race_ties(&race, result);
        if (ties && (!race.winner || is_preferable(result, race.winner)))
            race.winner = result;
        if (result == race.leader || race.clarity == CLARITY_TIE)
            continue;
        if (ties)
            race.clarity = CLARITY_TIE;
        else if (!(speedup(race.leader, result).low > 1 &&
                   race.leader->median.seconds < result->median.seconds))
            race.clarity = CLARITY_UNDECIDED;
    }
    race.runner_up = fastest_of(field, race.winner);
    return race;
}

static GPtrArray *field_of(const GPtrArray *all, const char *backend, double tokens,
                           enum defect defect)
{
    GPtrArray *field = g_ptr_array_new();
    FOR_EACH_IN(struct result *, result, all)
        if (result->kind == RESULT_MODEL && result->tokens == tokens &&
            strcmp(result->backend, backend) == 0 && defect_of(all, result) == defect)
            g_ptr_array_add(field, result);
    return field;
}

struct race race_of(const GPtrArray *all, const char *backend, double tokens)
{
    GPtrArray *qualified = field_of(all, backend, tokens, DEFECT_NONE);
    if (qualified->len)
        return race_among(qualified, true);
    g_ptr_array_unref(qualified);
    return race_among(field_of(all, backend, tokens, DEFECT_UNRATED), false);
}

unsigned race_disturbed(const struct race *race)
{
    unsigned disturbed = 0;
    FOR_EACH_IN(const struct result *, result, race->field)
        disturbed += result->disturbed.yes;
    return disturbed;
}

void race_free(struct race *race)
{
    g_ptr_array_unref(race->field);
}

/* ---- Who runs on ---- */

static bool is_contender(const struct race *race, const struct result *result)
{
    return result->is_running && g_ptr_array_find(race->field, result, NULL) &&
           !(speedup(race->leader, result).low > fmax(clear_loss, 1 + precision_of(result)));
}

bool race_is_lost(const GPtrArray *all, const struct result *result)
{
    struct race race = race_of(all, result->backend, result->tokens);
    const bool is_lost = race.leader && !is_contender(&race, result);
    race_free(&race);
    return is_lost;
}

bool race_needs_more(const GPtrArray *all, const struct result *result)
{
    struct race race = race_of(all, result->backend, result->tokens);
    bool is_open = false;
    FOR_EACH_IN(const struct result *, other, race.field)
        is_open |= is_contender(&race, other) &&
                   !ratio_is_tight(speedup(race.leader, other), precision_of(other));
    is_open &= is_contender(&race, result);
    race_free(&race);
    return is_open;
}
