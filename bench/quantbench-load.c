/* quantbench-load: checks, times and profiles the ways to load a GGUF model. */
#include <assert.h>
#include <stdlib.h>

#include "bench/load/load_run.h"
#include "bench/report/report.h"

/* The flags as typed, or NULL. */
struct arguments {
    const char *policies, *targets, *caches, *backends, *max_memory, *timeout;
    const char *budgets[MEASURE_COUNT];
};

static void parse_arguments(struct session *session, struct arguments *given, int argc, char **argv)
{
    const struct cli_flag flags[] = {
        CLI_SESSION_FLAGS(*session),
        {"--policies", "-p", "LIST",
         "packed, mmap, repack, nbits, f32, f16, bf16, and the baselines whole-file, copy and "
         "boxed "
         "(default: all; boxed only on a small file)",
         &given->policies},
        {"--target", NULL, "LIST", "where repacked blocks will be used: cpu (default), device",
         &given->targets},
        {"--page-cache", NULL, "LIST", "the file's state before a load: warm (default), cold",
         &given->caches},
        {"--backends", NULL, "LIST",
         "native, ggml, or a loader plug-in's path (default: native, and ggml if it is built)",
         &given->backends},
        {budget_flags[PEAK_RATIO], NULL, "LIST",
         "fail if peak heap over the dense f32 size is above this: one limit for all policies, or "
         "f32=1.02,packed=0.16",
         &given->budgets[PEAK_RATIO]},
        {budget_flags[RSS_RATIO], NULL, "LIST", "the same for peak RSS",
         &given->budgets[RSS_RATIO]},
        {budget_flags[TRANSIENT_BYTES], NULL, "LIST",
         "the same for the heap's peak less what stays: 1M, or f32=512K",
         &given->budgets[TRANSIENT_BYTES]},
        {"--max-memory", NULL, "SIZE", "skip loads that need more (default: what is available)",
         &given->max_memory},
        {"--timeout", NULL, "SECONDS",
         "reject a load that takes longer (default: 60, and 1 for every 20 MB of dense f32)",
         &given->timeout},
        {0},
    };
    const struct cli_command command = {
        .usage = "quantbench-load [--model FILE] [FLAG...]",
        .summary = "Loads a GGUF model by each policy, checks every load bit for bit, and reports "
                   "its time and\nits memory against the floor: the model's size as dense f32.",
        .flags = flags,
        .examples = "quantbench-load --model model.gguf\n"
                    "quantbench-load --policies packed,mmap --page-cache warm,cold --threads 1\n"
                    "quantbench-load --max-peak-ratio f32=1.02 --benchmark_out=load.json\n"
                    "quantbench-load --backends native,./mine.so --policies f32",
        .max_operands = 1,
        .more_help = lb_print_help,
    };
    if (cli_parse(&command, argc, argv) == 0)
        return;
    if (session->model_flag)
        die("unexpected argument '%s' beside --model", argv[1]);
    session->model_flag = argv[1];
}

static struct cli_values choose_policies(const char *list)
{
    const char *names[LOAD_MAX_POLICIES];
    struct cli_values all = {0};
    assert(qb_policy_count <= LOAD_MAX_POLICIES);
    for (; all.count < qb_policy_count; all.count++) {
        names[all.count] = qb_policies[all.count].name;
        all.values[all.count] = all.count;
    }
    return list ? cli_choices("--policies", list, names, qb_policy_count) : all;
}

/* Everything that can be refused without reading the model. */
static void choose_rows(struct load_run *run, const struct arguments *given)
{
    run->policies = choose_policies(given->policies);
    run->policies_asked_for = given->policies != NULL;
    run->targets = cli_choices("--target", given->targets ? given->targets : "cpu", qb_target_names,
                               QB_TARGET_COUNT);
    run->targets_asked_for = given->targets != NULL;
    run->caches = cli_choices("--page-cache", given->caches ? given->caches : "warm",
                              load_cache_names, QB_COUNT(load_cache_names));
    run->max_memory = given->max_memory ? cli_bytes("--max-memory", given->max_memory) : UINT64_MAX;
    const double timeout = given->timeout ? cli_number("--timeout", given->timeout, 0.1, 1e9) : 60;
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        load_parse_budget(run, measure, given->budgets[measure]);
    session_open(&run->session);
    struct cli_list names = {0};
    if (given->backends)
        cli_split("--backends", given->backends, &names);
    plugins_find(&run->loaders, &loader_kind, names.items, names.count, timeout,
                 run->session.suite);
}

static void open_model(struct load_run *run, const struct arguments *given)
{
    session_open_model(&run->session);
    run->size = qb_model_size(&run->session.model);
    const uint64_t floor_bytes = footprint_floor(&run->session.model);
    for (size_t i = 0; !given->timeout && i < run->loaders.count; i++)
        ((struct plugin *)run->loaders.items[i])->timeout += (double)floor_bytes / 20e6;
}

static void summarize(struct qb_document *document, const struct qb_results *results)
{
    report_loads(document, results);
    report_call_sites(document, results);
    report_fills(document, results);
    report_pairs(document, results);
}

static int run_rows(struct load_run *run)
{
    load_add_rows(run);
    const int status = session_run(&run->session, summarize);
    if (status >= LB_EXIT_SIGNAL || *run->session.rows.sources.loss.message ||
        lb_is_listing(run->session.suite))
        return status;
    const int budget_status = (int)load_enforce_budgets(run);
    return budget_status > status ? budget_status : status;
}

int main(int argc, char **argv)
{
    const struct lb_defaults defaults = {
        .iterations = 1, .repetitions = 5, .unit = LB_MS, .display_median_only = true};
    load_do_inherited_job(argc, argv);
    struct load_run run = {0};
    struct arguments given = {0};
    session_begin(&run.session, &defaults, &argc, argv);
    parse_arguments(&run.session, &given, argc, argv);
    choose_rows(&run, &given);
    open_model(&run, &given);

    int status = run_rows(&run);

    load_free_rows(&run);
    list_free(&run.loaders);
    session_end(&run.session);
    return status;
}
