/* A row's rates against the roofline, probed between its rounds on the same cores. */
#include <math.h>

#include "bench/cli/kernel_flags.h"
#include "bench/gemm/gemm_run.h"
#include "kernels/cpu.h"
#include "profiles/process.h"

/* The rows of a round share a measurement while it is this fresh. */
static const double fresh_seconds = 0.3;

/* How far above the probe a cold row may be by chance. */
static const double warm_threshold = 1.1;

struct measured {
    const struct qb_tier *tier;
    size_t threads;
    double when;
    struct qb_limits limits;
};

static struct qb_limits current_limits(struct gemm_run *run, const struct qb_tier *tier,
                                       size_t threads)
{
    struct measured *latest = NULL;
    for (size_t i = 0; i < run->limits.count; i++) {
        struct measured *known = run->limits.items[i];
        if (known->tier == tier && known->threads == threads)
            latest = known;
    }
    if (latest && qb_wall_seconds() - latest->when < fresh_seconds)
        return latest->limits;
    if (!latest)
        latest = list_add(&run->limits, sizeof *latest);
    const struct qb_probes probes = cli_probes_of(tier);
    const struct qb_limits limits = qb_roofline_measure(&run->roofline, &probes, threads);
    *latest = (struct measured){tier, threads, qb_wall_seconds(), limits};
    return limits;
}

static size_t bytes_read(const struct gemm_row *row, const struct qb_tensor *weights)
{
    return gemm_row_is_in(row, QB_LAYOUT_NBITS)
               ? qb_nbits_bytes(qb_nbits_format_for(weights->type), weights->extents[1],
                                weights->extents[0])
               : weights->bytes;
}

/* Rounding to bf16 lets a kernel use the bf16 instructions, which not every CPU runs faster. */
static double peak_for(const struct gemm_row *row, const struct qb_limits *limits)
{
    const enum qb_rounding x = row->product.plan.declared.x.to;
    return x == QB_ROUND_INT8   ? limits->int8_flops
           : x == QB_ROUND_BF16 ? fmax(limits->bf16_flops, limits->f32_flops)
                                : limits->f32_flops;
}

void gemm_count_rates(const struct gemm_row *row, struct round *round, double seconds)
{
    const struct qb_tensor *weights = &row->product.prepared->weights->tensor;
    const double flops = 2.0 * (double)row->product.m * (double)weights->elements,
                 bytes = (double)bytes_read(row, weights);
    const struct qb_tier *tier =
        row->backend->cap ? row->backend->cap : qb_tier_best(qb_cpu_features());
    const struct qb_limits limits = current_limits(row->run, tier, row->product.threads);

    round->flops_per_second = flops / seconds;
    round->bytes_per_second = bytes / seconds;
    round->read_bytes_per_second = limits.read_bytes;
    round->f32_peak_flops = limits.f32_flops;
    round->int8_peak_flops = limits.int8_flops;
    if (tier->bf16)
        round->bf16_peak_flops = limits.bf16_flops;
    /* Hot weights may come from a cache, so only arithmetic limits them. */
    if (row->cache == GEMM_COLD)
        round->bandwidth_fraction = round->bytes_per_second / limits.read_bytes;
    round->fma_peak_fraction = round->flops_per_second / limits.f32_flops;
    round->roofline_fraction =
        fmax(round->flops_per_second / peak_for(row, &limits), round->bandwidth_fraction);
}

void gemm_flag_warm_row(const struct gemm_row *row)
{
    struct result *result = row->row->result;
    if (row->cache != GEMM_COLD || !result->round_count)
        return;
    result->beats_bandwidth = truth_of(result->median.bandwidth_fraction > warm_threshold);
    if (result->beats_bandwidth.yes)
        lb_add_label(row->row->self, "faster than memory: not really cold");
}
