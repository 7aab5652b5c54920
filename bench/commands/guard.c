/* quantbench guard: runs `load` or `profile`, adds the run to a history, and reports on that. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/base/openmp.h"
#include "bench/base/outputs.h"
#include "bench/base/paths.h"
#include "bench/commands/commands.h"
#include "bench/commands/guard_folder.h"
#include "bench/commands/summary.h"
#include "bench/report/report.h"
#include "bench/results/history.h"
#include "bench/results/write.h"

#define RESULT_FILE "result.json"

/* ---- The command line ---- */

struct request {
    GPtrArray *flags; /* for the measurement */
    char **command;   /* from "--" on; empty without one */
};

static bool is_own(const char *word)
{
    return flag_find("guard", word) || flag_spells(word, "--help") || flag_spells(word, "-h") ||
           flag_spells(word, "--version");
}

static void check_flag(const char *word, bool has_command)
{
    if (flag_spells(word, "--benchmark_out"))
        die("--benchmark_out: the run goes to " RESULT_FILE " in the folder of --output");
    if (g_str_has_prefix(word, "--") && !g_str_has_prefix(word, "--benchmark_") && !is_own(word) &&
        !flag_find("load", word) && !flag_find("profile", word))
        flag_refuse(has_command ? "guard profile" : "guard load", word);
    if (has_command && flag_find("load", word) && !flag_find("profile", word))
        die("%s is for load policies: give those or a command, not both",
            flag_find("load", word)->name);
    if (!has_command && flag_find("profile", word) && !flag_find("load", word))
        die("%s is for a command, which goes after --", flag_find("profile", word)->name);
}

/* Parses our own flags, and keeps the other words as they are. */
static struct request read_request(int argc, char **argv)
{
    int end = 1, own = 1;
    while (end < argc && strcmp(argv[end], "--") != 0)
        end++;
    const struct request request = {g_ptr_array_new(), argv + end};
    bool is_ours = false, awaits_value = false;
    for (int i = 1; i < end; i++) {
        const struct flag *flag = awaits_value ? NULL : flag_find(NULL, argv[i]);
        if (!awaits_value) {
            is_ours = is_own(argv[i]);
            check_flag(argv[i], end < argc);
        }
        awaits_value = flag && flag->argument && !strchr(argv[i], '=');
        if (is_ours)
            argv[own++] = argv[i];
        else
            g_ptr_array_add(request.flags, argv[i]);
    }
    flags_parse("guard", own, argv);
    return request;
}

static const char *output_path(const char *name)
{
    return interned_path(flag_text("--output"), name);
}

/* So that nothing is measured in vain. */
static void check_folders(void)
{
    const struct cli_list *others = flag_list("--merge");
    for (size_t i = 0; i < others->count; i++)
        if (!g_file_test(others->items[i], G_FILE_TEST_IS_DIR))
            die("--merge: %s is no folder", others->items[i]);
    output_make_folder(flag_text("--history"));
    output_make_folder(flag_text("--output"));
    output_claim("--output", output_path(RESULT_FILE), OUTPUT_RESULTS);
    output_claim("--output", output_path(REPORT_SUMMARY), OUTPUT_SUMMARY);
    output_claim("--output", output_path(REPORT_PAGE), OUTPUT_PAGE);
}

/* ---- Measuring ---- */

static bool names_commit(const GPtrArray *flags)
{
    FOR_EACH_IN(const char *, word, flags)
        if (g_regex_match_simple("^--commit(=|$)|(^|[=,])commit=", word, G_REGEX_RAW, 0))
            return true;
    return false;
}

static GPtrArray *words_of_measurement(const struct request *request, const char *out)
{
    char program[PATH_MAX];
    program_path("quantbench", program);
    GPtrArray *words = g_ptr_array_new();
    add_text(words, intern(program));
    add_text(words, *request->command ? "profile" : "load");
    add_text(words, interned("--benchmark_out=%s", out));
    if (!*request->command) /* one load shows its memory; the user's own count comes later */
        add_text(words, "--benchmark_repetitions=1");
    if (!names_commit(request->flags))
        add_text(words, "--commit=");
    g_ptr_array_extend(words, request->flags, NULL, NULL);
    for (char **word = request->command; *word; word++)
        add_text(words, *word);
    add_text(words, NULL);
    return words;
}

/* The program has our input and output, and gets the signals that are sent to us; a terminal's keys
 * reach it by themselves. Returns its status as a shell does. */
