#include "kernels/codecs/fit.h"

#include "kernels/codecs/fields.h"

/* Sums and extremes are kept in LANES parts, so that the compiler may use vectors without changing
 * the order of any operation. */
enum { LANES = 4, MAX_GROUP = 32, TABLE_LEVELS = 16 };

static float lesser(float value, float bound)
{
    return value < bound ? value : bound;
}

static float greater(float value, float bound)
{
    return value > bound ? value : bound;
}

static float inverse(float scale)
{
    return scale != 0 ? 1 / scale : 0;
}

static float dot(const float *a, const float *b, size_t count)
{
    float sums[LANES] = {0};
    for (size_t i = 0; i < count; i += LANES)
#pragma omp simd
        for (size_t lane = 0; lane < LANES; lane++)
            sums[lane] += a[i + lane] * b[i + lane];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

struct range {
    float least, greatest;
};

static struct range range_of(const float *values, size_t count)
{
    float low[LANES], high[LANES];
    repeat(INFINITY, LANES, low);
    repeat(-INFINITY, LANES, high);
    for (size_t i = 0; i < count; i += LANES)
#pragma omp simd
        for (size_t lane = 0; lane < LANES; lane++) {
            low[lane] = lesser(values[i + lane], low[lane]);
            high[lane] = greater(values[i + lane], high[lane]);
        }
    return (struct range){lesser(lesser(low[0], low[1]), lesser(low[2], low[3])),
                          greater(greater(high[0], high[1]), greater(high[2], high[3]))};
}

float qb_extreme(const float *values, size_t count)
{
    struct range range = range_of(values, count);
    return range.greatest > -range.least ? range.greatest : range.least;
}

struct qb_fit qb_fit_range(const float *values, size_t count, float highest)
{
    struct range range = range_of(values, count);
    return (struct qb_fit){(range.greatest - range.least) / highest, -range.least};
}

/* The nearest level to each value. */
static void choose_levels(const float *restrict values, size_t count,
                          const struct qb_levels *levels, struct qb_fit fit, float *restrict chosen)
{
    const float rounder = 0x1.8p23F; /* floats of this size are one apart */
    float factor = inverse(fit.scale), lowest = levels->lowest, highest = levels->highest;
    if (!levels->table) {
        for (size_t i = 0; i < count; i++) {
            float level = lesser(greater((values[i] + fit.minimum) * factor, lowest), highest);
            chosen[i] = (level + rounder) - rounder;
        }
        return;
    }
    repeat(lowest, count, chosen);
    for (size_t k = 1; k < TABLE_LEVELS; k++) {
        float level = levels->table[k], boundary = (level + (float)levels->table[k - 1]) / 2;
        for (size_t i = 0; i < count; i++)
            chosen[i] = values[i] * factor > boundary ? level : chosen[i];
    }
}

void qb_choose_codes(const float *values, size_t count, const struct qb_levels *levels,
                     struct qb_fit fit, uint8_t *codes)
{
    float chosen[MAX_GROUP], lowest = levels->lowest;
    choose_levels(values, count, levels, fit, chosen);
    if (!levels->table) {
        for (size_t i = 0; i < count; i++)
            codes[i] = (uint8_t)(chosen[i] - lowest);
        return;
    }
    uint8_t code_of[256];
    for (int code = 0; code < TABLE_LEVELS; code++)
        code_of[(uint8_t)levels->table[code]] = (uint8_t)code;
    for (size_t i = 0; i < count; i++)
        codes[i] = code_of[(uint8_t)(int)chosen[i]];
}

/* Puts the extreme value on the lowest level, and half a step to either side of it. For each set
 * of levels q that results, the best scale is x.q / q.q, and it removes (x.q)^2 / q.q of x.x. */
float qb_fit_scale(const float *values, size_t count, const struct qb_levels *levels)
{
    float extreme = qb_extreme(values, count), best_scale = 0, best_gain = 0;
    float half_step = levels->table ? (float)(levels->table[1] - levels->table[0]) / 2 : 0.5F;
    for (int nudge = -1; nudge <= 1; nudge++) {
        struct qb_fit fit = {extreme / (levels->lowest + (float)nudge * half_step), 0};
        float chosen[MAX_GROUP] = {0};
        choose_levels(values, count, levels, fit, chosen);
        float xq = dot(values, chosen, count), scale = xq * inverse(dot(chosen, chosen, count));
        if (xq * scale > best_gain) {
            best_gain = xq * scale;
            best_scale = scale;
        }
    }
    return best_scale;
}

/* Alternates between choosing levels and fitting a line through them. */
struct qb_fit qb_fit_affine(const float *values, size_t count, float highest)
{
    const struct qb_levels levels = {.highest = highest};
    struct range range = range_of(values, count);
    float minimum = greater(-range.least, 0), ones[MAX_GROUP], chosen[MAX_GROUP] = {0};
    struct qb_fit fit = {(range.greatest + minimum) / highest, minimum};
    repeat(1, count, ones);
    float n = (float)count, x = dot(values, ones, count);
    for (int round = 0; round < 3; round++) {
        choose_levels(values, count, &levels, fit, chosen);
        float q = dot(chosen, ones, count), qq = dot(chosen, chosen, count);
        float xq = dot(values, chosen, count), spread = n * qq - q * q;
        if (spread <= 0)
            break;
        fit.scale = (n * xq - x * q) / spread;
        fit.minimum = (fit.scale * q - x) / n;
        if (fit.minimum < 0)
            fit = (struct qb_fit){xq / qq, 0};
    }
    return fit;
}

void qb_fit_super_block(const float *values, size_t group, const struct qb_levels *levels,
                        unsigned scale_bits, uint8_t *half, uint8_t *scales, uint8_t *codes)
{
    float zero = (float)(1U << (scale_bits - 1)), ideal[MAX_GROUP] = {0};
    size_t groups = 256 / group;
    for (size_t g = 0; g < groups; g++)
        ideal[g] = qb_fit_scale(values + g * group, group, levels);
    float d = store_half(half, qb_extreme(ideal, groups) / -zero);
    qb_choose_codes(ideal, groups, &(struct qb_levels){.lowest = -zero, .highest = zero - 1},
                    (struct qb_fit){.scale = d}, scales);
    for (size_t g = 0; g < groups; g++)
        qb_choose_codes(values + g * group, group, levels,
                        (struct qb_fit){.scale = d * ((float)scales[g] - zero)}, codes + g * group);
}
