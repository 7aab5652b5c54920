/* The charts of `tune`: what its candidates serve for their loss and their RAM, and speed by depth.
 */
#include <math.h>

#include "bench/report/sections.h"
#include "bench/results/deployment.h"

static bool is_alike(const struct result *a, const struct result *b)
{
    return g_str_equal(a->file, b->file) && g_str_equal(a->cache_type, b->cache_type) &&
           a->accelerated.yes == b->accelerated.yes;
}

/* Those that differ only in settings would lie on each other, so the best stands for them. */
static bool is_shown(const struct run *run, const struct result *result)
{
    if (result->kind != RESULT_TUNE || !result_has_passed(result))
        return false;
    FOR_EACH_IN(const struct result *, other, run->results)
        if (!result->finalist.yes && other->kind == RESULT_TUNE && result_has_passed(other) &&
            is_alike(result, other) &&
            (other->finalist.yes || other->median.seconds < result->median.seconds))
            return false;
    return true;
}

static struct qb_mark mark_of(const struct result *result, const struct deployment *found)
{
    const struct spread seconds = seconds_of(result);
    struct qb_mark mark = mark_of_spread(
        QB_POINT, 0, (struct spread){60 / seconds.median, 60 / seconds.high, 60 / seconds.low});
    const bool has_other_cache = !g_str_equal(result->cache_type, found->nearest->cache_type);
    mark.hollow = defect_in_words(deployment_defect(result));
    mark.colour = mark.hollow ? QB_ALARM : result->accelerated.yes ? 0 : 1;
    mark.ringed = result == found->answer;
    mark.label =
        qb_shorten(result->baseline.yes
                       ? "baseline"
                       : interned("%s%s%s", result->is_the_file.yes ? result->file : result->config,
                                  has_other_cache ? interned(", %s cache", result->cache_type) : "",
                                  result->accelerated.yes ? "" : ", plain"),
                   QB_LABEL_LIMIT);
    return mark;
}

void plot_deployments(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Requests a minute, for what loss and what RAM",
                "Higher is faster, and further left is better. A ring marks the answer, and a "
                "hollow point is beyond a limit. Whiskers span the rounds.");
    const struct deployment found = deployment_of(run->results);
    const struct result *nearest = found.nearest;
    if (!nearest)
        return;
    const char *loss = nearest->answer_tokens > 0    ? "KL divergence from the reference"
                       : isnan(nearest->kendall_tau) ? "1 - cosine with the reference"
                                                     : "1 - Kendall's tau with the reference";
    struct qb_panel *by_loss = qb_add_panel(chart, "By accuracy", loss, "requests a minute");
    struct qb_panel *by_ram =
        qb_add_panel(chart, "By RAM", "the server's peak, MiB", "requests a minute");
    FOR_EACH_IN(const struct result *, result, run->results) {
        if (!is_shown(run, result))
            continue;
        struct qb_mark mark = mark_of(result, &found);
        mark.x = deployment_loss(result);
        qb_add_mark(by_loss, mark);
        mark.x = in_mib(result->peak_rss_bytes);
        qb_add_mark(by_ram, mark);
    }
    if (!isnan(deployment_loss_limit(nearest)))
        qb_add_limit(by_loss, deployment_loss_limit(nearest), NAN, "limit");
    if (!isnan(nearest->fit_in_bytes))
        qb_add_limit(by_ram, in_mib(nearest->fit_in_bytes), NAN, "limit");
}

static void add_line(struct qb_panel *panel, const struct run *run, const struct result *finalist,
                     enum phase phase)
{
    struct qb_mark *last = NULL;
    FOR_EACH_IN(const struct result *, result, run->results) {
        if (!result_has_passed(result) || result->phase != phase ||
            !g_str_equal(result->candidate, finalist->name))
            continue;
        qb_add_mark(panel, (struct qb_mark){QB_CORNER, result->context_tokens,
                                            result->median.tokens_per_second,
                                            .colour = finalist->baseline.yes, .starts = !last});
        last = panel->marks->len ? panel->marks->pdata[panel->marks->len - 1] : NULL;
    }
    if (!last)
        return;
    last->in_margin = true;
    last->label = finalist->baseline.yes ? "baseline" : "best";
}

void plot_speed_by_depth(struct qb_chart *chart, const struct run *run)
{
    begin_chart(chart, run, "Speed by depth",
                "A token attends to all before it, so it takes longer the deeper it is.");
    for (enum phase phase = PHASE_PROMPT; phase >= PHASE_GENERATION; phase--) {
        const char *title = phase == PHASE_PROMPT ? "A prompt" : "Generation, in all slots";
        struct qb_panel *panel = qb_add_panel(chart, title, "tokens before", "tokens a second");
        FOR_EACH_IN(const struct result *, result, run->results)
            if (result->finalist.yes)
                add_line(panel, run, result, phase);
    }
}
