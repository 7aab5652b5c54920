/* What a history says: where memory jumped, and how it has changed. */
#include <math.h>

#include "bench/report/sections.h"

enum { JUMPS_SHOWN = 3, TRENDS_SHOWN = 4, RECENT_COMMITS = 12, SUBJECT_WIDTH = 60 };
static const double LEVEL_SHARE = 0.02;

static const char *name_at(const struct history *history, size_t commit)
{
    return commit_in_words(history_run(history, commit));
}

static double size_of(const struct jump *jump)
{
    return jump->after - jump->before;
}

static double bytes_at(const struct jump *jump, size_t commit)
{
    return gauge_bytes(jump->trend->cases[commit], jump->gauge);
}

/* ---- Jumps ---- */

/* 'abc1234 ("Its subject")'. */
static const char *describe_commit(const struct run *run)
{
    const char *subject = run->context.project_commit_subject;
    const size_t length = text_line(subject, SUBJECT_WIDTH, true);
    return interned(
        "%s%s%s", commit_in_words(run),
        *subject ? interned(" (\"%.*s%s\")", (int)length, subject, subject[length] ? " ..." : "")
                 : "",
        *run->context.project_modified ? " with uncommitted edits" : "");
}

/* By its function, which outlasts a change of line numbers. */
static double bytes_of_function(const struct result *load, const char *function, enum gauge gauge)
{
    double sum = 0;
    for (size_t i = 0; load->call_sites && i < load->call_sites->len; i++) {
        const struct site *site = &g_array_index(load->call_sites, struct site, i);
        if (g_str_equal(site->function, function))
            sum += gauge == HEAP_ALLOCATED ? site->allocated_bytes : site->bytes_at_peak;
    }
    return sum;
}

/* The function that accounts for most of a rise in the heap, if one does. */
static void describe_cause(GString *text, const struct jump *jump)
{
    const struct result *before = jump->trend->cases[jump->from],
                        *after = jump->trend->cases[jump->to];
    const char *worst = NULL;
    double most = size_of(jump) * after->floor_bytes / 2;
    for (size_t i = 0; after->call_sites && i < after->call_sites->len; i++) {
        const char *function = g_array_index(after->call_sites, struct site, i).function;
        const double growth = bytes_of_function(after, function, jump->gauge) -
                              bytes_of_function(before, function, jump->gauge);
        if (growth > most && *function)
            most = growth, worst = function;
    }
    if (worst)
        g_string_append_printf(text, " %s() took %s more.", worst, text_size(most));
}

static void describe_circumstances(GString *text, const struct history *history,
                                   const struct jump *jump)
{
    const struct context *from = &history_run(history, jump->from)->context;
    const struct context *to = &history_run(history, jump->to)->context;
    if (!g_str_equal(from->model_fingerprint, to->model_fingerprint))
        g_string_append(text, " The model changed there too.");
    if (!g_str_equal(from->quantbench_version, to->quantbench_version))
        g_string_append(text, " quantbench's version changed there too.");
    if (jump->trend->cases[jump->to]->budget == BUDGET_BROKEN)
        g_string_append(text, " It broke a budget.");
}

/* The first commit at which most of the rise was gone for good, or 0. */
static size_t end_of(const struct history *history, const struct jump *jump)
{
    size_t end = 0;
    for (size_t commit = history->commits->len; --commit > jump->to;) {
        const double ratio = trend_ratio(jump->trend, commit, jump->gauge);
        if (ratio > jump->before + size_of(jump) / 4)
            break;
        end = isnan(ratio) ? end : commit;
    }
    return end;
}

/* The last commit that has one, or 0. */
static size_t last_figure(const struct history *history, const struct trend *trend,
                          enum gauge gauge)
{
    size_t commit = history->commits->len - 1;
    while (commit && isnan(trend_ratio(trend, commit, gauge)))
        commit--;
    return commit;
}

