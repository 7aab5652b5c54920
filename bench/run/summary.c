/* A run's answers on one screen. */
#include <math.h>
#include <string.h>

#include "bench/cli/flags.h"
#include "bench/libbench/libbench.h"
#include "bench/run/run.h"
#include "kernels/memory.h"
#include "plots/series.h"

enum { REJECTIONS_SHOWN = 3 };

struct cell {
    char text[32];
};

static struct cell cell_of(enum qb_outcome outcome, double value, int decimals)
{
    struct cell cell = {"not measured"};
    if (outcome == QB_REJECTED || outcome == QB_SKIPPED)
        snprintf(cell.text, sizeof cell.text, "%s",
                 outcome == QB_REJECTED ? "REJECTED" : "skipped");
    else if (isfinite(value))
        snprintf(cell.text, sizeof cell.text, "%.*f", decimals, value);
    return cell;
}

static struct cell rate_of(const struct qb_series *series)
{
    return cell_of(series->outcome, qb_gigaflops(series).median, 1);
}

static struct lb_ratio speedup(const struct qb_series *series, const struct qb_series *baseline)
{
    return lb_paired_ratio(baseline->seconds, series->seconds,
                           qb_min(series->rounds, baseline->rounds));
}

static void compare_int8(const struct qb_results *results, struct qb_query workload, bool *headed)
{
    struct qb_query sides[] = {qb_side_of(workload, QB_INT8), qb_side_of(workload, QB_F16)};
    struct qb_parts shapes = qb_common_shapes(results, sides, QB_COUNT(sides));
    struct qb_parts sweep = qb_split(results, sides[0], QB_BY_THREADS);
    if (!shapes.count || !qb_split(results, sides[1], QB_BY_THREADS).count)
        return;
    for (size_t i = 0; i < sweep.count; i++) {
        if (!*headed) {
            putchar('\n');
            cli_say(
                "int8 (Q8_0) against f16 weights, %s, by total time over the shapes that both have",
                workload.backend);
            cli_say("  %-23s %6s %7s %13s %13s  %s", "", "shapes", "threads", "int8 GFLOP/s",
                    "f16 GFLOP/s", "speed-up [95% interval]");
        }
        *headed = true;
        sides[0].threads = sides[1].threads = sweep.items[i].threads;
        struct qb_series int8 = qb_series_of(results, sides[0], &shapes);
        struct qb_series f16 = qb_series_of(results, sides[1], &shapes);
        cli_say("  %-23s %6zu %7g %13s %13s  %s", i ? "" : qb_name_workload(&workload).text,
                shapes.count, sweep.items[i].threads, rate_of(&int8).text, rate_of(&f16).text,
                lb_format_ratio(speedup(&int8, &f16)).text);
    }
}

/* For each round, the sums of log(seconds) over the cells that both sides passed. */
struct duel {
    size_t cells, rounds;
    double own[QB_MAX_ROUNDS], peer[QB_MAX_ROUNDS];
    struct qb_query closest; /* the cell that is best for the peer */
    double closest_speedup;
};

static void add_cell(struct duel *duel, const struct qb_results *results, struct qb_query cell,
                     const char *own_backend)
{
    struct qb_query sides[] = {cell, cell};
    sides[0].backend = own_backend;
    struct qb_parts shapes = qb_common_shapes(results, sides, QB_COUNT(sides));
    struct qb_series own = qb_series_of(results, sides[0], &shapes);
    struct qb_series peer = qb_series_of(results, sides[1], &shapes);
    if (!shapes.count || own.outcome != QB_PASSED || peer.outcome != QB_PASSED)
        return;
    duel->rounds = qb_min(duel->rounds, qb_min(own.rounds, peer.rounds));
    for (size_t i = 0; i < duel->rounds; i++) {
        duel->own[i] += log(own.seconds[i]);
        duel->peer[i] += log(peer.seconds[i]);
    }
    double ratio = speedup(&own, &peer).value;
    if (!duel->cells++ || ratio < duel->closest_speedup) {
        duel->closest = cell;
        duel->closest_speedup = ratio;
    }
}

