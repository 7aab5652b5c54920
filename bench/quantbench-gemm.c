/* quantbench-gemm: times matrix products that have passed the gate. */
#include <string.h>

#include "bench/commands/summary.h"
#include "bench/gemm/gemm_run.h"
#include "profiles/system.h"

static void open_backends(struct gemm_run *run)
{
    const struct gemm_options *options = &run->options;
    const struct cli_list *names = flag_list("--backends");
    plugins_find(&run->plugins, &backend_kind, names->items, names->count, flag_number("--timeout"),
                 run->session.suite);
    for (size_t i = 0; i < run->plugins.count; i++) {
        const struct plugin *plugin = run->plugins.items[i];
        if (strcmp(plugin->identity.name, "native") == 0)
            run->native = plugin;
        for (size_t cap = 0; cap < options->tiers.count || cap == 0; cap++)
            *(struct gemm_backend *)list_add(&run->backends, sizeof(struct gemm_backend)) =
                (struct gemm_backend){
                    .worker.plugin = plugin,
                    .profiler.plugin = plugin,
                    .cap = options->tiers.count ? &qb_tiers[options->tiers.values[cap]] : NULL,
                    .is_native = plugin == run->native};
    }
}

int main(int argc, char **argv)
{
    static const struct lb_defaults defaults = {
        .min_time = 0.015, .repetitions = 6, .unit = LB_US, .display_median_only = true};
    static struct gemm_run run;
    session_begin(&run.session, "gemm", &defaults, argc, argv);
    gemm_read_options(&run.options);
    session_open(&run.session);
    run.roofline.topology = &run.session.topology;

    /* Workers keep the pages of one ring for the next, as fresh ones cost more than the timing. */
    child_set_allocator("dirty_decay_ms:-1,oversize_threshold:0");
    open_backends(&run);
    /* Each backend may hold a few rings at once, and twice as much while it prepares one. */
    run.ring_bytes =
        qb_uncached_bytes(&run.session.topology, qb_available_memory() / 12 / run.backends.count);
    gemm_add_cases(&run);
    const int status = run_and_summarize(&run.session);

    for (size_t i = 0; i < run.backends.count; i++) {
        struct gemm_backend *backend = run.backends.items[i];
        worker_close(&backend->worker);
        worker_close(&backend->profiler);
    }
    struct list *const lists[] = {&run.plugins, &run.backends, &run.weights, &run.prepared,
                                  &run.rows,    &run.routines, &run.limits};
    for (size_t i = 0; i < QB_COUNT(lists); i++)
        list_free(lists[i]);
    qb_roofline_close(&run.roofline);
    session_end(&run.session);
    return status;
}
