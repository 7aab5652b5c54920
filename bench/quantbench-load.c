/* quantbench-load: checks, times and profiles the ways to load a GGUF model. */
#include <assert.h>
#include <stdlib.h>

#include "bench/commands/summary.h"
#include "bench/load/load_run.h"

static struct cli_values choose_policies(void)
{
    const char *names[LOAD_MAX_POLICIES];
    struct cli_values all = {0};
    assert(qb_policy_count <= LOAD_MAX_POLICIES);
    for (; all.count < qb_policy_count; all.count++) {
        names[all.count] = qb_policies[all.count].name;
        all.values[all.count] = all.count;
    }
    return flag_given("--policies") ? flag_choices("--policies", names, qb_policy_count) : all;
}

/* Everything that can be refused without reading the model. */
static void choose_rows(struct load_run *run)
{
    run->policies = choose_policies();
    run->targets = flag_choices("--target", qb_target_names, QB_TARGET_COUNT);
    run->caches = flag_choices("--page-cache", load_cache_names, QB_COUNT(load_cache_names));
    run->max_memory = flag_given("--max-memory") ? flag_integer("--max-memory") : UINT64_MAX;
    load_read_budgets(run);
    session_open(&run->session);
    const struct cli_list *names = flag_list("--backends");
    run->loaders =
        plugins_find(&loader_kind, names->items, names->count,
                     flag_given("--timeout") ? flag_number("--timeout") : 60, run->session.suite);
}

static void open_model(struct load_run *run)
{
    session_open_model(&run->session);
    const uint64_t floor_bytes = footprint_floor(&run->session.model);
    FOR_EACH_IN(struct plugin *, loader, run->loaders)
        loader->timeout += flag_given("--timeout") ? 0 : (double)floor_bytes / 20e6;
}

static int run_rows(struct load_run *run)
{
    load_add_rows(run);
    load_apply_budgets(run);
    const int status = run_and_summarize(&run->session);
    if (status >= LB_EXIT_SIGNAL || *run->session.rows.sources.loss.message ||
        lb_is_listing(run->session.suite))
        return status;
    return enforce_budgets(status, run->session.rows.results);
}

int main(int argc, char **argv)
{
    const struct lb_defaults defaults = {
        .iterations = 1, .repetitions = 5, .unit = LB_MS, .display_median_only = true};
    load_do_inherited_job(argc, argv);
    struct load_run run = {0};
    session_begin(&run.session, "load", &defaults, argc, argv);
    choose_rows(&run);
    open_model(&run);

    int status = run_rows(&run);

    g_ptr_array_unref(run.rows);
    g_ptr_array_unref(run.loaders);
    session_end(&run.session);
    return status;
}
