#include "bench/gate/diagnose/suspect.h"

#include <math.h>

#include "kernels/half.h"
#include "kernels/memory.h"

/* A kernel with a gross mistake may also round in ways that it has not declared. So an output may
 * be off by its bound, and by this share of its token's typical error. */
static const double leeway = 1.0 / 16;
/* The most that may be left of the squared error in the rejected call. */
static const double unexplained = 1.0 / 4;
/* Zeros and NaN match too easily, so this many outputs must be something else. */
enum { FEWEST_MATCHES = 16 };

float misread(enum misreading misreading, float value)
{
    return misreading == BF16_AS_F16   ? qb_f16_to_f32(qb_f32_to_bf16(value))
           : misreading == F16_AS_BF16 ? qb_bf16_to_f32(qb_f32_to_f16(value))
                                       : value;
}

struct suspect suspect_for(const struct evidence *evidence, float *scratch)
{
    return (struct suspect){evidence,    evidence->w, evidence->m,       evidence->n,
                            evidence->k, 1,           .scratch = scratch};
}

/* A token's values, and for each its int8 scale and what a zero point adds to it. */
struct token_codes {
    float *x, *scales, *offsets;
};

static void find_codes(const struct evidence *evidence, const struct token_codes *token)
{
    struct rounding rounding = evidence->declared.x;
    rounding.group = rounding.group ? rounding.group : GATE_BLOCK;
    const size_t k = evidence->k, group = rounding_group(&rounding, k);
    for (size_t first = 0; first < k; first += group) {
        const size_t count = qb_min(group, k - first);
        const float scale = (float)rounding_scale(&rounding, token->x + first, count);
        const float offset = rounding.asymmetric
                                 ? -extent_with((struct extent){0}, token->x + first, count).low
                                 : scale * (float)(rounding_top(&rounding) + 1);
        for (size_t i = first; i < first + count; i++) {
            token->scales[i] = scale;
            token->offsets[i] = offset;
        }
    }
}

/* What a dot product gains, or loses, when its sums leave the range of an int16. */
static double overflow(const struct suspect *suspect, const struct token_codes *token, size_t at)
{
    const float *w = suspect->w + at, *offsets = suspect->codes->offsets + at;
    double change = 0;
    for (size_t first = 0; first + suspect->products <= suspect->k; first += suspect->products) {
        const double unit = (double)suspect->codes->scales[at + first] * token->scales[first];
        double sum = 0;
        for (size_t i = first; i < first + suspect->products; i++)
            sum += suspect->unsigned_x ? (double)w[i] * (token->x[i] + token->offsets[i])
                                       : (double)(w[i] + offsets[i]) * token->x[i];
        if (fabs(sum) <= INT16_MAX * fabs(unit) || unit == 0)
            continue;
        sum = rint(sum / unit);
        const double kept = suspect->wraps ? sum - 65536 * floor((sum - INT16_MIN) / 65536)
                                           : fmin(fmax(sum, INT16_MIN), INT16_MAX);
        change += (kept - sum) * unit;
    }
    return change;
}

static double predict_one(const struct suspect *suspect, const struct token_codes *token, size_t c)
{
    const size_t at = c * suspect->evidence->k;
    const float *w = suspect->w + at;
    double sum = evidence_dot(w, token->x, suspect->k);
    if (suspect->keeps_x_offset)
        sum += evidence_dot(w, token->offsets, suspect->k);
    if (suspect->products)
        sum += overflow(suspect, token, at);
    for (size_t i = 0; suspect->negates_lowest && i < suspect->k; i++)
        if (token->x[i] < 0 && w[i] == -suspect->codes->offsets[at + i])
            sum -= 2.0 * w[i] * token->x[i];
    return sum * suspect->factor;
}

static bool needs_codes(const struct suspect *suspect)
{
    return suspect->products || suspect->keeps_x_offset;
}

static bool gets_to(const struct suspect *suspect, const struct evidence_token *token, size_t c)
{
    return token->index < suspect->m && suspect->evidence->column[c] < suspect->n;
}