/* `others` rose at the same commit, by less. */
static void add_jump(struct qb_document *document, const struct history *history,
                     const struct jump *jump, size_t others)
{
    const size_t end = end_of(history, jump);
    const double before = bytes_at(jump, jump->from), after = bytes_at(jump, jump->to);
    qb_add_block(
        document, end ? QB_WARNING : QB_FAILURE, "At %s, the %s of %s rose%s from %s to %s.",
        describe_commit(history_run(history, jump->to)), gauge_names[jump->gauge].words,
        jump->trend->name,
        jump->before >= jump_tolerance.slack ? interned(" %.0f%%,", 100 * (after / before - 1))
                                             : "",
        text_size(before), text_size(after));
    g_autoptr(GString) more = g_string_new(NULL);
    describe_cause(more, jump);
    describe_circumstances(more, history, jump);
    if (others)
        g_string_append_printf(more, " %zu other load%s rose there too.", others,
                               text_plural((double)others));
    if (end)
        g_string_append_printf(more, " It came back down at %s.", name_at(history, end));
    else if (jump->to < last_figure(history, jump->trend, jump->gauge))
        g_string_append(more, " It has not come back down.");
    qb_add_block(document, QB_PARAGRAPH,
                 "That is from %.2f to %.2f times the model's size as f32, against %s.%s",
                 jump->before, jump->after, name_at(history, jump->from), more->str);
}

/* Of a commit, and how many it has; NULL if none. */
static const struct jump *largest_rise(const struct history *history, size_t commit, size_t *rises)
{
    const struct jump *largest = NULL;
    *rises = 0;
    FOR_EACH_IN(const struct jump *, jump, history->jumps) {
        if (jump->to != commit || size_of(jump) < 0)
            continue;
        ++*rises;
        largest = !largest || size_of(jump) >= size_of(largest) ? jump : largest;
    }
    return largest;
}

static bool has_two_figures(const struct history *history)
{
    FOR_EACH_IN(const struct trend *, policy, history->trends) {
        size_t figures = 0;
        for (size_t commit = 0; commit < history->commits->len; commit++)
            figures += policy->cases[commit] && load_is_complete(policy->cases[commit]);
        if (figures > 1)
            return true;
    }
    return false;
}

/* First those that last, and the newest of them first. */
static void add_jumps(struct qb_document *document, const struct history *history)
{
    size_t commits = 0, rises;
    for (int lasts = true; lasts >= 0; lasts--) {
        for (size_t commit = history->commits->len; commit-- > 0;) {
            const struct jump *jump = largest_rise(history, commit, &rises);
            if (jump && (end_of(history, jump) == 0) == lasts && commits++ < JUMPS_SHOWN)
                add_jump(document, history, jump, rises - 1);
        }
    }
    if (commits > JUMPS_SHOWN)
        qb_add_block(document, QB_PARAGRAPH, "The report's table of jumps has all %zu commits.",
                     commits);
    if (!commits && !has_two_figures(history))
        qb_add_block(document, QB_ANSWER,
                     "It is not known yet: no load has figures at two commits.");
    else if (!commits)
        qb_add_block(document, QB_ANSWER, "No: at no commit did memory rise by more than %.0f%%.",
                     100 * jump_tolerance.share);
}

/* ---- The trend ---- */

/* The first gauge that it has at any commit. */
static enum gauge gauge_of(const struct history *history, const struct trend *trend)
{
    for (size_t commit = 0; commit < history->commits->len; commit++)
        if (!isnan(trend_ratio(trend, commit, PEAK_HEAP)))
            return PEAK_HEAP;
    return PEAK_RSS;
}

/* From a row's first figure to its last, which shows a slow creep too. */
static struct jump change_of(const struct history *history, const struct trend *row)
{
    struct jump all = {.trend = row, .gauge = gauge_of(history, row)};
    all.to = last_figure(history, row, all.gauge);
    while (all.from < all.to && isnan(trend_ratio(row, all.from, all.gauge)))
        all.from++;
    all.before = trend_ratio(row, all.from, all.gauge);
    all.after = trend_ratio(row, all.to, all.gauge);
    return all;
}

/* Of a policy's rows; a rise outweighs any fall. Its `trend` is NULL if all are level. */
static struct jump largest_change(const struct history *history, const struct trend *policy)
{
    struct jump largest = {0};
    FOR_EACH_IN(const struct trend *, row, policy->rows) {
        const struct jump all = change_of(history, row);
        if (fabs(size_of(&all)) > fmax(LEVEL_SHARE * all.before, jump_tolerance.slack) &&
            (!largest.trend || size_of(&all) > size_of(&largest)))
            largest = all;
    }
    return largest;
}

