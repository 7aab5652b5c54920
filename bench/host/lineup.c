#include "bench/host/lineup.h"

#include <math.h>
#include <string.h>

#include "bench/cli/kernel_flags.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "profiles/process.h"
#include "profiles/system.h"

enum { MAX_COPIES = 8192 };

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

const char *const warmth_names[WARMTH_COUNT] = {"hot", "cold"};

void lineup_open(struct lineup *lineup, struct session *session)
{
    const struct cli_values tiers = cli_tiers(flag_text("--isa"));
    const struct cli_list *names = flag_list("--backends");
    *lineup = (struct lineup){.session = session,
                              .contenders = g_ptr_array_new_with_free_func(g_free),
                              .roofline.topology = &session->topology,
                              .limits = g_ptr_array_new_with_free_func(g_free),
                              .memory = g_ptr_array_new_with_free_func(g_free)};
    /* Workers keep the pages of one ring for the next, as fresh ones cost more than the timing. */
    child_set_allocator("dirty_decay_ms:-1,oversize_threshold:0");
    lineup->plugins = plugins_find(&backend_kind, names->items, names->count,
                                   flag_number("--timeout"), session->suite);
    FOR_EACH_IN(const struct plugin *, plugin, lineup->plugins) {
        if (strcmp(plugin->identity.name, "native") == 0)
            lineup->native = plugin;
        for (size_t cap = 0; cap < tiers.count || cap == 0; cap++) {
            const struct contender contender = {.worker.plugin = plugin,
                                                .profiler.plugin = plugin,
                                                .cap = tiers.count ? &qb_tiers[tiers.values[cap]]
                                                                   : NULL,
                                                .is_native = plugin == lineup->native};
            g_ptr_array_add(lineup->contenders, g_memdup2(&contender, sizeof contender));
        }
    }
    /* Each backend may hold a few rings at once, and twice as much while it prepares one. */
    lineup->ring_bytes =
        qb_uncached_bytes(&session->topology, qb_available_memory() / 12 / lineup->contenders->len);
}

void lineup_close(struct lineup *lineup)
{
    FOR_EACH_IN(struct contender *, contender, lineup->contenders) {
        worker_close(&contender->worker);
        worker_close(&contender->profiler);
    }
    g_ptr_array_unref(lineup->contenders);
    g_ptr_array_unref(lineup->limits);
    g_ptr_array_unref(lineup->memory);
    g_ptr_array_unref(lineup->plugins);
    qb_roofline_close(&lineup->roofline);
}

void *lineup_keep(struct lineup *lineup, const void *value, size_t size)
{
    void *copy = g_memdup2(value, size);
    g_ptr_array_add(lineup->memory, copy);
    return copy;
}

size_t lineup_copies(const struct lineup *lineup, enum warmth warmth, size_t bytes)
{
    const size_t ring = warmth == WARMTH_COLD ? lineup->ring_bytes : 1;
    return qb_min(qb_divide_up(ring, qb_max(bytes, 1)), MAX_COPIES);
}

static struct qb_limits current_limits(struct lineup *lineup, const struct qb_tier *tier,
                                       size_t threads)
{
    struct measured *latest = NULL;
    FOR_EACH_IN(struct measured *, known, lineup->limits)
        if (known->tier == tier && known->threads == threads)
            latest = known;
    if (latest && qb_wall_seconds() - latest->when < fresh_seconds)
        return latest->limits;
    if (!latest)
        g_ptr_array_add(lineup->limits, latest = g_new(struct measured, 1));
    const struct qb_probes probes = cli_probes_of(tier);
    const struct qb_limits limits = qb_roofline_measure(&lineup->roofline, &probes, threads);
    *latest = (struct measured){tier, threads, qb_wall_seconds(), limits};
    return limits;
}

/* Rounding to bf16 lets a kernel use the bf16 instructions, which not every CPU runs faster. */
static double peak_for(enum qb_rounding operands, const struct qb_limits *limits)
{
    return operands == QB_ROUND_INT8   ? limits->int8_flops
           : operands == QB_ROUND_BF16 ? fmax(limits->bf16_flops, limits->f32_flops)
                                       : limits->f32_flops;
}

void lineup_count_rates(struct lineup *lineup, const struct contender *contender,
                        struct effort effort, struct turn *turn)
{
    const struct qb_tier *tier = contender->cap ? contender->cap : qb_tier_best(qb_cpu_features());
    const struct qb_limits limits = current_limits(lineup, tier, effort.threads);
    struct round *round = &turn->round;
    round->flops_per_second = turn_rate(turn, effort.flops);
    round->bytes_per_second = turn_rate(turn, effort.bytes);
    round->read_bytes_per_second = limits.read_bytes;
    round->f32_peak_flops = limits.f32_flops;
    round->int8_peak_flops = limits.int8_flops;
    if (tier->bf16)
        round->bf16_peak_flops = limits.bf16_flops;
    /* Hot data may come from a cache, so only arithmetic limits it. */
    if (effort.warmth == WARMTH_COLD)
        round->bandwidth_fraction = round->bytes_per_second / limits.read_bytes;
    round->fma_peak_fraction = round->flops_per_second / limits.f32_flops;
    round->roofline_fraction = fmax(round->flops_per_second / peak_for(effort.operands, &limits),
                                    round->bandwidth_fraction);
}

void row_flag_if_warm(const struct row *row)
{
    struct result *result = row->result;
    if (!g_str_equal(result->cache, warmth_names[WARMTH_COLD]) || !result->round_count)
        return;
    result->beats_bandwidth = truth_of(result->median.bandwidth_fraction > warm_threshold);
    if (result->beats_bandwidth.yes)
        lb_add_label(row->self, "faster than memory: not really cold");
}

void contender_warn(struct contender *contender, const struct row *row, const char *warning)
{
    if (!*warning)
        return;
    row->result->warning = intern(warning);
    if (!contender->has_warned)
        lb_note(row->rows->suite, "warning: %s is not at its best: %s", row->backend->identity.name,
                warning);
    contender->has_warned = true;
}
