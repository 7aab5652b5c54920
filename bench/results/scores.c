#include "bench/results/scores.h"

#include <math.h>

#include "bench/results/groups.h"

/* The sum of several cases' logarithms, in each round that all of them had. It starts zeroed. */
struct mean {
    size_t cases, rounds;
    double logs[MAX_ROUNDS];
};

static void include(struct mean *mean, const struct result *own, const struct result *peer)
{
    const size_t rounds = peer ? MIN(own->round_count, peer->round_count) : own->round_count;
    mean->rounds = mean->cases++ ? MIN(mean->rounds, rounds) : rounds;
    for (size_t i = 0; i < mean->rounds; i++)
        mean->logs[i] += log(peer ? peer->rounds[i].seconds / own->rounds[i].seconds
                                  : own->rounds[i].roofline_fraction);
}

static struct lb_ratio ratio_of(const struct mean *mean)
{
    double ratios[MAX_ROUNDS];
    for (size_t i = 0; i < mean->rounds; i++)
        ratios[i] = exp(mean->logs[i] / (double)mean->cases);
    return lb_paired_ratio(ratios, NULL, mean->rounds);
}

static bool counts(const struct run *run, const struct result *own, const char *peer,
                   const struct result **rival)
{
    *rival = peer ? run_counterpart(run, own, peer) : NULL;
    return peer ? *rival && !*(*rival)->warning && run_counterpart(run, *rival, own->backend) == own
                : own->median.roofline_fraction > 0;
}

/* Returns the type's own mean. */
static struct lb_ratio add_type(struct score *score, struct mean *all, const struct run *run,
                                const GPtrArray *cases, const char *peer)
{
    struct mean of_type = {0};
    FOR_EACH_IN(const struct result *, own, cases) {
        const struct result *rival;
        if (!result_has_passed(own) || !counts(run, own, peer, &rival))
            continue;
        struct mean alone = {0};
        include(&alone, own, rival);
        include(&of_type, own, rival);
        include(all, own, rival);
        if (!score->of_case || ratio_of(&alone).value < score->lowest_case.value)
            score->lowest_case = ratio_of(&alone), score->of_case = own;
        score->disturbed |= own->disturbed.yes || (rival && rival->disturbed.yes);
    }
    return ratio_of(&of_type);
}

struct score score_of(const struct run *run, const GPtrArray *cases, const char *peer)
{
    struct score score = {.left_out = ""};
    struct mean all = {0};
    g_autoptr(GPtrArray) types = groups_of(cases, BY_TYPE);
    FOR_EACH_IN(const GPtrArray *, type, types) {
        const struct lb_ratio ratio = add_type(&score, &all, run, type, peer);
        if (!ratio.pairs && outcome_of_all(type) == OUTCOME_PASSED)
            score.left_out = interned("%s%s%s", score.left_out, *score.left_out ? ", " : "",
                                      first_of(type)->type);
        else if (ratio.pairs && (!score.of_type || ratio.value < score.lowest_type.value))
            score.lowest_type = ratio, score.of_type = first_of(type);
    }
    score.mean = ratio_of(&all);
    return score;
}
