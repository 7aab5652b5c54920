#include "profiles/roofline.h"

#include <math.h>
#include <omp.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels/memory.h"
#include "profiles/process.h"
#include "profiles/system.h"

enum { MIB = 1 << 20, PIECES = 30, PIECE_ROUNDS = 10000, READ_PER_THREAD = 16 * MIB };

/* No one way of reading is the fastest on every CPU, so the bandwidth is the best of several. */
static const struct pattern {
    size_t streams, lookahead;
} patterns[] = {{16, 512}, {8, 512}, {4, 1024}, {4, 0}, {2, 4096}, {1, 8192}};

enum { F32_PEAK = QB_COUNT(patterns), INT8_PEAK, BF16_PEAK };

size_t qb_uncached_bytes(const struct qb_topology *topology, size_t spare)
{
    return qb_max(qb_min(4 * topology->cache_bytes, spare), 128 * MIB);
}

static bool has_memory(struct qb_roofline *roofline)
{
    const size_t bytes = qb_uncached_bytes(roofline->topology, qb_available_memory() / 4);
    if (roofline->memory || bytes > qb_available_memory() / 2)
        return roofline->memory;
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    madvise(memory, bytes, MADV_HUGEPAGE);
    /* Filled from every core, so that its pages are spread over the NUMA nodes. */
#pragma omp parallel num_threads((int)roofline->topology->usable_cores)
    {
        qb_topology_pin(roofline->topology, (size_t)omp_get_thread_num());
#pragma omp for schedule(static, 2)
        for (size_t at = 0; at < bytes; at += MIB)
            memset((uint8_t *)memory + at, 1, bytes - at < MIB ? bytes - at : MIB);
    }
    roofline->memory = memory;
    roofline->bytes = bytes;
    return true;
}

/* The pieces take a millisecond or two. On a CPU that is far slower, such as an emulated one, a few
 * of them tell as much. */
static double run_peak(double (*peak)(size_t rounds), size_t pieces)
{
    const double deadline = qb_wall_seconds() + 0.02;
    double work = peak(PIECE_ROUNDS);
    for (size_t i = 1; i < pieces && qb_wall_seconds() < deadline; i++)
        work += peak(PIECE_ROUNDS);
    return work;
}

static double run_probe(const struct qb_probes *probes, size_t probe, const uint8_t *memory,
                        size_t bytes)
{
    if (probe == F32_PEAK)
        return run_peak(probes->f32_peak, PIECES);
    if (probe == INT8_PEAK)
        return run_peak(probes->int8_peak, PIECES);
    if (probe == BF16_PEAK)
        return run_peak(probes->bf16_peak, PIECES / 2); /* as its instructions are slower */
    probes->read(memory, bytes, patterns[probe].streams, patterns[probe].lookahead);
    return (double)bytes;
}

/* The work of all threads, from the first one's start to the last one's end. */
static double team_rate(struct qb_roofline *roofline, const struct qb_probes *probes, size_t probe,
                        size_t threads)
{
    size_t share = 0;
    if (probe < F32_PEAK) {
        share = roofline->bytes / threads / MIB * MIB;
        share = share < READ_PER_THREAD ? share : READ_PER_THREAD;
        if (roofline->next + threads * share > roofline->bytes)
            roofline->next = 0;
    }
    double work = 0, start = INFINITY, end = 0;
#pragma omp parallel num_threads((int)threads) reduction(+ : work) reduction(min : start) reduction(max : end)
    {
        const size_t thread = (size_t)omp_get_thread_num();
        qb_topology_pin(roofline->topology, thread);
        run_peak(probes->f32_peak, PIECES / 10); /* wakes the core and its vector units */
#pragma omp barrier
        start = qb_wall_seconds();
        work = run_probe(probes, probe,
                         share ? roofline->memory + roofline->next + thread * share : NULL, share);
        end = qb_wall_seconds();
    }
    roofline->next += threads * share;
    return work / (end - start);
}

struct qb_limits qb_roofline_measure(struct qb_roofline *roofline, const struct qb_probes *probes,
                                     size_t threads)
{
    struct qb_limits limits = {.read_bytes = NAN, .bf16_flops = NAN};
    for (size_t i = 0; i < QB_COUNT(patterns) && has_memory(roofline); i++)
        limits.read_bytes = fmax(limits.read_bytes, team_rate(roofline, probes, i, threads));
    /* A limit is the best that was seen: an interruption can only lower it. */
    for (int attempt = 0; attempt < 2; attempt++) {
        limits.f32_flops = fmax(limits.f32_flops, team_rate(roofline, probes, F32_PEAK, threads));
        limits.int8_flops =
            fmax(limits.int8_flops, team_rate(roofline, probes, INT8_PEAK, threads));
        if (probes->bf16_peak)
            limits.bf16_flops =
                fmax(limits.bf16_flops, team_rate(roofline, probes, BF16_PEAK, threads));
    }
    omp_pause_resource_all(omp_pause_soft); /* idle threads would spin into a timing */
    qb_topology_release(roofline->topology);
    return limits;
}

void qb_roofline_close(struct qb_roofline *roofline)
{
    if (roofline->memory)
        munmap(roofline->memory, roofline->bytes);
    roofline->memory = NULL;
}
