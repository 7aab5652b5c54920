/* quantbench profile: the memory of any program, against a model's floor. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "bench/base/openmp.h"
#include "bench/base/paths.h"
#include "bench/base/text.h"
#include "bench/commands/commands.h"
#include "bench/commands/summary.h"
#include "bench/host/session.h"
#include "bench/load/footprint.h"
#include "profiles/program.h"

struct profile_run {
    struct session session;
    const char *name;
    double limits[MEASURE_COUNT];
    struct qb_program program;
    struct qb_program_profile profile;
    struct qb_rss rss;
    struct footprint footprint;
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
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        run->limits[measure] = flag_number(budget_flags[measure]);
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

static void judge_end(struct lb_case *self, const struct profile_run *run)
{
    static const char *const ends[] = {
        [QB_EXITED] = "exit", [QB_MATCHED] = "until", [QB_TIMED_OUT] = "timeout"};
    const struct qb_program_profile *profile = &run->profile;
    const int status = profile->status;
    lb_key_string(self, "ended_by",
                  was_interrupted(profile) || WIFSIGNALED(status) ? "signal" : ends[profile->end]);
    if (WIFSIGNALED(status))
        lb_key_integer(self, "signal", WTERMSIG(status));
    else if (profile->end == QB_EXITED || status != 0)
        lb_key_integer(self, "exit_status", WEXITSTATUS(status));

    lb_leave_untimed(self, "a program's output cannot be checked, so it gets no time");
    if (was_interrupted(profile))
        lb_set_context(run->session.suite, "interrupted", "true");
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

/* As the JVM and Python do, a runtime may map large regions and deal them out itself. */
static void note_own_allocator(struct lb_case *self, const struct qb_heap_profile *heap)
{
    const uint64_t mapped = heap->requested.peak - heap->blocks.peak;
    if (mapped <= heap->requested.peak / 4)
        return;
    char *text = NULL;
    text_append(&text,
                "measured, but at least %s of its peak was mapped without malloc(). That counts "
                "whole, used or not: the profile cannot see what is kept inside",
                text_size((double)mapped));
    lb_key_string(self, "heap", text);
    free(text);
}

static void describe(struct lb_case *self, struct profile_run *run)
{
    const struct qb_program_profile *profile = &run->profile;
    run->rss = profile->last;
    run->rss.peak = profile->most.peak;
    run->footprint = (struct footprint){
        .floor_bytes = footprint_floor(&run->session.model),
        .heap = profile->has_heap ? &profile->heap : NULL,
        .sites = &profile->sites,
        .heap_fault = profile->heap_fault.message,
        .rss = run->rss.peak ? &run->rss : NULL,
        .timed = profile->threads,
        .profiled = profile->threads,
        .timed_count = profile->thread_count,
        .profiled_count = profile->thread_count,
    };
    footprint_describe(self, &run->footprint);
    if (profile->has_rss) {
        footprint_key_timeline(self, "rss_timeline", profile->points, profile->point_count);
    } else { /* it ended too soon for a reading */
        lb_key_json(self, "rss_anonymous_bytes", NULL);
        lb_key_json(self, "rss_file_bytes", NULL);
    }
    if (profile->has_heap && !*profile->heap_fault.message)
        note_own_allocator(self, &profile->heap);
    if (profile->has_heap) {
        lb_key_integer(self, "processes", (int64_t)profile->heap.process_count);
        lb_key_integer(self, "profiler_bytes", (int64_t)profile->heap.own_bytes);
    } else {
        lb_key_string(self, "warning", profile->heap_fault.message);
    }
}

static bool has_budgets(const struct lb_case *self, const struct profile_run *run)
{
    return lb_case_outcome(self) == LB_UNTIMED && !was_interrupted(&run->profile);
}

static void run_command(struct lb_state *state)
{
    struct profile_run *run = state->user;
    struct qb_error error;
    openmp_restore_environment();
    if (!qb_profile_program(&run->program, &run->profile, tell, &error))
        die("%s", error.message);
    describe(state->self, run);
    judge_end(state->self, run);
    if (has_budgets(state->self, run))
        budget_describe(state->self, &run->footprint, run->limits);
}

static struct lb_case *add_row(struct profile_run *run)
{
    char *name = NULL;
    text_append(&name, "load/profile/%s", run->name);
    struct lb_case *self = lb_add(run->session.suite, &(struct lb_spec){.name = name,
                                                                        .body = run_command,
                                                                        .user = run,
                                                                        .exact_name = true,
                                                                        .needs_verdict = true,
                                                                        .iterations = 1,
                                                                        .repetitions = 1});
    free(name);
    lb_key_string(self, "backend", "profile");
    lb_key_string(self, "policy", run->name);
    lb_key_bool(self, "baseline", false);
    lb_key_string(self, "program", basename(run->program.words[0]));
    footprint_describe_model(self, &run->session.model);
    return self;
}

static int run_row(struct profile_run *run)
{
    struct lb_suite *suite = run->session.suite;
    const struct lb_case *self = add_row(run);
    lb_set_quiet(suite);
    const int status = lb_run(suite).exit_status;
    if (lb_case_outcome(self) != LB_NOT_RUN)
        summarize(suite, stderr);
    if (status == LB_EXIT_BAD_INPUT)
        tell("%s", lb_error(suite));
    else if (status == LB_EXIT_REJECTED)
        tell("%s", lb_case_reason(self));
    else if (was_interrupted(&run->profile))
        return LB_EXIT_SIGNAL + run->profile.interruption;
    else if (status == LB_EXIT_OK && has_budgets(self, run))
        return (int)budget_enforce(self, &run->footprint, run->limits);
    return status;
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

    const int status = run_row(&run);

    if (run.program.until)
        regfree(&until);
    session_end(&run.session);
    return status;
}
