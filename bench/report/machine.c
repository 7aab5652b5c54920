/* Where a run was measured. */
#include "bench/report/sections.h"

void report_origin_facts(struct facts *facts, const struct run *run)
{
    add_fact(facts, "CPU", run->context.cpu_model);
    add_fact(facts, "Model", run->model);
    add_fact(facts, "Commit", run->commit);
}

void report_machine_facts(struct facts *facts, const struct run *run)
{
    const struct context *context = &run->context;
    add_fact(facts, "CPU", context->cpu_model);
    add_fact(facts, "Features", context->cpu_features);
    add_fact(facts, "Usable cores", context->usable_cores);
    add_fact(facts, "Caches", run->caches);
    add_fact(facts, "Linux", context->kernel_release);
    add_fact(facts, "Page size", context->page_size);
    add_fact(facts, "Transparent huge pages", context->transparent_hugepages);
    add_fact(facts, "Date", context->date);
    add_fact(facts, "Commit", run->commit);
    add_fact(facts, "quantbench", context->quantbench_version);
    add_fact(facts, "quantbench's commit", context->quantbench_commit);
    add_fact(facts, "Compiler", context->compiler);
    add_fact(facts, "Model", context->model);
    add_fact(facts, "Model fingerprint", context->model_fingerprint);
    add_fact(facts, "Seed", context->seed);
    for (size_t i = 0; i < run->versions->len; i++) {
        const struct version version = g_array_index(run->versions, struct version, i);
        add_fact(facts, interned("Backend %s", version.backend), version.version);
    }
}
