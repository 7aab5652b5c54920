#include "bench/backends/trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include "kernels/memory.h"

/* ---- The ways, and the choice among them ---- */

static const size_t stream_counts[] = {1, 2, 3, 4, 6, 8}, leads[] = {0, 512, 1024, 2048, 4096};

enum { LEADS = QB_COUNT(leads), HEAT_ROUNDS = 4, FINALISTS = 4, FINAL_ROUNDS = 16 };

/* The ways to beat: 3 streams at a lead of 1,024, 4 at 512, and for several tokens 2,048. */
enum { USUAL_FOR_PACKED = 2 * LEADS + 2, USUAL_FOR_FLOATS = 3 * LEADS + 1, USUAL_FOR_FEW = 3 };
static const double clear_gain = 0.03;

struct qb_fetch trial_way(size_t index)
{
    const size_t lead = leads[index % LEADS];
    return (struct qb_fetch){stream_counts[index / LEADS], lead, .direct_lead = lead};
}

static int compare_doubles(const void *a, const void *b)
{
    const double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Adds the logarithm of each way's time over its round's median, as a share of all rounds. A trial
 * that was interrupted says only so much against its way. */
static void race(const size_t *ways, size_t count, size_t rounds, trial_timer *time, void *user,
                 double *scores)
{
    static const double most = 0.15;
    double times[TRIAL_WAYS], sorted[TRIAL_WAYS];
    for (size_t round = 0; round < rounds; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            const size_t i = (7 * turn + round) % count;
            if (isnan(sorted[i] = times[i] = log(time(user, ways[i], round))))
                return;
        }
        qsort(sorted, count, sizeof *sorted, compare_doubles);
        for (size_t i = 0; i < count; i++)
            scores[i] += fmin(times[i] - sorted[(count - 1) / 2], most) / (double)rounds;
    }
}

static size_t least_of(const double *scores, size_t count)
{
    size_t least = 0;
    for (size_t i = 1; i < count; i++)
        least = scores[i] < scores[least] ? i : least;
    return least;
}

static double neighbours_of(const double *scores, size_t count, size_t way)
{
    const size_t beside[] = {way - LEADS, way + LEADS, way % LEADS ? way - 1 : count,
                             (way + 1) % LEADS ? way + 1 : count};
    double sum = 0, found = 0;
    for (size_t i = 0; i < QB_COUNT(beside); i++) {
        sum += beside[i] < count ? scores[beside[i]] : 0;
        found += beside[i] < count;
    }
    return sum / found;
}

size_t trials_choose(size_t count, size_t usual, trial_timer *time, void *user)
{
    size_t ways[TRIAL_WAYS] = {0}, finalists[FINALISTS] = {usual};
    double scores[TRIAL_WAYS] = {0}, smoothed[TRIAL_WAYS] = {0}, finals[FINALISTS] = {-clear_gain};
    for (size_t way = 0; way < count; way++)
        ways[way] = way;
    race(ways, count, HEAT_ROUNDS, time, user, scores);
    for (size_t way = 0; way < count; way++)
        smoothed[way] = scores[way] + neighbours_of(scores, count, way);
    for (size_t i = 1; i < FINALISTS; i++) {
        smoothed[finalists[i - 1]] = INFINITY;
        finalists[i] = least_of(smoothed, count);
    }
    race(finalists, FINALISTS, FINAL_ROUNDS, time, user, finals);
    return finalists[least_of(finals, FINALISTS)];
}

/* ---- Timing one ---- */

enum { WEIGHT_BYTES = 2 << 20, K = 1024, FEW_TOKENS = 8, MAX_OUTPUTS = WEIGHT_BYTES / K * 8 };
/* Trials take its parts in turn, so that their pages are as new to the TLB as real weights are. */
enum { RING_BYTES = 12 * WEIGHT_BYTES };
enum { FILL = 0x31 }; /* as a scale or a weight of any type, a normal number */

/* Several times what one takes on a real CPU. An emulated one would go on for minutes. */
static const double seconds_for_a_contest = 0.15;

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
    const size_t bytes = arena->tokens > 1 ? WEIGHT_BYTES / 8 : WEIGHT_BYTES;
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
        best_of(&arena, members[TUNING_SHORT_BLOCKS], FEW_TOKENS, LEADS, USUAL_FOR_FEW).direct_lead;
    for (size_t family = 0; family < TUNING_FAMILIES; family++) {
        best[family] = best_of(&arena, members[family], 1, TRIAL_WAYS,
                               family == TUNING_FLOATS ? USUAL_FOR_FLOATS : USUAL_FOR_PACKED);
        best[family].direct_lead = direct_lead;
    }
    free(arena.weights);
    free(arena.x);
    free(arena.workspace.memory);
}
