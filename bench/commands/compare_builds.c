/* A round runs each program once, in a fresh process, and votes on each case: was NEW slower than
 * the limit allows? Votes are counted until one answer leads by enough, which is Wald's sequential
 * test. A stray round costs one vote however wild its time, a quiet machine needs few rounds,
 * and later rounds run only the cases that are still open. */
#include "bench/commands/compare_builds.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "bench/base/fail.h"
#include "bench/commands/spawn.h"
#include "bench/results/folder.h"

enum { LEAD_TO_CLEAR = 4, LEAD_TO_FAIL = 6, MAX_FILTER_BYTES = 100000 };

struct contest {
    const char *name;
    enum { OPEN, CLEARED, SLOWER, LOST } state;
    int lead;                        /* votes for "slower", less those against */
    size_t rounds, disturbed_rounds; /* the second have no vote */
    double seconds[COMPARE_SIDES][MAX_ROUNDS];
};

struct match {
    struct comparison *comparison;
    const char *const *programs;
    GPtrArray *flags;
    const char *scratch, *out, *log;
    GPtrArray *contests;
    size_t open;
};

static void open_scratch(struct match *match)
{
    g_autoptr(GError) failure = NULL;
    g_autofree char *scratch = g_dir_make_tmp("quantbench-XXXXXX", &failure);
    if (!scratch)
        die("%s", failure->message);
    match->scratch = intern(scratch);
    match->out = interned("%s/round.json", scratch);
    match->log = interned("%s/log", scratch);
}

static void close_scratch(const struct match *match)
{
    unlink(match->out);
    unlink(match->log);
    rmdir(match->scratch);
}

static noreturn void blame(const struct match *match, const char *program)
{
    char *log = NULL;
    g_file_get_contents(match->log, &log, NULL, NULL);
    const char *said = log && *g_strchomp(log) ? log : "it wrote no results";
    close_scratch(match);
    die("%s failed: %s", program, strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said);
}

/* A flag that selects the open cases; NULL if all are, or if it would be too long to pass. */
static char *filter_open_cases(const struct match *match)
{
    GString *flag = g_string_new("--benchmark_filter=^");
    char before = '(';
    FOR_EACH_IN(const struct contest *, contest, match->contests) {
        if (contest->state != OPEN)
            continue;
        g_string_append_c(flag, before);
        before = '|';
        for (const char *at = contest->name; *at; at++)
            g_string_append_printf(flag, "%s%c", strchr("\\^$.|?*+()[{", *at) ? "\\" : "", *at);
    }
    g_string_append(flag, ")$");
    return g_string_free(flag, match->open == match->contests->len || flag->len > MAX_FILTER_BYTES);
}

/* Returns 0, or 128 plus a signal. */
static int run_side(const struct match *match, enum compare_side side, const char *filter,
                    struct run **run)
{
    const char *program = match->programs[side];
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    add_text(words, program);
    g_ptr_array_extend(words, match->flags, NULL, NULL);
    add_text(words, "--benchmark_out_format=json");
    add_text(words, "--benchmark_out");
    add_text(words, match->out);
    if (filter)
        add_text(words, filter);

