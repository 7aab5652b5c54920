#include "bench/backends/trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "kernels/memory.h"
#include "kernels/random.h"

/* ---- The ways, and the choice among them ---- */

/* A depth is the bytes that are on their way from memory, in all streams together. */
static const size_t stream_counts[] = {1, 2, 3, 4, 6, 8};
static const size_t depths[] = {0, 2048, 4096, 8192, 12288, 16384};

enum { DEPTHS = QB_COUNT(depths) };

/* Where there is no time for trials: 3 streams at a depth of 4,096, which several tokens take too.
 */
enum { USUAL_FOR_ONE = 2 * DEPTHS + 2, USUAL_FOR_FEW = 2 };

struct qb_fetch trial_way(size_t index)
{
    const size_t streams = stream_counts[index / DEPTHS], depth = depths[index % DEPTHS];
    return (struct qb_fetch){streams, qb_round_up(depth / streams, QB_CACHE_LINE),
                             .direct_lead = depth / 2};
}

/* It decides near ties, for what the trials cannot see. Depth costs little while memory is idle,
 * and gains much once it is busy; and a real model has more pages for each stream to miss. */
static double handicap_of(size_t way)
{
    const size_t more_streams = way / DEPTHS, less_depth = DEPTHS - way % DEPTHS;
    return 0.01 * (double)(more_streams + less_depth);
}

void trial_order(size_t *order, size_t count, size_t round)
{
    struct qb_random random = {round};
    for (size_t i = 0; i < count; i++) {
        const size_t place = qb_random_below(&random, i + 1);
        order[i] = place < i ? order[place] : i;
        order[place] = i;
    }
}

