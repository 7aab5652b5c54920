#include "bench/gate/rounding.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "kernels/half.h"
#include "kernels/memory.h"

enum { FEWEST_IN_GROUP = 8, FEWEST_LEVELS = 8, ALL_LEVELS = 256, FEWEST_BITS = 8, MOST_BITS = 24 };

static float unchanged(float value)
{
    return value;
}

static float nearest_f16(float value)
{
    return qb_f16_to_f32(qb_f32_to_f16(value));
}

static float nearest_bf16(float value)
{
    return qb_bf16_to_f32(qb_f32_to_bf16(value));
}

const struct number_format number_formats[GATE_ROUNDINGS] = {
    [QB_ROUND_NONE] = {"f32", "QB_ROUND_NONE", 0, 0, INFINITY, unchanged},
    [QB_ROUND_F16] = {"f16", "QB_ROUND_F16", 11, 0x1p-24F, 65504, nearest_f16},
    [QB_ROUND_BF16] = {"bf16", "QB_ROUND_BF16", 8, 0, INFINITY, nearest_bf16},
    [QB_ROUND_INT8] = {.name = "int8", .constant = "QB_ROUND_INT8"},
};

struct extent extent_with(struct extent extent, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        extent.low = values[i] < extent.low ? values[i] : extent.low;
        extent.high = values[i] > extent.high ? values[i] : extent.high;
    }
    return extent;
}

size_t rounding_group(const struct rounding *rounding, size_t k)
{
    return rounding->group < 0 ? k : rounding->group ? (size_t)rounding->group : GATE_SPAN;
}

int rounding_top(const struct rounding *rounding)
{
    const int steps = (rounding->levels ? (int)rounding->levels : ALL_LEVELS) - 1;
    return rounding->asymmetric ? steps : steps / 2;
}

double rounding_scale(const struct rounding *rounding, const float *group, size_t count)
{
    const struct extent extent = extent_with(
        rounding->group == QB_GROUP_TENSOR ? rounding->tensor : (struct extent){0}, group, count);
    return (rounding->asymmetric ? (double)extent.high - extent.low
                                 : fmaxf(extent.high, -extent.low)) /
           rounding_top(rounding);
}

bool rounding_has_exact_input(const struct rounding *rounding)
{
    return rounding->asymmetric || rounding->levels != ALL_LEVELS;
}

bool rounding_is_coarse(const struct rounding *rounding)
{
    const int32_t group = rounding->group;
    return rounding->asymmetric || rounding_top(rounding) != INT8_MAX ||
           !rounding_has_exact_input(rounding) ||
           (group && (group < GATE_BLOCK || GATE_SPAN % group));
}

/* Subnormal numbers are as far apart as the least normal ones, in a token of any size. */
static double subnormal_limit(const struct number_format *format)
{
    return format->least_step / 2 * (1 << GATE_MAX_SHIFT);
}

void rounding_limits(const struct rounding *rounding, const float *values, size_t k, float *limits)
{
    const struct number_format *format = &number_formats[rounding->to];
    const float share = format->digits ? ldexpf(1, -format->digits) : 0;
    const size_t group = rounding_group(rounding, k);
    for (size_t first = 0; first < k; first += group) {
        const size_t count = qb_min(group, k - first);
        const float least = (float)(rounding->to == QB_ROUND_INT8
                                        ? rounding_scale(rounding, values + first, count) / 2
                                        : subnormal_limit(format));
        /* A zero point that is no integer moves zeros too. */
        for (size_t i = first; i < first + count; i++)
            limits[i] = values[i] == 0 && !rounding->asymmetric
                            ? 0
                            : fmaxf(fabsf(values[i]) * share, least);
    }
}

void rounding_apply(const struct rounding *rounding, const float *values, size_t k, float *rounded)
{
    float (*const nearest)(float) = number_formats[rounding->to].nearest;
    const size_t group = rounding_group(rounding, k);
    for (size_t first = 0; first < k; first += group) {
        const size_t count = qb_min(group, k - first);
        const double scale = nearest ? 0 : rounding_scale(rounding, values + first, count);
        for (size_t i = first; i < first + count; i++)
            rounded[i] = nearest     ? nearest(values[i])
                         : scale > 0 ? (float)(rint(values[i] / scale) * scale)
                                     : 0;
    }
}