    unlink(match->out);
    const int log = open(match->log, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (log < 0)
        die("cannot write %s: %s", match->log, strerror(errno));
    const int status = run_spawn(words, &(struct run_listener){.output = log});
    close(log);
    if (status >= LB_EXIT_SIGNAL)
        return status;
    if (status > STATUS_FAILED_CHECK || access(match->out, F_OK) != 0)
        blame(match, program);
    struct qb_error error;
    *run = run_from_file(match->out, &error);
    if (!*run) {
        close_scratch(match);
        die("%s wrote %s", program, error.message);
    }
    return 0;
}

static void open_contests(struct match *match, const struct run *old, const struct run *new)
{
    if (!compare_facts(match->comparison, old, new))
        return;
    FOR_EACH_IN(const struct result *, result, new->results) {
        if (!result_has_passed(result) || !result_has_passed(run_find(old, result->name)))
            continue;
        struct contest *contest = g_new0(struct contest, 1);
        contest->name = result->name;
        g_ptr_array_add(match->contests, contest);
    }
    match->open = match->contests->len;
}

static struct lb_ratio slowdown(const struct contest *contest)
{
    return lb_paired_ratio(contest->seconds[COMPARE_NEW], contest->seconds[COMPARE_OLD],
                           contest->rounds);
}

static void vote(const struct match *match, struct contest *contest, const struct result *old,
                 const struct result *new)
{
    if (!result_has_passed(old) || !result_has_passed(new)) {
        const bool is_new = !result_has_passed(new);
        const struct result *failed = is_new ? new : old;
        comparison_find(match->comparison, is_new ? REGRESSION : WORTH_A_LOOK, contest->name,
                        interned("%s passed at first, but not in round %zu: %s",
                                 is_new ? "NEW" : "OLD", contest->rounds + 1,
                                 failed ? result_reason_in_full(failed) : "vanished"));
        contest->state = LOST;
        return;
    }
    if (old->disturbed.yes || new->disturbed.yes) {
        contest->disturbed_rounds++;
        return;
    }
    /* Interference only ever adds time, so a process is taken at its fastest repetition. */
    const double before = contest->seconds[COMPARE_OLD][contest->rounds] = seconds_of(old).low;
    const double after = contest->seconds[COMPARE_NEW][contest->rounds++] = seconds_of(new).low;
    contest->lead += after > before * (1 + match->comparison->max_slowdown) ? 1 : -1;
    /* More cases are more chances of a false alarm: one more vote each time they quadruple. */
    const int lead_to_fail = LEAD_TO_FAIL + (int)(log2(match->contests->len) / 2);
    if (contest->lead <= -LEAD_TO_CLEAR)
        contest->state = CLEARED;
    else if (contest->lead >= lead_to_fail && slowdown(contest).low > 1)
        contest->state = SLOWER;
}

static int play_round(struct match *match, size_t round)
{
    struct run *sides[COMPARE_SIDES] = {0};
    g_autofree char *filter = filter_open_cases(match);
    int status = 0;
    /* The sides take turns to go first, so that a steady drift favours neither. */
    for (size_t turn = round; !status && turn < round + COMPARE_SIDES; turn++)
        status = run_side(match, turn % COMPARE_SIDES, filter, &sides[turn % COMPARE_SIDES]);
    if (!status && round == 0)
        open_contests(match, sides[COMPARE_OLD], sides[COMPARE_NEW]);
    FOR_EACH_IN(struct contest *, contest, match->contests) {
        if (status || contest->state != OPEN)
            continue;
        vote(match, contest, run_find(sides[COMPARE_OLD], contest->name),
             run_find(sides[COMPARE_NEW], contest->name));
        match->open -= contest->state != OPEN;
    }
    for (enum compare_side side = 0; side < COMPARE_SIDES; side++)
        g_clear_pointer(&sides[side], run_free);
    return status;
}

static void conclude(struct comparison *comparison, const struct contest *contest)
{
    const struct lb_ratio ratio = slowdown(contest);
    if (contest->state == LOST)
        return;
    if (contest->rounds)
        comparison_count_time(comparison, ratio.value);
    if (contest->state != CLEARED)
        comparison_find(comparison, contest->state == SLOWER ? REGRESSION : UNDECIDED,
                        contest->name,
                        interned("%s after %zu rounds%s: time %s",
                                 contest->state == SLOWER ? "slower" : "undecided", contest->rounds,
                                 contest->disturbed_rounds ? ", not counting the disturbed" : "",
                                 lb_format_ratio(ratio).text));
}

int compare_builds(struct comparison *comparison, const char *const programs[COMPARE_SIDES],
                   GPtrArray *flags, size_t max_rounds)
{
    g_autoptr(GPtrArray) contests = g_ptr_array_new_with_free_func(g_free);
    struct match match = {comparison, programs, flags, .contests = contests};
    int status = 0;
    open_scratch(&match);
    for (size_t round = 0; !status && round < max_rounds && (!round || match.open); round++) {
        status = play_round(&match, round);
        tell("%s, round %zu of at most %zu: %zu of %u cases still open",
             basename(programs[COMPARE_NEW]), round + 1, max_rounds, match.open, contests->len);
    }
    close_scratch(&match);
    FOR_EACH_IN(const struct contest *, contest, contests)
        conclude(comparison, contest);
    return status;
}
