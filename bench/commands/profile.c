/* quantbench profile: the memory of any program, against a model's floor. */
#include <math.h>
#include <string.h>
#include <sys/wait.h>

#include "bench/base/interned.h"
#include "bench/base/openmp.h"
#include "bench/base/paths.h"
#include "bench/base/shareable.h"
#include "bench/commands/commands.h"
#include "bench/commands/summary.h"
#include "bench/host/session.h"
#include "bench/load/footprint.h"
#include "bench/results/write.h"
#include "profiles/program.h"

struct profile_run {
    struct session session;
    const char *name;
    struct qb_program program;
    struct qb_program_profile profile;
    struct result *result;
};

/* ---- The command line ---- */

static void read_request(struct profile_run *run, regex_t *until)
{
    if (!run->program.words[0])
        die("a command is missing: it goes after --");
    if (!run->session.model_flag)
        die("--model is missing: memory is given against that file's size as dense f32");
    run->name = flag_text("--name");
    if (run->name && (!*run->name || strchr(run->name, '/')))
        die("--name: '%s' must not be empty or hold a '/'", run->name);
    if (!run->name)
        run->name = basename(run->program.words[0]);
    if (flag_given("--timeout"))
        run->program.timeout = flag_number("--timeout");
    if (!flag_given("--until"))
        return;
    const int failure = regcomp(until, flag_text("--until"), REG_EXTENDED | REG_NOSUB);
    if (failure) {
        char cause[256];
        regerror(failure, until, cause, sizeof cause);
        die("--until: '%s' is no extended regular expression: %s", flag_text("--until"), cause);
    }
    run->program.until = until;
}