double rounding_half_step(enum qb_rounding to, double magnitude)
{
    const struct number_format *format = &number_formats[to];
    if (!format->digits || !isfinite(magnitude))
        return 0;
    return fmax(ldexp(1, ilogb(fmax(magnitude, DBL_MIN)) - format->digits),
                subnormal_limit(format));
}

static bool group_is_valid(const char *of, const struct rounding *rounding, struct qb_error *error)
{
    const int32_t group = rounding->group;
    if (group && rounding->to != QB_ROUND_INT8)
        return qb_fail(error, "%s_group is for an %s of int8, not %s", of, of,
                       rounding_name(rounding->to));
    return group >= FEWEST_IN_GROUP || (group <= 0 && group >= QB_GROUP_TENSOR) ||
           qb_fail(error, "%s_group is %" PRId32 ", not a row, a tensor, or %d values or more", of,
                   group, FEWEST_IN_GROUP);
}

bool arithmetic_from_plan(const struct qb_plan *plan, struct arithmetic *arithmetic,
                          struct qb_error *error)
{
    *arithmetic =
        (struct arithmetic){{plan->x, plan->x_group, plan->x_levels, plan->x_asymmetric, {0, 0}},
                            {.to = plan->w, .group = plan->w_group},
                            plan->y,
                            plan->sums};
    if ((unsigned)plan->x >= GATE_ROUNDINGS || (unsigned)plan->w >= GATE_ROUNDINGS)
        return qb_fail(error, "x or w is no qb_rounding");
    if ((unsigned)plan->y >= GATE_ROUNDINGS || !number_formats[plan->y].nearest)
        return qb_fail(error, "y can be f16 or bf16, and nothing else");
    if (plan->sums != QB_ROUND_NONE && plan->sums != QB_ROUND_F16)
        return qb_fail(error, "sums can be f16, and nothing else");
    if ((plan->x_levels || plan->x_asymmetric) && plan->x != QB_ROUND_INT8)
        return qb_fail(error, "x_levels and x_asymmetric are for an x of int8, not %s",
                       rounding_name(plan->x));
    if (plan->x_levels && (plan->x_levels < FEWEST_LEVELS || plan->x_levels > ALL_LEVELS))
        return qb_fail(error, "x_levels is %" PRIu32 ", not a count of codes from %d to %d",
                       plan->x_levels, FEWEST_LEVELS, ALL_LEVELS);
    return group_is_valid("x", &arithmetic->x, error) && group_is_valid("w", &arithmetic->w, error);
}

static bool rounding_equals(const struct rounding *a, const struct rounding *b)
{
    return a->to == b->to && a->group == b->group && a->levels == b->levels &&
           a->asymmetric == b->asymmetric;
}

bool arithmetic_equals(const struct arithmetic *a, const struct arithmetic *b)
{
    return rounding_equals(&a->x, &b->x) && rounding_equals(&a->w, &b->w) && a->y == b->y &&
           a->sums == b->sums;
}

bool arithmetic_is_detailed(const struct arithmetic *arithmetic)
{
    return !arithmetic_equals(
        arithmetic, &(struct arithmetic){.x.to = arithmetic->x.to, .w.to = arithmetic->w.to});
}

