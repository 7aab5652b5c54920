/* Times every way of fetching for every usual type, at one token on cold weights, and shows how
 * near to the best the choices of twenty openings come. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/tuning.h"
#include "bench/base/fail.h"
#include "bench/libbench/libbench.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "profiles/process.h"

enum { N = 3072, K = 1024, RING_BYTES = 1 << 30, OPENINGS = 20, ROUNDS = 5 * OPENINGS };

static const uint32_t types[] = {QB_Q4_0, QB_Q4_1, QB_Q5_0, QB_Q5_1, QB_Q8_0,
                                 QB_Q4_K, QB_Q5_K, QB_Q6_K, QB_F16,  QB_BF16};

/* GB/s. Each call reads the next part of the ring. */
static double rate_of(const struct qb_type *type, struct qb_fetch fetch)
{
    static float x[K], y[N];
    static struct qb_workspace workspace;
    static uint8_t *ring;
    static size_t at;
    if (!ring && (ring = qb_allocate(RING_BYTES)))
        memset(ring, 0x31, RING_BYTES);
    struct qb_kernel kernel;
    struct qb_tensor weights;
    struct qb_error error = {"out of memory"};
    if (!ring ||
        !qb_kernel_init(&kernel, qb_tier_best(qb_cpu_features()), type,
                        qb_default_activations(type), QB_LAYOUT_ORDERED, &error) ||
        !qb_matrix_init(&weights, type, QB_LAYOUT_ORDERED, N, K, &error))
        die("%s", error.message);
    kernel.fetch = fetch;
    at = at + weights.bytes > RING_BYTES ? 0 : at;
    weights.data = ring + at;
    at += weights.bytes;
    const double start = qb_wall_seconds();
    if (!qb_gemm(&kernel, &weights, x, 1, y, 1, &workspace, &error))
        die("%s", error.message);
    return 1e-9 * (double)weights.bytes / (qb_wall_seconds() - start);
}

/* Each way's rate over the mean of its round, by type. */
static double relative[QB_COUNT(types)][TRIAL_WAYS][ROUNDS];

static void sweep(size_t round)
{
    for (size_t t = 0; t < QB_COUNT(types); t++) {
        double mean = 0;
        for (size_t i = 0; i < TRIAL_WAYS; i++) {
            const size_t way = (7 * i + round) % TRIAL_WAYS;
            relative[t][way][round] = rate_of(qb_type_by_id(types[t]), trial_way(way));
            mean += relative[t][way][round] / TRIAL_WAYS;
        }
        for (size_t way = 0; way < TRIAL_WAYS; way++)
            relative[t][way][round] /= mean;
    }
}

static double share_of_best(size_t t, struct qb_fetch chosen)
{
    double best = 0, own = 0;
    for (size_t way = 0; way < TRIAL_WAYS; way++) {
        const double rate = lb_median(relative[t][way], ROUNDS);
        best = fmax(best, rate);
        if (trial_way(way).streams == chosen.streams && trial_way(way).lead == chosen.lead)
            own = rate;
    }
    return own / best;
}

int main(void)
{
    struct tuning openings[OPENINGS];
    for (size_t round = 0; round < ROUNDS; round++) {
        sweep(round);
        if (round % (ROUNDS / OPENINGS) == 0)
            trials_run(qb_tier_best(qb_cpu_features()), openings[round * OPENINGS / ROUNDS].of);
    }
    size_t good = 0;
    puts("Streams/lead for each family, and each type's share of its best way's speed:");
    for (const struct tuning *opening = openings; opening < openings + OPENINGS; opening++) {
        double worst = 1;
        for (size_t family = 0; family < TUNING_FAMILIES; family++)
            printf("%zu/%-4zu ", opening->of[family].streams, opening->of[family].lead);
        for (size_t t = 0; t < QB_COUNT(types); t++) {
            const struct qb_type *type = qb_type_by_id(types[t]);
            const double share = share_of_best(t, opening->of[tuning_family_of(type)]);
            printf(" %s %.2f", type->name, share);
            worst = fmin(worst, share);
        }
        putchar('\n');
        good += worst >= 0.93;
    }
    printf("In %zu of %d openings, every type is within 7%% of its best.\n", good, OPENINGS);
    return 0;
}