/* Before libbench installs its handlers, so that the command still ignores what nohup said to. */
static void find_ignored_signals(sigset_t *ignored)
{
    sigemptyset(ignored);
    struct sigaction action;
    for (int number = 1; number < SIGRTMIN; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(ignored, number);
}

/* ---- The row ---- */

static bool was_interrupted(const struct qb_program_profile *profile)
{
    const int status = profile->status;
    return profile->interruption && profile->end == QB_EXITED &&
           (!WIFSIGNALED(status) || WTERMSIG(status) == profile->interruption);
}

static bool is_crash(int signal)
{
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
           signal == SIGABRT || signal == SIGTRAP;
}

static void describe_end(struct result *result, const struct qb_program_profile *profile)
{
    static const enum ending endings[] = {[QB_EXITED] = ENDED_BY_EXIT,
                                          [QB_MATCHED] = ENDED_BY_UNTIL,
                                          [QB_TIMED_OUT] = ENDED_BY_TIMEOUT};
    const int status = profile->status;
    result->ended_by =
        was_interrupted(profile) || WIFSIGNALED(status) ? ENDED_BY_SIGNAL : endings[profile->end];
    if (WIFSIGNALED(status))
        result->signal = WTERMSIG(status);
    else if (profile->end == QB_EXITED || status != 0)
        result->exit_status = WEXITSTATUS(status);
}

static void judge_end(struct lb_case *self, const struct profile_run *run)
{
    const struct qb_program_profile *profile = &run->profile;
    const int status = profile->status;
    lb_leave_untimed(self, "a program's output cannot be checked, so it gets no time");
    if (was_interrupted(profile))
        lb_set_context(run->session.suite, CONTEXT_KEY(interrupted), "true");
    else if (WIFSIGNALED(status))
        lb_reject(self, "the command %s: %s%s",
                  is_crash(WTERMSIG(status)) ? "crashed" : "was ended by a signal",
                  strsignal(WTERMSIG(status)),
                  WTERMSIG(status) == SIGKILL ? " (out of memory?)" : "");
    else if (status != 0)
        lb_reject(self, "the command exited with status %d", WEXITSTATUS(status));
    else if (run->program.until && profile->end != QB_MATCHED)
        lb_reject(self, "no line of its output matched --until before %s",
                  profile->end == QB_EXITED ? "the command ended" : "the timeout");
}

static void describe_memory(struct result *result, const struct qb_program_profile *profile)
{
    struct qb_rss rss = profile->last;
    rss.peak = profile->most.peak;
    const struct footprint footprint = {
        .heap = profile->has_heap ? &profile->heap : NULL,
        .sites = &profile->sites,
        .heap_fault = profile->heap_fault.message,
        /* The awaited line may have been its last. */
        .has_exited = profile->end == QB_EXITED || profile->heap.requested.live == 0,
        .rss = rss.peak ? &rss : NULL,
        .timed = profile->threads,
        .profiled = profile->threads,
        .timed_count = profile->thread_count,
        .profiled_count = profile->thread_count,
    };
    footprint_describe(result, &footprint);
    if (profile->has_rss)
        result->rss_timeline = footprint_timeline(profile->points, profile->point_count);
    else /* it ended too soon for a reading */
        result->rss_anonymous_bytes = result->rss_file_bytes = NAN;
    if (!profile->has_heap) {
        result->warning = shareable(profile->heap_fault.message);
        return;
    }
    result->processes = (double)profile->heap.process_count;
    result->profiler_bytes = (double)profile->heap.own_bytes;
}

static void run_command(struct lb_state *state)
{
    struct profile_run *run = state->user;
    struct qb_error error;
    openmp_restore_environment();
    if (!qb_profile_program(&run->program, &run->profile, tell, &error))
        die("%s", error.message);
    describe_memory(run->result, &run->profile);
    describe_end(run->result, &run->profile);
    judge_end(state->self, run);
    result_observe(run->result, state->self);
    budget_judge(run->result);
    result_write(run->result, state->self);
}

static void add_row(struct profile_run *run)
{
    struct result *result = run->result = result_new(interned("load/profile/%s", run->name));
    result->backend = "profile";
    result->policy = run->name;
    result->baseline = truth_of(false);
    result->program = basename(run->program.words[0]);
    footprint_describe_model(result, &run->session.model);
    for (const struct budget_flag *flag = budget_flags; flag < budget_flags + BUDGET_FLAGS; flag++)
        footprint_limit(result, flag, flag_number(flag->name));
    lb_add(run->session.suite, &(struct lb_spec){.name = result->name,
                                                 .body = run_command,
                                                 .user = run,
                                                 .exact_name = true,
                                                 .needs_verdict = true,
                                                 .iterations = 1,
                                                 .repetitions = 1});
}

static int run_row(struct profile_run *run)
{
    struct lb_suite *suite = run->session.suite;
    g_autoptr(GPtrArray) results = g_ptr_array_new();
    g_ptr_array_add(results, run->result);
    lb_set_quiet(suite);
    const int status = lb_run(suite).exit_status;
    if (run->result->outcome != OUTCOME_ABSENT)
        summarize(suite, stderr);
    if (status == LB_EXIT_BAD_INPUT)
        tell("%s", lb_error(suite));
    else if (status == LB_EXIT_REJECTED)
        tell("%s", run->result->reason);
    else if (was_interrupted(&run->profile))
        return LB_EXIT_SIGNAL + run->profile.interruption;
    return status == LB_EXIT_OK ? enforce_budgets(status, results) : status;
}

int command_profile(int argc, char **argv)
{
    static struct profile_run run;
    char profiler[PATH_MAX];
    regex_t until;
    int own = 1; /* the words before "--" */
    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    program_path(PROFILER_PATH, profiler);
    run.program = (struct qb_program){.words = argv + own + (own < argc), .profiler = profiler};
    find_ignored_signals(&run.program.ignored);

    if (session_begin(&run.session, "profile", NULL, own, argv) > 0)
        die("unexpected argument '%s'; the command goes after --", argv[1]);
    read_request(&run, &until);
    session_open(&run.session);
    session_open_model(&run.session);
    add_row(&run);

    const int status = run_row(&run);

    result_free(run.result);
    if (run.program.until)
        regfree(&until);
    session_end(&run.session);
    return status;
}