static void compare_peer(const struct qb_results *results, struct qb_query workload,
                         const char *own_backend, bool *headed)
{
    struct duel duel = {.rounds = QB_MAX_ROUNDS};
    struct qb_parts types = qb_split(results, workload, QB_BY_TYPE);
    for (size_t i = 0; i < types.count; i++) {
        struct qb_parts sweep = qb_split(results, types.items[i], QB_BY_THREADS);
        for (size_t j = 0; j < sweep.count; j++)
            add_cell(&duel, results, sweep.items[j], own_backend);
    }
    if (!duel.cells)
        return;
    for (size_t i = 0; i < duel.rounds; i++) {
        duel.own[i] = exp(duel.own[i] / (double)duel.cells);
        duel.peer[i] = exp(duel.peer[i] / (double)duel.cells);
    }
    if (!*headed) {
        putchar('\n');
        cli_say("Speed-up of %s over each peer: geometric mean over shared types and thread counts",
                own_backend);
    }
    *headed = true;
    cli_say("  %-8s %-23s %s; least on %s, %g thread%s: %.2fx", workload.backend,
            qb_name_workload(&workload).text,
            lb_format_ratio(lb_paired_ratio(duel.peer, duel.own, duel.rounds)).text,
            duel.closest.type, duel.closest.threads, duel.closest.threads == 1 ? "" : "s",
            duel.closest_speedup);
}

static void summarize_gemm(const struct qb_results *results)
{
    struct qb_query own = qb_own_backend(results);
    struct qb_parts workloads = qb_split(results, own, QB_BY_WORKLOAD);
    bool headed = false;
    for (size_t i = 0; i < workloads.count; i++)
        compare_int8(results, workloads.items[i], &headed);

    struct qb_parts backends = qb_split(results, (struct qb_query){0}, QB_BY_BACKEND);
    headed = false;
    for (size_t i = 0; i < backends.count; i++) {
        if (strcmp(backends.items[i].backend, own.backend) == 0)
            continue;
        workloads = qb_split(results, backends.items[i], QB_BY_WORKLOAD);
        for (size_t j = 0; j < workloads.count; j++)
            compare_peer(results, workloads.items[j], own.backend, &headed);
    }
}

static struct cell ratio_of(const struct qb_policy *policy, const char *key)
{
    return cell_of(policy->outcome, qb_case_number(policy->worst, key), 3);
}

static void summarize_loads(const struct qb_results *results)
{
    struct qb_policies policies = qb_policies_of(results);
    if (!policies.count)
        return;
    putchar('\n');
    cli_say("%-40s %13s %13s %13s", "Memory to load, over the dense f32 size", "peak heap",
            "allocated", "peak RSS");
    for (const struct qb_policy *policy = policies.items; policy < policies.items + policies.count;
         policy++)
        cli_say("  %-38s %13s %13s %13s", policy->name, ratio_of(policy, "peak_ratio").text,
                ratio_of(policy, "allocated_ratio").text, ratio_of(policy, "peak_rss_ratio").text);
}

static size_t summarize_gate(const struct qb_results *results)
{
    size_t tally[QB_REJECTED + 1] = {0}, shown = 0;
    for (size_t i = 0; i < results->count; i++)
        tally[results->cases[i].outcome]++;
    printf("\nGate: %zu passed, %zu rejected, %zu skipped\n", tally[QB_PASSED], tally[QB_REJECTED],
           tally[QB_SKIPPED]);
    for (size_t i = 0; i < results->count; i++) {
        const struct qb_case *item = &results->cases[i];
        const char *reason = qb_case_text(item, "error_message");
        if (item->outcome == QB_REJECTED && shown++ < REJECTIONS_SHOWN) {
            cli_say("  REJECTED %s", item->name);
            cli_say("    %.180s%s", reason, strlen(reason) > 180 ? "..." : "");
        }
    }
    if (shown > REJECTIONS_SHOWN)
        cli_say("  and %zu more; the result files have every reason in full",
                shown - REJECTIONS_SHOWN);
    return shown;
}

size_t run_summarize(const struct qb_results *results)
{
    const char *note = qb_results_context(results, "model_note");
    cli_say("%s on %s", qb_results_model(results), qb_results_context(results, "cpu_model"));
    if (note[0])
        cli_say("Note: %s", note);
    if (qb_results_context(results, "interrupted")[0])
        cli_say("Note: this run was interrupted, so cases are missing");
    summarize_gemm(results);
    summarize_loads(results);
    run_summarize_model(results);
    return summarize_gate(results);
}