static void add_trends(struct qb_document *document, const struct history *history)
{
    const size_t newest = history->commits->len - 1;
    size_t changed = 0, lacking = 0;
    bool level = false;
    FOR_EACH_IN(const struct trend *, policy, history->trends) {
        const struct result *last = policy->cases[newest];
        const struct jump all = largest_change(history, policy);
        const struct jump span = change_of(history, policy);
        if (last && lack_in_words(last) && lacking++ < TRENDS_SHOWN)
            qb_add_block(document, QB_WARNING, "At the newest commit, %s has no figure (%s).",
                         policy->name, lack_in_words(last));
        if (!all.trend)
            level |= span.to == newest && span.from < span.to;
        else if (changed++ < TRENDS_SHOWN)
            qb_add_block(document, QB_PARAGRAPH, "The %s of %s went %s from %s at %s to %s at %s.",
                         gauge_names[all.gauge].words, all.trend->name,
                         size_of(&all) > 0 ? "up" : "down", text_size(bytes_at(&all, all.from)),
                         name_at(history, all.from), text_size(bytes_at(&all, all.to)),
                         name_at(history, all.to));
    }
    if (changed > TRENDS_SHOWN)
        qb_add_block(document, QB_PARAGRAPH, "%zu more changed.", changed - TRENDS_SHOWN);
    if (level)
        qb_add_block(document, QB_PARAGRAPH, "%s peak memory is within %g%% of where it began.",
                     changed || lacking ? "For the other loads," : "At the newest commit,",
                     100 * LEVEL_SHARE);
    qb_add_block(document, QB_NOTE,
                 "The heap is what a program got from malloc; RSS is all the RAM of its process.");
}

void report_history_answers(struct qb_document *document, const struct history *history)
{
    struct qb_document jumps = {0}, trends = {0};
    add_jumps(&jumps, history);
    add_trends(&trends, history);
    qb_add_enclosed(document, QB_QUESTION, "Did memory jump?", &jumps);
    qb_add_enclosed(document, QB_QUESTION, "The trend", &trends);
}

/* ---- Tables ---- */

static void add_jump_table(struct qb_document *document, const struct history *history)
{
    struct qb_block *table = qb_add_block(document, QB_FOLDED_TABLE, "Every jump, up or down");
    qb_add_columns(table, "commit|load|measure|>before|>after|subject");
    FOR_EACH_IN(const struct jump *, jump, history->jumps) {
        qb_add_cells(table, "%s|%s|%s|%.3f|%.3f|%s", name_at(history, jump->to), jump->trend->name,
                     gauge_names[jump->gauge].words, jump->before, jump->after,
                     history_run(history, jump->to)->context.project_commit_subject);
        if (size_of(jump) > 0)
            qb_mark_row(table);
    }
}

static void add_commit(struct qb_block *table, const struct history *history, size_t commit)
{
    size_t rises;
    bool rose = largest_rise(history, commit, &rises), is_broken = false;
    qb_add_cells(table, "%s", name_at(history, commit));
    FOR_EACH_IN(const struct trend *, trend, history->trends) {
        const struct result *load = trend->cases[commit];
        const char *lack = load ? lack_in_words(load) : "";
        const double ratio = trend_ratio(trend, commit, gauge_of(history, trend));
        is_broken |= load && load->budget == BUDGET_BROKEN;
        qb_add_cells(table, "%s", lack ? lack : number_or_outcome(load->outcome, ratio, 3));
    }
    qb_add_cells(table, "%s%s%s|%s", rose ? "jump" : "", rose && is_broken ? ", " : "",
                 is_broken ? "over budget" : "",
                 history_run(history, commit)->context.project_commit_subject);
    if (rose || is_broken)
        qb_mark_row(table);
}

static void add_commits(struct qb_block *table, const struct history *history, size_t first)
{
    qb_add_columns(table, "commit");
    FOR_EACH_IN(const struct trend *, trend, history->trends)
        qb_add_column(
            table, QB_RIGHT,
            interned("%s%s", trend->name, gauge_of(history, trend) == PEAK_RSS ? " (RSS)" : ""));
    qb_add_columns(table, "finding|subject");
    for (size_t commit = first; commit < history->commits->len; commit++)
        add_commit(table, history, commit);
}

void report_history_tables(struct qb_document *document, const struct history *history)
{
    const size_t count = history->commits->len, recent = MIN(count, RECENT_COMMITS);
    add_commits(
        qb_add_block(document, QB_TABLE,
                     "Peak heap at the last %zu commits, in multiples of the model's size as f32",
                     recent),
        history, count - recent);
    add_jump_table(document, history);
    if (recent < count)
        add_commits(qb_add_block(document, QB_FOLDED_TABLE, "All %zu commits", count), history, 0);
}