static int compare_doubles(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* A score is the mean logarithm of a way's time over its round's median. A trial that was
 * interrupted says only so much against its way. Returns false if the time ran out. */
static bool race(const size_t *ways, size_t count, size_t rounds, trial_timer *time, void *user,
                 double *scores)
{
    static const double most = 0.15;
    for (size_t i = 0; i < count; i++)
        scores[i] = handicap_of(ways[i]);
    for (size_t round = 0; round < rounds; round++) {
        double times[TRIAL_WAYS], sorted[TRIAL_WAYS];
        size_t order[TRIAL_WAYS];
        trial_order(order, count, round);
        for (const size_t *i = order; i < order + count; i++)
            if (isnan(sorted[*i] = times[*i] = log(time(user, ways[*i], round))))
                return false;
        qsort(sorted, count, sizeof *sorted, compare_doubles);
        for (size_t i = 0; i < count; i++)
            scores[i] += fmin(times[i] - sorted[(count - 1) / 2], most) / (double)rounds;
    }
    return true;
}

static size_t least_of(const double *scores, size_t count)
{
    size_t least = 0;
    for (size_t i = 1; i < count; i++)
        least = scores[i] < scores[least] ? i : least;
    return least;
}

/* Keeps the best few, in their order. */
static void promote(size_t *ways, double *scores, size_t count, size_t kept)
{
    size_t best[TRIAL_WAYS];
    for (size_t i = 0; i < kept; i++) {
        const size_t least = least_of(scores, count);
        best[i] = ways[least];
        scores[least] = INFINITY;
    }
    memcpy(ways, best, kept * sizeof *ways);
}

size_t trials_choose(size_t count, size_t usual, trial_timer *time, void *user)
{
    static const struct {
        size_t rounds, kept;
    } stages[] = {{8, 10}, {24, 3}, {80, 1}};
    size_t ways[TRIAL_WAYS] = {0}, best = usual;
    for (size_t way = 0; way < count; way++)
        ways[way] = way;
    double scores[TRIAL_WAYS] = {0};
    for (size_t i = 0;
         i < QB_COUNT(stages) && race(ways, count, stages[i].rounds, time, user, scores); i++) {
        promote(ways, scores, count, qb_min(count, stages[i].kept));
        count = qb_min(count, stages[i].kept);
        best = ways[0];
    }
    return best;
}

/* ---- Timing one ---- */

enum { WEIGHT_BYTES = 1 << 20, K = 1024, FEW_TOKENS = 8, MAX_OUTPUTS = WEIGHT_BYTES / K * 8 };
/* Trials take its parts in turn, so that their pages are as new to the TLB as real weights are. */
enum { RING_BYTES = 24 * WEIGHT_BYTES };
enum { FILL = 0x31 }; /* as a scale or a weight of any type, a normal number */

/* Several times what one takes on a real CPU. An emulated one would go on for minutes. */
static const double seconds_for_a_contest = 0.2;

struct arena {
    const struct qb_tier *tier;
    uint8_t *weights;
    size_t used; /* of the ring, since it was written */
    float *x;
    struct qb_workspace workspace;

    const uint32_t *types; /* two, which take turns by rounds */
    size_t tokens;
    double deadline;
};

/* The time that this thread has run. A busy machine then neither uses up the budget nor spoils a
 * trial by giving the CPU to another process. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Writes the weights so that they end up in memory and in no cache, however large that is. */
static void write_past_caches(uint8_t *memory, size_t bytes)
{
#if defined(__x86_64__)
    for (size_t i = 0; i < bytes; i += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(memory + i), _mm_set1_epi8(FILL));
    _mm_sfence();
#else
    memset(memory, FILL, bytes);
#if defined(__aarch64__)
    for (size_t i = 0; i < bytes; i += QB_CACHE_LINE)
        __asm__ volatile("dc civac, %0" : : "r"(memory + i) : "memory");
    __asm__ volatile("dsb ish" : : : "memory");
#endif
#endif
}

static double time_product(void *user, size_t way, size_t round)
{
    struct arena *arena = user;
    const struct qb_type *type = qb_type_by_id(arena->types[round % 2]);
    /* Several tokens take longer over each byte, so they get fewer. */
    const size_t bytes = arena->tokens > 1 ? WEIGHT_BYTES / 2 : WEIGHT_BYTES;
    const size_t n = bytes / qb_type_bytes(type, K) / QB_PANEL_ROWS * QB_PANEL_ROWS;
    struct qb_kernel kernel;
    struct qb_tensor weights;
    struct qb_error error;
    if (now() > arena->deadline ||
        !qb_kernel_init(&kernel, arena->tier, type, qb_default_activations(type), QB_LAYOUT_ORDERED,
                        &error) ||
        !qb_matrix_init(&weights, type, QB_LAYOUT_ORDERED, n, K, &error))
        return NAN;
    kernel.fetch = trial_way(way);
    if (arena->used + weights.bytes > RING_BYTES) {
        write_past_caches(arena->weights, RING_BYTES);
        arena->used = 0;
    }
    weights.data = arena->weights + arena->used;
    arena->used += weights.bytes;

    const double start = now();
    return qb_gemm(&kernel, &weights, arena->x, arena->tokens, arena->x + FEW_TOKENS * K, 1,
                   &arena->workspace, &error)
               ? now() - start
               : NAN;
}

static struct qb_fetch best_of(struct arena *arena, const uint32_t types[2], size_t tokens,
                               size_t ways, size_t usual)
{
    arena->types = types;
    arena->tokens = tokens;
    arena->deadline = arena->weights && arena->x ? now() + seconds_for_a_contest : 0;
    return trial_way(trials_choose(ways, usual, time_product, arena));
}

void trials_run(const struct qb_tier *tier, struct qb_fetch best[TUNING_FAMILIES])
{
    static const uint32_t members[][2] = {[TUNING_SHORT_BLOCKS] = {QB_Q8_0, QB_Q4_0},
                                          [TUNING_LONG_BLOCKS] = {QB_Q6_K, QB_Q4_K},
                                          [TUNING_FLOATS] = {QB_F16, QB_BF16}};
    struct arena arena = {tier, qb_allocate(RING_BYTES),
                          .x = calloc(FEW_TOKENS * K + MAX_OUTPUTS, sizeof(float))};
    if (arena.weights) /* in a virtual machine, the first touch of a huge page is slow */
        write_past_caches(arena.weights, RING_BYTES);
    const size_t direct_lead =
        best_of(&arena, members[TUNING_SHORT_BLOCKS], FEW_TOKENS, DEPTHS, USUAL_FOR_FEW)
            .direct_lead;
    for (size_t family = 0; family < TUNING_FAMILIES; family++) {
        best[family] = best_of(&arena, members[family], 1, TRIAL_WAYS, USUAL_FOR_ONE);
        best[family].direct_lead = direct_lead;
    }
    free(arena.weights);
    free(arena.x);
    free(arena.workspace.memory);
}
