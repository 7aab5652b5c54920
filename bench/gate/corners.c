#include "bench/gate/corners.h"

#include <math.h>
#include <string.h>

#include "bench/gate/entries.h"
#include "kernels/memory.h"

/* Each corner runs for one token and for several, since those are different kernels. */
static const size_t token_counts[] = {1, 5};

enum { ROWS = 16, F16_ONE = 0x3C00 };

/* The shortest row: one block, or 32 plain values. */
static size_t unit(const struct trial *trial)
{
    return qb_max(trial->type->block_elements, 32);
}

static uint8_t *block(const struct trial *trial, size_t index)
{
    return trial->blocks + index * trial->type->block_bytes;
}

static void set_scales(const struct trial *trial, uint8_t *at, uint16_t half)
{
    for (size_t i = 0; i < trial->type->halves; i++)
        memcpy(at + trial->type->halves_at + 2 * i, &half, sizeof half);
}

static void fill(float *x, size_t count, float value)
{
    for (size_t i = 0; i < count; i++)
        x[i] = value;
}

/* For float types. */
static void fill_weights(const struct trial *trial, size_t first, size_t count, float value)
{
    for (size_t i = first; i < first + count; i++)
        trial->type->quantize(&value, block(trial, i));
}

/* Q8_0 under scale 1 must give 32 * 127 * 127 = 516,128, and 32 * -128 * -127 = 520,192. */
static bool extreme_codes(struct trial *trial, size_t m)
{
    static const uint8_t fills[] = {0x7F, 0x80, 0xFF, 0x00};
    if (!trial_begin(trial, m, ROWS, unit(trial)))
        return false;
    for (size_t row = 0; row < ROWS; row++) {
        qb_fill_block(trial->type, fills[row % sizeof fills], block(trial, row));
        set_scales(trial, block(trial, row), F16_ONE);
    }
    fill(trial->x, m * trial->k, 127);
    if (!trial_run(trial))
        return false;
    fill(trial->x, m * trial->k, -127);
    return trial_run(trial);
}

/* They overflow an f16 that holds a block's sum, or its scale. */
static bool large_activations(struct trial *trial, size_t m)
{
    struct arithmetic declared;
    if (!trial_begin(trial, m, ROWS, unit(trial)) || !trial_describe(trial, &declared))
        return false;
    trial->x_rounds = true;
    fill(trial->x, 32, 2100);
    if (!trial_run(trial))
        return false;
    trial->x[0] = 1e7F;
    return declared.x.to == QB_ROUND_F16 /* which ends at 65,504 */ || trial_run(trial);
}

/* 4096 * 32 * 32 = 4,194,304 is beyond an f16 accumulator. */
static bool long_sum(struct trial *trial, size_t m)
{
    if (!trial_begin(trial, m, ROWS, 4096))
        return false;
    fill_weights(trial, 0, ROWS * trial->k, 32);
    fill(trial->x, m * trial->k, 32);
    trial->x_rounds = true;
    return trial_run(trial);
}

static bool subnormal_scales(struct trial *trial, size_t m)
{
    static const uint16_t scales[] = {0x0001, 0x03FF, 0x8001};
    if (!trial_begin(trial, m, ROWS, unit(trial)))
        return false;
    for (size_t row = 0; row < ROWS; row++)
        set_scales(trial, block(trial, row), scales[row % QB_COUNT(scales)]);
    return trial_run(trial);
}

/* A backend that declares groups, levels or a zero point may take int8 codes to have no NaN. */
static bool holds_nan(const struct rounding *rounding)
{
    return !rounding->group && !rounding->levels && !rounding->asymmetric;
}

/* Every pattern is picked out by an activation of its own. A NaN or an infinity spoils its row. */
static bool every_pattern(struct trial *trial, size_t m)
{
    enum { K = 32, N = 65536 / K };
    struct arithmetic declared;
    if (!trial_begin(trial, m == 1 ? 1 : K, N, K) || !trial_describe(trial, &declared))
        return false;
    if (!holds_nan(&declared.w))
        return gate_skip(trial->verdict, "its int8 weights have no NaN or infinity");
    for (size_t i = 0; i < N * K; i++)
        memcpy(block(trial, i), &(uint16_t){(uint16_t)i}, sizeof(uint16_t));
    for (size_t first = 0; first < K; first += trial->m) {
        for (size_t i = 0; i < trial->m * K; i++)
            trial->x[i] = i % K == first + i / K ? 127 * 0x1p-7F : 0;
        if (!trial_run(trial))
            return false;
    }
    return true;
}

/* 127 / 0 and 127 / 1e-38 are both infinite. */
static bool vanishing_activations(struct trial *trial, size_t m)
{
    const size_t span = qb_max(unit(trial), 256);
    if (!trial_begin(trial, m, ROWS, 3 * span))
        return false;
    fill(trial->x, span, 0);
    fill(trial->x + span, span, 1e-38F);
    return trial_run(trial);
}

/* A kernel that reads past the end of a row, and multiplies by zero padding, spreads the NaN. */
static bool nan_stays_in_its_row(struct trial *trial, size_t m)
{
    enum { K = 33, N = 19 };
    struct arithmetic declared;
    if (!trial_begin(trial, m, N, K) || !trial_describe(trial, &declared))
        return false;
    fill_weights(trial, 0, K, 1);
    fill_weights(trial, K, (N - 1) * K, NAN);
    if ((holds_nan(&declared.w) && !trial_run(trial)) || !trial_begin(trial, m + 1, N, K))
        return false;
    fill(trial->x + K, m * K, NAN);
    return !holds_nan(&declared.x) || trial_run(trial);
}