static int run_in_our_place(char **words)
{
    static const int passed_on[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < QB_COUNT(passed_on); i++)
        sigaddset(&awaited, passed_on[i]);
    signal(SIGCHLD, SIG_DFL); /* if ignored, there would be no status to wait for */
    sigprocmask(SIG_BLOCK, &awaited, &before);
    openmp_restore_environment();
    const pid_t child = fork();
    if (child < 0)
        die("cannot start a process: %s", strerror(errno));
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execv(words[0], words);
        tell("cannot run %s: %s", words[0], strerror(errno));
        _exit(STATUS_BAD_INPUT);
    }
    int status;
    for (siginfo_t info; waitpid(child, &status, WNOHANG) == 0;)
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD &&
            (info.si_code != SI_KERNEL || info.si_signo == SIGHUP))
            kill(child, info.si_signo);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return WIFSIGNALED(status) ? LB_EXIT_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The result file's JSON, or NULL if the measurement was refused or interrupted. */
static json_t *measure(const struct request *request, int *status)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *out = NULL;
    const int file = g_file_open_tmp("quantbench-XXXXXX.json", &out, &error);
    if (file < 0)
        die("%s", error->message);
    close(file);
    g_autoptr(GPtrArray) words = words_of_measurement(request, out);
    *status = run_in_our_place((char **)words->pdata);
    json_t *document = *status <= STATUS_BAD_INPUT ? json_load_file(out, 0, NULL) : NULL;
    unlink(out);
    return document;
}

/* ---- Keeping and reporting ---- */

static void add_to_job_summary(const char *markdown)
{
    const char *path = getenv("GITHUB_STEP_SUMMARY");
    FILE *summary = path && *path ? fopen(path, "ae") : NULL;
    if (summary) {
        fputs(markdown, summary);
        fclose(summary);
    }
}

static int hold_to_growth(const struct run *run, const GPtrArray *earlier, json_t *document,
                          int status)
{
    limit_growth(run, earlier, flag_number("--max-heap-growth"));
    bool is_applied = false;
    FOR_EACH_IN(const struct result *, load, run->results) {
        result_rewrite(load, document);
        is_applied |= load->growth_budget != 0;
    }
    if (is_applied)
        return enforce_budgets(status, run->results);
    tell("--max-heap-growth: the budget cannot be checked: it holds for no load of this run");
    return status ? status : STATUS_BAD_INPUT;
}

/* The report's own status 1 may be an earlier run's rejection, which failed that run. */
static int report(const struct guard_folder *history, const char *result, int status)
{
    const int own = report_write(history->runs, history->warnings, flag_text("--output"));
    struct qb_output output;
    output_open(&output, output_path(RESULT_FILE), OUTPUT_RESULTS);
    fputs(result, output.stream);
    output_commit(&output, OUTPUT_RESULTS);
    g_autofree char *summary = NULL;
    if (g_file_get_contents(output_path(REPORT_SUMMARY), &summary, NULL, NULL))
        add_to_job_summary(summary);
    return status == STATUS_OK && own == STATUS_BAD_INPUT ? own : status;
}

/* The history stays locked until the report is written, which guards may share too. */
static int keep(struct run *run, json_t *document, int status)
{
    struct guard_folder history = guard_folder_open(flag_text("--history"));
    const struct cli_list *others = flag_list("--merge");
    for (size_t i = 0; i < others->count; i++)
        guard_folder_merge(&history, others->items[i]);
    if (flag_given("--max-heap-growth"))
        status = hold_to_growth(run, history.runs, document, status);
    g_autofree char *text = json_dumps(document, JSON_INDENT(2));
    const char *result = interned("%s\n", text);
    run->is_current = true;
    guard_folder_add(&history, run, result);
    status = report(&history, result, status);
    guard_folder_close(&history);
    return status;
}

int command_guard(int argc, char **argv)
{
    static struct request request;
    request = read_request(argc, argv);
    check_folders();
    int status;
    struct qb_error error;
    json_t *document = measure(&request, &status);
    struct run *run = document ? run_from_json(document, &error) : NULL;
    if (run && run->results->len) {
        status = keep(run, document, status);
    } else {
        if (status == STATUS_OK)
            tell("nothing was measured");
        status = status ? status : STATUS_BAD_INPUT;
        add_to_job_summary(interned("**quantbench measured nothing.** It ended with status %d; the "
                                    "job's log has the cause.\n",
                                    status));
        g_clear_pointer(&run, run_free);
    }
    json_decref(document);
    return status;
}
