/* Seeded random numbers (SplitMix64) that are the same on every machine. */
#ifndef QB_KERNELS_RANDOM_H
#define QB_KERNELS_RANDOM_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

struct qb_random {
    uint64_t state;
};

static inline uint64_t qb_random_next(struct qb_random *random)
{
    uint64_t bits = random->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

/* One of many unrelated sequences under a seed, such as one for each row. */
static inline struct qb_random qb_random_stream(uint64_t seed, uint64_t stream)
{
    struct qb_random random = {seed};
    random.state = qb_random_next(&random) ^ stream;
    random.state = qb_random_next(&random);
    return random;
}

/* In [0, limit), for a limit of at least 1. */
static inline size_t qb_random_below(struct qb_random *random, size_t limit)
{
    assert(limit > 0);
    return (size_t)(qb_random_next(random) % limit);
}

/* In [0, 1). */
static inline float qb_random_uniform(struct qb_random *random)
{
    return (float)(qb_random_next(random) >> 40) * 0x1p-24F;
}

/* Mean 0, deviation 1, and Gaussian to 4.9 deviations: a sum of eight uniform numbers, because
 * log() and cos() differ between C libraries. */
static inline float qb_random_normal(struct qb_random *random)
{
    const uint64_t low_halves = 0x0000FFFF0000FFFFU;
    uint64_t a = qb_random_next(random), b = qb_random_next(random);
    uint64_t sums =
        (a & low_halves) + (a >> 16 & low_halves) + (b & low_halves) + (b >> 16 & low_halves);
    int32_t centred = (int32_t)((sums >> 32) + (sums & 0xFFFFFFFFU)) - 4 * 0xFFFF;
    return (float)centred * (1.2247449F / 65536.0F);
}

#endif