bool attention_rounding_from_plan(const struct qb_attention_plan *plan,
                                  struct attention_rounding *declared, struct qb_error *error)
{
    *declared = (struct attention_rounding){.q = plan->q, .p = plan->p};
    if ((unsigned)plan->q >= GATE_ROUNDINGS)
        return qb_fail(error, "q is no qb_rounding");
    if ((unsigned)plan->p >= GATE_ROUNDINGS || !number_formats[plan->p].nearest)
        return qb_fail(error, "p can be f16 or bf16, and nothing else");
    if (plan->q != QB_ROUND_INT8)
        return (!plan->q_bits && !plan->q_group) ||
               qb_fail(error, "q_bits and q_group are for a q of int8, not %s",
                       rounding_name(plan->q));
    declared->q_bits = plan->q_bits ? plan->q_bits : FEWEST_BITS;
    declared->q_group = plan->q_group ? plan->q_group : GATE_BLOCK;
    if (declared->q_bits < FEWEST_BITS || declared->q_bits > MOST_BITS)
        return qb_fail(error, "q_bits is %" PRIu32 ", not from %d to %d", plan->q_bits, FEWEST_BITS,
                       MOST_BITS);
    return declared->q_group >= FEWEST_IN_GROUP || declared->q_group == QB_GROUP_ROW ||
           qb_fail(error, "q_group is %" PRId32 ", not a row, or %d values or more", plan->q_group,
                   FEWEST_IN_GROUP);
}

bool attention_rounding_equals(const struct attention_rounding *a,
                               const struct attention_rounding *b)
{
    return a->q == b->q && a->p == b->p && a->q_bits == b->q_bits && a->q_group == b->q_group;
}

struct speller {
    enum spelling spelling;
    struct qb_error line;
};

/* `word` is a string to Python if it is `quoted`. */
static void spell(struct speller *speller, const char *key, const char *word, bool quoted,
                  const char *in_c)
{
    struct qb_error *line = &speller->line;
    const char *space = *line->message ? " " : "", *quote = quoted ? "\"" : "";
    if (speller->spelling == SPELL_PYTHON)
        qb_error_set(line, "%s%s\"%s\": %s%s%s", line->message, *space ? ", " : "", key, quote,
                     word, quote);
    else if (speller->spelling == SPELL_C)
        qb_error_set(line, "%s%splan->%s = %s;", line->message, space, key, in_c);
    else
        qb_error_set(line, "%s%s%s=%s", line->message, space, key, quoted ? word : in_c);
}

static void spell_format(struct speller *speller, const char *key, enum qb_rounding to)
{
    if (to != QB_ROUND_NONE)
        spell(speller, key, rounding_name(to), true, number_formats[to].constant);
}

static void spell_count(struct speller *speller, const char *key, int32_t count)
{
    char digits[16];
    snprintf(digits, sizeof digits, "%" PRId32, count);
    if (count == QB_GROUP_ROW)
        spell(speller, key, "row", true, "QB_GROUP_ROW");
    else if (count == QB_GROUP_TENSOR)
        spell(speller, key, "tensor", true, "QB_GROUP_TENSOR");
    else if (count)
        spell(speller, key, digits, false, digits);
}

static struct arithmetic_text text_of(const struct speller *speller)
{
    struct arithmetic_text spelled;
    snprintf(spelled.text, sizeof spelled.text,
             speller->spelling == SPELL_PYTHON ? "{%.250s}" : "%.250s", speller->line.message);
    return spelled;
}

struct arithmetic_text arithmetic_spell(const struct arithmetic *arithmetic, enum spelling spelling)
{
    struct speller speller = {spelling, {""}};
    spell_format(&speller, "x", arithmetic->x.to);
    spell_count(&speller, "x_group", arithmetic->x.group);
    if (arithmetic->x.asymmetric)
        spell(&speller, "x_asymmetric", "True", false, "true");
    spell_count(&speller, "x_levels", (int32_t)arithmetic->x.levels);
    spell_format(&speller, "w", arithmetic->w.to);
    spell_count(&speller, "w_group", arithmetic->w.group);
    spell_format(&speller, "y", arithmetic->y);
    spell_format(&speller, "sums", arithmetic->sums);
    return text_of(&speller);
}

struct arithmetic_text attention_rounding_spell(const struct attention_rounding *declared)
{
    struct speller speller = {SPELL_PLAIN, {""}};
    spell_format(&speller, "q", declared->q);
    if (declared->q_bits > FEWEST_BITS)
        spell_count(&speller, "q_bits", (int32_t)declared->q_bits);
    if (declared->q_group != GATE_BLOCK)
        spell_count(&speller, "q_group", declared->q_group);
    spell_format(&speller, "p", declared->p);
    return text_of(&speller);
}
