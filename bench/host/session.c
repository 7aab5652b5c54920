#include "bench/host/session.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "bench/anatomy/scan.h"
#include "bench/base/outputs.h"
#include "bench/base/text.h"
#include "bench/host/project.h"
#include "bench/libbench/progress.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "kernels/tier.h"
#include "loaders/default_model.h"
#include "profiles/system.h"

#ifndef QB_COMMIT
#define QB_COMMIT "unknown"
#endif

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "gcc " __VERSION__
#endif

enum { PRECISION_SECONDS = 300 }; /* after which --precision alone adds no rounds */

static_assert((int)QB_MAX_SWEEP <= (int)CLI_MAX_ITEMS,
              "the default sweep is a list like any other");
static_assert((int)CLI_MAX_THREADS <= (int)QB_MAX_WATCHED_THREADS, "every thread is watched");

void session_show_progress(void)
{
    before_telling = lb_progress_hide;
    lb_progress_begin(flag_given("--max-time") ? flag_number("--max-time") : INFINITY);
}

size_t session_begin(struct session *session, const char *command,
                     const struct lb_defaults *defaults, int argc, char **argv)
{
    *session = (struct session){.suite = lb_suite_new(defaults)};
    session->rows = rows_new(session->suite);
    if (!lb_parse_flags(session->suite, &argc, argv))
        die("%s", lb_error(session->suite));
    const size_t operands = flags_parse(command, argc, argv);
    const struct cli_list *models = flag_list("--model");
    session->model_flag = models->count ? models->items[0] : flag_text("--model");
    if (flag_given("--max-time"))
        lb_limit_time(session->suite, flag_number("--max-time"));
    if (command_find(command)->takes_google_flags && !lb_is_listing(session->suite))
        session_show_progress();
    return operands;
}

struct cli_values session_threads(const struct qb_topology *topology)
{
    struct cli_values threads = flag_integers("--threads");
    if (!threads.count) {
        threads.count = qb_topology_sweep(topology, threads.values);
        return threads;
    }
    size_t most = 0;
    for (size_t i = 0; i < threads.count; i++)
        most = qb_max(most, threads.values[i]);
    if (most > topology->cpu_count)
        tell("warning: %zu threads, but this process may use only %zu CPU%s: they will take "
             "turns, and those rows are marked as disturbed",
             most, topology->cpu_count, text_plural((double)topology->cpu_count));
    else if (topology->quota > 0 && (double)most > topology->quota)
        tell("warning: %zu threads, but the cgroup's quota is %g CPUs: they will be throttled",
             most, topology->quota);
    return threads;
}

static void plan_rounds(struct session *session)
{
    session->rows.cpus = session->topology.cpu_count;
    session->rows.precision = flag_number("--precision");
    if (flag_given("--precision") || flag_given("--max-time"))
        lb_extend_rounds(session->suite, row_needs_more,
                         flag_given("--max-time") ? INFINITY : PRECISION_SECONDS, INFINITY);
    else
        lb_extend_rounds(session->suite, row_needs_more, INFINITY, session->added_seconds);
}

/* Result files get committed and shared, so they name neither the host nor a directory. */
static void describe_run(const struct session *session)
{
    char features[256], huge_pages[QB_HUGE_PAGE_MODE_SIZE];
    struct utsname kernel;
    uname(&kernel);
    qb_huge_page_mode_under("", huge_pages);
    qb_cpu_feature_names(qb_cpu_features(), features, sizeof features);
    const char *const context[][2] = {
        {"host_name", ""},
        {"executable", program_invocation_short_name},
        {CONTEXT_KEY(quantbench_format), "1"},
        {CONTEXT_KEY(quantbench_version), QB_VERSION},
        {CONTEXT_KEY(quantbench_commit), QB_COMMIT},
        {CONTEXT_KEY(compiler), COMPILER},
        {CONTEXT_KEY(cpu_model), session->topology.cpu_model},
        {CONTEXT_KEY(cpu_features), features},
        {CONTEXT_KEY(usable_cores), interned("%zu", session->topology.usable_cores)},
        {CONTEXT_KEY(kernel_release), kernel.release},
        {CONTEXT_KEY(page_size), interned("%d", getpagesize())},
        {CONTEXT_KEY(transparent_hugepages), huge_pages},
        {CONTEXT_KEY(threads_pinned), session->topology.is_this_system ? "true" : "false"},
        {CONTEXT_KEY(seed), interned("%" PRIu64, session->seed)},
    };
    for (size_t i = 0; i < QB_COUNT(context); i++)
        lb_set_context(session->suite, context[i][0], context[i][1]);
    const char *commit = lb_context(session->suite, CONTEXT_KEY(commit));
    if (!lb_is_listing(session->suite))
        project_describe(session->suite, flag_given("--commit") ? flag_text("--commit") : commit);
    if (!commit)
        lb_set_context(session->suite, CONTEXT_KEY(commit), QB_COMMIT);
}

static void set_heading(const struct session *session)
{
    const size_t cores = session->topology.usable_cores;
    lb_set_heading(session->suite,
                   interned("quantbench " QB_VERSION "%s%s on %s (%s, %zu core%s)",
                            *session->model_path ? ": " : "", basename(session->model_path),
                            session->topology.cpu_model, qb_tier_best(qb_cpu_features())->name,
                            cores, text_plural((double)cores)));
}

void session_open(struct session *session)
{
    struct qb_error error;
    session->seed = flag_text("--seed") ? flag_integer("--seed") : 1;
    if (!qb_topology_open(&session->topology, &error))
        die("%s", error.message);
    session->threads = session_threads(&session->topology);
    lb_set_seed(session->suite, session->seed);
    plan_rounds(session);
    describe_run(session);
    set_heading(session);
    if (!lb_is_listing(session->suite))
        output_claim("--benchmark_out", lb_out_path(session->suite), OUTPUT_RESULTS);
}

void session_add_file(struct session *session, const struct qb_gguf *model)
{
    sources_watch(&session->rows.sources, model);
    const char *warning = scan_warning(model),
               *others = lb_context(session->suite, CONTEXT_KEY(model_warning));
    if (!warning || !*warning || (others && strstr(others, warning)))
        return;
    g_autofree char *all = others ? g_strjoin(" ", others, warning, NULL) : g_strdup(warning);
    lb_set_context(session->suite, CONTEXT_KEY(model_warning), all);
}

void session_open_model(struct session *session)
{
    struct qb_error error;
    char fingerprint[QB_FINGERPRINT_SIZE];
    if (!session->model_flag) {
        if (!qb_default_model(session->model_path, tell, &error))
            die("%s", error.message);
    } else if (snprintf(session->model_path, PATH_MAX, "%s", session->model_flag) >= PATH_MAX) {
        die("--model: the path is longer than %d bytes", PATH_MAX - 1);
    }
    if (!qb_gguf_open(&session->model, session->model_path, &error) ||
        !qb_gguf_fingerprint(&session->model, fingerprint, &error))
        die("%s", error.message);
    session_add_file(session, &session->model);
    lb_set_context(session->suite, CONTEXT_KEY(model), basename(session->model_path));
    lb_set_context(session->suite, CONTEXT_KEY(model_fingerprint), fingerprint);
    set_heading(session);
}

void session_end(struct session *session)
{
    lb_suite_free(session->suite);
    rows_free(&session->rows);
    qb_gguf_close(&session->model);
    qb_topology_close(&session->topology);
}
