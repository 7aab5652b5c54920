#include "bench/results/deployment.h"

#include <math.h>

/* A loss is measured on one text, so a smaller difference says little about another. */
static const double clearly_less_loss = 1.1;

double deployment_loss(const struct result *result)
{
    return !isnan(result->kl_divergence) ? result->kl_divergence
           : !isnan(result->kendall_tau) ? 1 - result->kendall_tau
                                         : 1 - result->quality_cosine;
}

double deployment_loss_limit(const struct result *result)
{
    return !isnan(result->max_kl)        ? result->max_kl
           : !isnan(result->min_ranking) ? 1 - result->min_ranking
                                         : 1 - result->min_cosine;
}

/* Unless a flag has set a limit, the baseline is accurate enough by definition, rated or not. */
enum defect deployment_defect(const struct result *result)
{
    const enum defect defect = defect_of(&(GPtrArray){0}, result);
    const bool sets_the_limit = result->baseline.yes && isnan(deployment_loss_limit(result));
    return defect == DEFECT_UNRATED && sets_the_limit ? DEFECT_NONE : defect;
}

/* -1 if `a` is clearly less than `b`, 1 if clearly more, and else 0. */
static int order_of(double a, double b, double margin)
{
    return (a > b * margin) - (b > a * margin);
}

/* Accuracy comes first, since no RAM can be bought that mends it. */
static int order_by_defect(const struct result *a, const struct result *b)
{
    static const int gravity[] = {[DEFECT_TOO_LARGE] = 1,
                                  [DEFECT_INACCURATE] = 2,
                                  [DEFECT_UNRATED] = 3,
                                  [DEFECT_UNTIMED] = 4,
                                  [DEFECT_WRONG] = 4};
    const enum defect defect = deployment_defect(a), other = deployment_defect(b);
    if (defect != other)
        return gravity[defect] - gravity[other];
    return defect == DEFECT_INACCURATE
               ? order_of(deployment_loss(a), deployment_loss(b), clearly_less_loss)
           : defect == DEFECT_TOO_LARGE
               ? order_of(a->peak_rss_bytes, b->peak_rss_bytes, DEPLOYMENT_HEADROOM)
               : 0;
}

/* A tie leaves the leader in its place, so that chance decides as little as it can. */
double deployment_hurdle(const struct result *challenger, const struct result *leader)
{
    const int order = order_by_defect(challenger, leader);
    if (order)
        return order < 0 ? 0 : INFINITY;
    const bool is_far_better = deployment_loss(challenger) < deployment_loss(leader) / 2;
    return is_far_better ? 1 : 1 + challenger->precision;
}

struct deployment deployment_of(const GPtrArray *all)
{
    struct deployment found = {0};
    const struct result *leader = NULL;
    FOR_EACH_IN(const struct result *, result, all)
        if (result->kind == RESULT_TUNE && result->finalist.yes && result_has_passed(result))
            *(result->baseline.yes ? &found.baseline : &leader) = result;
    const bool leads = leader && (!found.baseline || speedup(leader, found.baseline).value >
                                                         deployment_hurdle(leader, found.baseline));
    found.nearest = leads ? leader : found.baseline;
    if (found.nearest && deployment_defect(found.nearest) == DEFECT_NONE)
        found.answer = found.nearest;
    return found;
}

/* Only attention's cache shrinks with the workload. */
struct remedies deployment_remedies(const struct result *result)
{
    enum { CONTEXT_STEP = 256 };
    const double excess = result->peak_rss_bytes - result->fit_in_bytes / DEPLOYMENT_HEADROOM;
    const double share = fmax(1 - excess / result->kv_cache_bytes, 0);
    const double steps = floor(result->context_size / result->slots * share / CONTEXT_STEP);
    return (struct remedies){result->peak_rss_bytes * DEPLOYMENT_HEADROOM,
                             floor(result->slots * share), fmax(steps * CONTEXT_STEP - 1, 0)};
}
