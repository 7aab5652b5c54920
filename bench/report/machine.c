/* Where a run was measured. */
#include "bench/report/sections.h"

void report_origin_facts(GArray *facts, const struct run *run)
{
    add_fact(facts, "CPU", run->context.cpu_model);
    add_fact(facts, "Model", run->model);
    add_fact(facts, "Commit", run->commit);
}

void report_machine_facts(GArray *facts, const struct run *run)
{
    const struct context *context = &run->context;
    const struct fact rows[] = {
        {"CPU", context->cpu_model},
        {"Features", context->cpu_features},
        {"Usable cores", context->usable_cores},
        {"Caches", run->caches},
        {"Linux", context->kernel_release},
        {"Page size", context->page_size},
        {"Transparent huge pages", context->transparent_hugepages},
        {"Date", context->date},
        {"Commit", run->commit},
        {"quantbench", context->quantbench_version},
        {"quantbench's commit", context->quantbench_commit},
        {"Compiler", context->compiler},
        {"Model", context->model},
        {"Model fingerprint", context->model_fingerprint},
        {"Seed", context->seed},
    };
    g_array_append_vals(facts, rows, QB_COUNT(rows));
    for (size_t i = 0; i < run->versions->len; i++) {
        const struct version version = g_array_index(run->versions, struct version, i);
        add_fact(facts, interned("Backend %s", version.backend), version.version);
    }
}
