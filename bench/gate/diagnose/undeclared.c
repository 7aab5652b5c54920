/* Finds the roundings that give the backend's output on realistic input, and tries the gate on a
 * declaration of them. A wide bound would cover many faults, so that alone is never enough. */
#include <math.h>
#include <stdlib.h>

#include "bench/gate/diagnose/diagnosis.h"
#include "bench/gate/oracle.h"
#include "kernels/half.h"
#include "kernels/memory.h"

/* The share of the squared error that may be left: by a rounding, to be taken up at all; by all of
 * them, to explain the output; and by a truncation, in the rejected call. */
static const double to_adopt = 0.95, to_explain = 0.1, to_blame = 0.25;

enum { TOKENS = 8, MAX_IMITATIONS = 96 };

struct imitation {
    struct rounding rounding;
    enum { NEAREST, TOWARD_ZERO, FROM_LEAST /* with a zero point that is no integer */ } manner;
};

static size_t list_imitations(struct imitation *list)
{
    static const int32_t groups[] = {32, 64, 128, 256, QB_GROUP_ROW, QB_GROUP_TENSOR, 16, 512};
    static const struct imitation grids[] = {
        {{.levels = 0}, NEAREST},
        {{.levels = 0}, TOWARD_ZERO},
        {{.levels = 256}, NEAREST},
        {{.levels = 128}, NEAREST},
        {{.asymmetric = true}, NEAREST},
        {{.asymmetric = true}, FROM_LEAST},
        {{.levels = 128, .asymmetric = true}, NEAREST},
    };
    size_t count = 0;
    list[count++] = (struct imitation){0};
    for (enum qb_rounding to = QB_ROUND_F16; to <= QB_ROUND_BF16; to++) {
        list[count++] = (struct imitation){{.to = to}, NEAREST};
        list[count++] = (struct imitation){{.to = to}, TOWARD_ZERO};
    }
    for (size_t g = 0; g < QB_COUNT(groups); g++) {
        for (size_t i = 0; i < QB_COUNT(grids); i++, count++) {
            list[count] = grids[i];
            list[count].rounding.to = QB_ROUND_INT8;
            list[count].rounding.group = groups[g];
        }
    }
    return count;
}

static void imitate_group(const struct imitation *how, const float *values, size_t count,
                          float *out)
{
    const struct rounding *rounding = &how->rounding;
    const double top = rounding_top(rounding);
    const bool is_full = !rounding_has_exact_input(rounding);
    const double scale =
        rounding_scale(rounding, values, count) * (is_full ? top / (top + 0.5) : 1);
    const struct extent outside =
        rounding->group == QB_GROUP_TENSOR ? rounding->tensor : (struct extent){0};
    const double origin = how->manner == FROM_LEAST ? extent_with(outside, values, count).low : 0;
    const double inverse = scale > 0 ? (1 + 0x1p-30) / scale : 0;
    for (size_t i = 0; i < count; i++) {
        const double steps = (values[i] - origin) * inverse;
        const double code = how->manner == TOWARD_ZERO ? trunc(steps) : rint(steps);
        out[i] = (float)((code > top ? top : code) * scale + origin);
    }
}

static void imitate(struct imitation how, struct extent tensor, const float *values, size_t k,
                    float *out)
{
    const struct number_format *format = &number_formats[how.rounding.to];
    const size_t group = rounding_group(&how.rounding, k);
    how.rounding.tensor = tensor;
    for (size_t i = 0; !format->nearest && i < k; i += group)
        imitate_group(&how, values + i, qb_min(group, k - i), out + i);
    const uint32_t kept =
        how.manner == TOWARD_ZERO ? UINT32_MAX << (24 - format->digits) : UINT32_MAX;
    for (size_t i = 0; format->nearest && i < k; i++)
        out[i] = format->nearest(qb_bits_float(qb_float_bits(values[i]) & kept));
}

/* A guess at the backend's arithmetic, and some tokens to try it on. */
struct search {
    const struct evidence *evidence;
    const struct evidence_token *tokens;
    size_t count;
    struct imitation x, w;
    enum qb_rounding y;
    float *rounded_x, *rounded_w;
};

static void round_x(const struct search *search)
{
    const size_t k = search->evidence->k;
    for (size_t t = 0; t < search->count; t++)
        imitate(search->x, search->tokens[t].call, search->tokens[t].x, k,
                search->rounded_x + t * k);
}

