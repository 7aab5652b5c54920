/* Times every way of fetching for every usual type, at one token on cold weights, and shows how
 * near to the best the choices of twenty openings come. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/tuning.h"
#include "bench/base/fail.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "profiles/process.h"

enum { N = 3072, K = 1024, RING_BYTES = 1 << 30, OPENINGS = 20, ROUNDS = 20 * OPENINGS };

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

/* Each way's rate over the mean of its round, summed by type. A shared core has a fast and a slow
 * pace, between which a median would jump. */
static double relative[QB_COUNT(types)][TRIAL_WAYS];

static void sweep(size_t round)
{
    size_t order[TRIAL_WAYS];
    trial_order(order, TRIAL_WAYS, round);
    for (size_t t = 0; t < QB_COUNT(types); t++) {
        double rates[TRIAL_WAYS], mean = 0;
        for (size_t i = 0; i < TRIAL_WAYS; i++) {
            rates[i] = rate_of(qb_type_by_id(types[t]), trial_way(order[i]));
            mean += rates[i] / TRIAL_WAYS;
        }
        for (size_t i = 0; i < TRIAL_WAYS; i++)
            relative[t][order[i]] += rates[i] / mean;
    }
}

static double share_of_best(size_t t, struct qb_fetch chosen)
{
    double best = 0, own = 0;
    for (size_t way = 0; way < TRIAL_WAYS; way++) {
        best = fmax(best, relative[t][way]);
        if (trial_way(way).streams == chosen.streams && trial_way(way).lead == chosen.lead)
            own = relative[t][way];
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
