/* `quantbench machine`: the CPU, and its limits at each thread count. */
#include <math.h>
#include <stdio.h>

#include "bench/cli/kernel_flags.h"
#include "bench/commands/commands.h"
#include "bench/host/session.h"
#include "bench/report/document/document.h"
#include "kernels/cpu.h"
#include "profiles/roofline.h"

enum { ATTEMPTS = 10 };

static void print_topology(const struct qb_topology *topology)
{
    char features[256];
    qb_cpu_feature_names(qb_cpu_features(), features, sizeof features);
    printf("CPU       %s\nFeatures  %s\n", topology->cpu_model, features);
    printf("Cores     %zu usable of %zu, %zu logical CPUs, %zu package(s), %zu NUMA node(s)\n",
           topology->usable_cores, topology->cores, topology->cpu_count, topology->packages,
           topology->numa_nodes);
    printf("Caches    L1d %zu KiB, L2 %zu KiB, L3 %zu KiB\n\n", topology->l1d_bytes >> 10,
           topology->l2_bytes >> 10, topology->l3_bytes >> 10);
}

static void add_limits(struct qb_block *table, struct qb_roofline *roofline,
                       const struct qb_tier *tier, size_t threads)
{
    const struct qb_probes probes = cli_probes_of(tier);
    struct qb_limits best = {NAN, NAN, NAN, NAN};
    for (size_t i = 0; i < ATTEMPTS; i++) {
        const struct qb_limits limits = qb_roofline_measure(roofline, &probes, threads);
        best = (struct qb_limits){
            fmax(best.read_bytes, limits.read_bytes), fmax(best.f32_flops, limits.f32_flops),
            fmax(best.int8_flops, limits.int8_flops), fmax(best.bf16_flops, limits.bf16_flops)};
    }
    qb_add_cells(table, "%s|%zu|%.1f|%.1f|%.1f", tier->name, threads, best.read_bytes / 1e9,
                 best.f32_flops / 1e9, best.int8_flops / 1e9);
    if (probes.bf16_peak)
        qb_add_cells(table, "%.1f", best.bf16_flops / 1e9);
    else
        qb_add_cells(table, "-");
}

int command_machine(int argc, char **argv)
{
    flags_parse("machine", argc, argv);
    struct qb_topology topology;
    struct qb_error error;
    if (!qb_topology_open(&topology, &error))
        die("%s", error.message);
    const struct cli_values threads = session_threads(&topology);
    const struct cli_values tiers =
        cli_tiers(flag_given("--isa") ? flag_text("--isa") : qb_tier_best(qb_cpu_features())->name);

    print_topology(&topology);
    struct qb_document document = {0};
    struct qb_block *table = qb_add_block(&document, QB_TABLE, "%s", "");
    qb_add_columns(table, "tier|>threads|>read GB/s|>f32 GFLOP/s|>int8 GOP/s|>bf16 GFLOP/s");
    struct qb_roofline roofline = {.topology = &topology};
    for (size_t i = 0; i < tiers.count; i++)
        for (size_t j = 0; j < threads.count; j++)
            add_limits(table, &roofline, &qb_tiers[tiers.values[i]], threads.values[j]);
    qb_print_document(stdout, &document);
    qb_roofline_close(&roofline);
    qb_topology_close(&topology);
    return STATUS_OK;
}