static void round_w(const struct search *search)
{
    const struct evidence *evidence = search->evidence;
    for (size_t at = 0; at < evidence->columns * evidence->k; at += evidence->k)
        imitate(search->w, evidence->declared.w.tensor, evidence->w + at, evidence->k,
                search->rounded_w + at);
}

/* Of the backend's outputs, against the guess or else against the right answers. */
static double squared_error(const struct search *search, bool of_guess)
{
    const size_t k = search->evidence->k;
    double sum = 0;
    for (size_t t = 0; t < search->count; t++) {
        const struct evidence_token *token = &search->tokens[t];
        const double factor = token->expected.factor;
        for (size_t c = 0; c < search->evidence->columns; c++) {
            const double y = of_guess
                                 ? number_formats[search->y].nearest((float)evidence_dot(
                                       search->rounded_w + c * k, search->rounded_x + t * k, k))
                                 : token->expected.value[c] * factor;
            sum += pow((token->y[c] - y) / factor, 2);
        }
    }
    return sum;
}

/* Tries every imitation for one operand, and returns the error that the best leaves. */
static double improve(struct search *search, struct imitation *operand,
                      void (*round)(const struct search *search))
{
    struct imitation list[MAX_IMITATIONS], best = {0};
    const size_t count = list_imitations(list);
    double least = INFINITY;
    for (size_t i = 0; i < count; i++) {
        *operand = list[i];
        round(search);
        const double error = squared_error(search, true);
        if (error < to_adopt * least) {
            least = error;
            best = list[i];
        }
    }
    *operand = best;
    round(search);
    return least;
}

/* The larger of the two errors may hide the smaller one, so the first operand gets a second turn.
 */
static double descend(struct search *search, bool x_first)
{
    search->x = search->w = (struct imitation){0};
    round_x(search);
    round_w(search);
    double left = INFINITY;
    for (size_t turn = 0; turn < 3; turn++) {
        const bool of_x = x_first == (turn != 1);
        struct imitation *operand = of_x ? &search->x : &search->w;
        left = improve(search, operand, of_x ? round_x : round_w);
        if (turn == 1 && operand->rounding.to == QB_ROUND_NONE)
            break;
    }
    return left;
}

/* Truncating either operand shrinks the output, so the wrong one may be taken up first. */
static bool find_roundings(struct search *search)
{
    const double enough = to_explain * squared_error(search, false);
    return descend(search, true) <= enough || descend(search, false) <= enough;
}

/* The share of the outputs whose last `bits` bits are zero. */
static double share_of_round(const struct search *search, unsigned bits)
{
    size_t count = 0;
    for (size_t t = 0; t < search->count; t++)
        for (size_t c = 0; c < search->evidence->columns; c++)
            count += qb_float_bits(search->tokens[t].y[c]) % (1U << bits) == 0;
    return (double)count / (double)(search->count * search->evidence->columns);
}

static enum qb_rounding output_format(const struct search *search)
{
    for (enum qb_rounding to = QB_ROUND_BF16; to >= QB_ROUND_F16; to--)
        if (share_of_round(search, 24 - (unsigned)number_formats[to].digits) == 1)
            return to;
    return QB_ROUND_NONE;
}

static bool blames_truncation(struct search search, struct qb_error *cause)
{
    const bool of_x = search.x.manner == TOWARD_ZERO;
    search.tokens = search.evidence->token;
    search.count = qb_min(search.evidence->rejected, TOKENS);
    round_x(&search);
    if (!(squared_error(&search, true) <= to_blame * squared_error(&search, false)))
        return false;
    qb_error_set(cause, "the %s are truncated to %s, toward zero, and not rounded to nearest",
                 of_x ? "activations" : "weights",
                 rounding_name((of_x ? search.x : search.w).rounding.to));
    return true;
}

/* The shortest declaration that covers what was found. */
static struct arithmetic declaration_of(const struct search *search)
{
    struct arithmetic declared = search->evidence->declared;
    if (search->x.rounding.to != QB_ROUND_NONE)
        declared.x = search->x.rounding;
    if (search->w.rounding.to != QB_ROUND_NONE)
        declared.w = (struct rounding){search->w.rounding.to, .group = search->w.rounding.group};
    if (search->x.rounding.to == QB_ROUND_INT8 && !rounding_is_coarse(&declared.x))
        declared.x.group = 0;
    if (search->w.rounding.to == QB_ROUND_INT8 && !rounding_is_coarse(&declared.w))
        declared.w.group = 0;
    return declared;
}