static bool last_block_only(struct trial *trial, size_t m, size_t n, size_t blocks)
{
    if (!trial_begin(trial, m, n, blocks * unit(trial)))
        return false;
    for (size_t token = 0; token < m; token++)
        fill(trial->x + token * trial->k, trial->k - unit(trial), 0);
    return trial_run(trial);
}

/* One token takes every N with every K. More tokens, 2 to 9, each take every N with some K. */
static bool small_edges(struct trial *trial, size_t m)
{
    for (size_t n = 1; n <= 17; n++)
        for (size_t i = 0; i < (m == 1 ? 3 : 8); i++)
            if (!last_block_only(trial, m == 1 ? 1 : 2 + i, n, 1 + 2 * ((i + n) % 3)))
                return false;
    return true;
}

static bool odd_vocabulary(struct trial *trial, size_t m)
{
    return last_block_only(trial, m, 151669, 1);
}

/* A kernel that splits K among its threads sums in another order, which is no fault. */
static bool same_bits_on_any_threads(struct trial *trial, size_t m)
{
    enum { MAX_TOKENS = 5, MAX_ROWS = 100 };
    static const size_t row_counts[] = {16, 24, MAX_ROWS},
                        thread_counts[] = {1, 2, 3, 7, 26, 66, 128};
    float alone[QB_COUNT(row_counts)][MAX_TOKENS * MAX_ROWS];
    const struct guarded *y = &trial->candidate->y;
    for (size_t t = 0; t < QB_COUNT(thread_counts); t++) {
        for (size_t r = 0; r < QB_COUNT(row_counts); r++) {
            if (!trial_begin(trial, qb_min(m, MAX_TOKENS), row_counts[r],
                             2 * qb_max(unit(trial), 256)))
                return false;
            trial->threads = thread_counts[t];
            if (!trial_run(trial))
                return false;
            if (t == 0)
                memcpy(alone[r], y->data, y->bytes);
            else if (memcmp(alone[r], y->data, y->bytes) != 0)
                gate_warn(trial->verdict,
                          "M = %zu, N = %zu: the bits differ between 1 and %zu threads, though "
                          "both are right",
                          m, trial->n, trial->threads);
        }
    }
    return true;
}

/* The experts of a Q6_K tensor [256, 5, 4] start 1,050 bytes apart. A file may put any payload at
 * an odd address. */
static bool misaligned_weights(struct trial *trial, size_t m)
{
    static const size_t offsets[] = {1050, 2100, 3150, 1};
    for (size_t i = 0; i < 2 * QB_COUNT(offsets); i++) {
        if (!trial_begin(trial, m, i % 2 ? 2 * ROWS : 5, qb_max(unit(trial), 256)))
            return false;
        trial->skew = offsets[i / 2] % QB_CACHE_LINE;
        if (!trial_run(trial))
            return false;
    }
    return true;
}

static bool is_half(const struct qb_type *type)
{
    return type->id == QB_F16 || type->id == QB_BF16;
}

static bool is_float(const struct qb_type *type)
{
    return is_half(type) || type->id == QB_F32;
}

static bool has_scales(const struct qb_type *type)
{
    return type->halves > 0;
}

const struct corner corners[] = {
    {"extreme codes", extreme_codes, .applies = qb_type_is_packed},
    {"large activations", large_activations, qb_type_is_packed, .is_advisory = true},
    {"a long sum", long_sum, .applies = is_float},
    {"subnormal scales", subnormal_scales, .applies = has_scales},
    {"every 16-bit pattern", every_pattern, .applies = is_half},
    {"vanishing activations", .run = vanishing_activations},
    {"NaN in other rows", nan_stays_in_its_row, .applies = is_float},
    {"small edges", .run = small_edges},
    {"151,669 rows", odd_vocabulary, .is_slow = true},
    {"1 to 128 threads", same_bits_on_any_threads, .is_slow = true},
    {"misaligned weights", .run = misaligned_weights},
    {"multiply_all", entry_multiply_all, .needs = OFFERS_MULTIPLY_ALL},
    {"multiply_in_team", entry_multiply_in_team, .needs = OFFERS_MULTIPLY_IN_TEAM},
    {"restore", entry_restore, .needs = OFFERS_RESTORE},
    {"is_reentrant", entry_is_reentrant, .needs = OFFERS_REENTRANCE},
};

const size_t corner_count = QB_COUNT(corners);

bool corner_applies(size_t corner, const struct qb_type *type)
{
    return !corners[corner].applies || corners[corner].applies(type);
}

bool corner_run(size_t corner, struct candidate *candidate, const struct qb_type *type,
                uint64_t seed, struct gate_verdict *verdict)
{
    struct trial trial = {.candidate = candidate, .verdict = verdict, .type = type, .seed = seed};
    bool passed = true;
    for (size_t i = 0; passed && i < QB_COUNT(token_counts); i++)
        passed = corners[corner].run(&trial, token_counts[i]);
    trial_end(&trial);
    return passed;
}