static void predict(const struct suspect *suspect, const struct evidence_token *token, double *y)
{
    const struct evidence *evidence = suspect->evidence;
    const size_t k = evidence->k;
    const struct token_codes codes = {suspect->scratch, suspect->scratch + k,
                                      suspect->scratch + 2 * k};
    for (size_t i = 0; i < k; i++)
        codes.x[i] = misread(suspect->x_bits, token->x[i]);
    if (token->expected.also_right && !suspect->x_bits)
        rounding_apply(&evidence->declared.x, codes.x, k, codes.x);
    if (needs_codes(suspect))
        find_codes(evidence, &codes);
    for (size_t c = 0; c < evidence->columns; c++)
        y[c] = gets_to(suspect, token, c) ? predict_one(suspect, &codes, c) : 0;
}

/* What the suspect must have computed, for the backend to show this output. */
static double observe(const struct suspect *suspect, const struct evidence_token *token, size_t c)
{
    const float y = suspect->transposes ? token->across[c] : token->y[c];
    if (!gets_to(suspect, token, c))
        return evidence_is_blank(y) ? 0 : NAN;
    const float before =
        misread(suspect->y_bits ? MISREADING_COUNT - suspect->y_bits : READ_RIGHTLY, y);
    return misread(suspect->y_bits, before) == y ? before : NAN;
}

static double right_answer(const struct evidence_token *token, size_t c)
{
    const struct expected_row *expected = &token->expected;
    return (expected->also_right ? expected->also_right : expected->value)[c] * expected->factor;
}

static double finite_square(double value)
{
    return isfinite(value) ? value * value : 0;
}

struct tally {
    size_t matches;
    double before, after; /* squared errors over their tolerances, without and with the suspect */
};

static bool fits(const struct suspect *suspect, const struct evidence_token *token,
                 struct tally *tally)
{
    const size_t columns = suspect->evidence->columns;
    double predicted[EVIDENCE_COLUMNS], size = 0, right_size = 0, error = 0;
    predict(suspect, token, predicted);
    for (size_t c = 0; c < columns; c++) {
        size += finite_square(predicted[c]);
        right_size += finite_square(right_answer(token, c));
        error += finite_square(token->y[c] - right_answer(token, c));
    }
    /* Bounds follow the size of the result. Misread outputs say nothing of the error's. */
    const double growth = right_size > 0 ? sqrt(size / right_size) : 1;
    const double typical = sqrt((suspect->y_bits ? size : fmin(size, error)) / (double)columns);
    for (size_t c = 0; c < columns; c++) {
        const double bound = token->expected.bound[c] * fabs(token->expected.factor);
        const double tolerance = bound * growth + leeway * typical;
        const double got = observe(suspect, token, c), left = fabs(got - predicted[c]);
        if (isinf(bound))
            continue;
        if (isfinite(predicted[c]) ? !(left <= tolerance) : isfinite(got))
            return false;
        const double was = fabs(got - right_answer(token, c)) + fabs(got - token->y[c]);
        tally->matches += isfinite(got) && got != 0;
        tally->before += was == 0 ? 0 : fmin(pow(was / tolerance, 2), 1e6);
        tally->after += left > 0 ? pow(left / tolerance, 2) : 0;
    }
    return true;
}

bool suspect_explains(const struct suspect *suspect)
{
    const struct evidence *evidence = suspect->evidence;
    struct tally rejected = {0}, others = {0};
    for (size_t t = 0; t < evidence->tokens; t++) {
        /* Realistic input has other codes for each size of group, which need not be declared. */
        if (needs_codes(suspect) && evidence->token[t].pass == GATE_REALISTIC)
            continue;
        if (!fits(suspect, &evidence->token[t], t < evidence->rejected ? &rejected : &others))
            return false;
    }
    return rejected.matches + others.matches >= FEWEST_MATCHES &&
           rejected.after < unexplained * rejected.before;
}