static double share_of_wrong(const struct evidence *evidence, enum gate_input pass)
{
    const struct evidence_token *first =
        evidence->token + evidence->rejected + (size_t)pass * GATE_ROWS;
    size_t wrong = 0;
    for (const struct evidence_token *token = first; token < first + GATE_ROWS; token++)
        for (size_t c = 0; c < evidence->columns; c++)
            wrong += !(findings_error(token->y[c], &token->expected, c) <= 1);
    return (double)wrong / (double)(GATE_ROWS * evidence->columns);
}

/* The rejected input was made for another declaration, so this one may round it. */
static bool covers_rejected(const struct evidence *evidence, struct arithmetic declared)
{
    double expected[EVIDENCE_COLUMNS], bound[EVIDENCE_COLUMNS];
    declared.w.tensor = evidence->declared.w.tensor;
    for (const struct evidence_token *token = evidence->token;
         token < evidence->token + evidence->rejected; token++) {
        const struct oracle_question question = {
            token->x, 1, true, token->pass != GATE_EXTREME, expected, bound, .headroom = 1};
        declared.x.tensor = token->call;
        if (!oracle_answer(&evidence->rows, &declared, &question, 1, 1))
            return false;
        for (size_t c = 0; c < evidence->columns; c++)
            if (!(oracle_error(token->y[c], expected[c], bound[c]) <= 1))
                return false;
    }
    return true;
}

/* Sets `spoiled` to the share of outputs on exact input that the declaration leaves wrong. */
static bool passes_as(const struct evidence *evidence, const struct arithmetic *declared,
                      double *spoiled)
{
    if (arithmetic_equals(declared, &evidence->declared)) {
        *spoiled = share_of_wrong(evidence, GATE_EXACT);
        return false;
    }
    struct evidence *again = evidence_gather_again(evidence, declared);
    *spoiled = again ? share_of_wrong(again, GATE_EXACT) : 0;
    bool passes = again && covers_rejected(evidence, *declared);
    for (enum gate_input pass = 0; passes && pass < GATE_INPUT_COUNT; pass++)
        passes = share_of_wrong(again, pass) == 0;
    evidence_free(again);
    return passes;
}

static bool explain(struct search *search, struct qb_error *cause)
{
    const struct evidence *evidence = search->evidence;
    search->y = output_format(search);
    const bool imitated = find_roundings(search);
    if (imitated && (search->x.manner == TOWARD_ZERO || search->w.manner == TOWARD_ZERO))
        return blames_truncation(*search, cause);

    struct arithmetic declared = imitated ? declaration_of(search) : evidence->declared;
    declared.y = search->y ? search->y : declared.y;
    double spoiled;
    if (!passes_as(evidence, &declared, &spoiled)) {
        /* Sums in f16 depend on their order, so they cannot be imitated. But they spoil much of
         * even exact input, and leave few digits, also where the last few are added in f32. */
        if (spoiled < 0.25 || search->y == QB_ROUND_BF16 || share_of_round(search, 4) < 0.75)
            return false;
        declared.y = evidence->declared.y;
        declared.sums = QB_ROUND_F16;
        if (!passes_as(evidence, &declared, &spoiled))
            return false;
    }
    qb_error_set(cause,
                 "a rounding that was not declared. If it is meant, write `rounding = %s` in "
                 "Python, or `%s` in C",
                 arithmetic_spell(&declared, SPELL_PYTHON).text,
                 arithmetic_spell(&declared, SPELL_C).text);
    if (evidence->m == 1 && declared.x.group == QB_GROUP_ROW &&
        evidence->declared.x.group != QB_GROUP_ROW)
        qb_error_set(cause, "%s. One token cannot show whether tokens share that scale",
                     cause->message);
    return true;
}

bool diagnose_rounding(const struct evidence *evidence, struct qb_error *cause)
{
    float *memory = malloc((TOKENS + evidence->columns) * evidence->k * sizeof(float));
    /* The realistic pass comes last. */
    struct search search = {evidence, evidence->token + evidence->tokens - TOKENS, TOKENS,
                            .rounded_x = memory};
    if (!memory)
        return false;
    search.rounded_w = memory + TOKENS * evidence->k;
    const bool explained = explain(&search, cause);
    free(memory);
    return explained;
}
