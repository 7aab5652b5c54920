/* The mistakes that a diagnosis tries. Each makes suspects, and names the one that explains. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/diagnose/diagnosis.h"
#include "bench/gate/diagnose/suspect.h"
#include "kernels/layout.h"
#include "kernels/memory.h"

struct inquiry {
    const struct evidence *evidence;
    const struct qb_type *type;
    size_t count; /* of the sampled weights */
    float *w;     /* room for them */
    struct weight_codes codes;
    struct suspect innocent;
    struct qb_error *cause;
};

#define found(inquiry, ...) (qb_error_set((inquiry)->cause, __VA_ARGS__), true)

static bool weights_explain(const struct inquiry *inquiry)
{
    struct suspect suspect = inquiry->innocent;
    suspect.w = inquiry->w;
    return suspect_explains(&suspect);
}

/* ---- Bits and places ---- */

static bool name_misreadings(const struct inquiry *inquiry, const enum misreading misreadings[3])
{
    static const char *const places[] = {"output", "activations", "weights"};
    static const char *const names[] = {
        [BF16_AS_F16] = "bf16 bits read as f16", [F16_AS_BF16] = "f16 bits read as bf16"};
    struct qb_error *cause = inquiry->cause;
    *cause->message = '\0';
    for (size_t i = 0; i < QB_COUNT(places); i++)
        if (misreadings[i])
            qb_error_set(cause, "%s%s%s in the %s", cause->message, *cause->message ? ", and " : "",
                         names[misreadings[i]], places[i]);
    return true;
}

static bool misread_bits(const struct inquiry *inquiry)
{
    struct suspect suspect = inquiry->innocent;
    suspect.w = inquiry->w;
    for (enum misreading w = 0; w < MISREADING_COUNT; w++) {
        for (size_t i = 0; i < inquiry->count; i++)
            inquiry->w[i] = misread(w, inquiry->evidence->w[i]);
        for (suspect.x_bits = 0; suspect.x_bits < MISREADING_COUNT; suspect.x_bits++)
            for (suspect.y_bits = 0; suspect.y_bits < MISREADING_COUNT; suspect.y_bits++)
                if ((w || suspect.x_bits || suspect.y_bits) && suspect_explains(&suspect))
                    return name_misreadings(
                        inquiry, (const enum misreading[]){suspect.y_bits, suspect.x_bits, w});
    }
    return false;
}

static bool transposed_output(const struct inquiry *inquiry)
{
    struct suspect suspect = inquiry->innocent;
    suspect.transposes = true;
    return suspect_explains(&suspect) &&
           found(inquiry, "the output is transposed: it is written as [n][m], not [m][n]");
}

/* Converts the real matrix's bytes from one layout to another, and reads the result as rows. */
static bool relabelling_explains(const struct inquiry *inquiry, enum qb_layout from,
                                 enum qb_layout to)
{
    const struct evidence *evidence = inquiry->evidence;
    struct qb_tensor source, target = {0};
    struct qb_error error;
    bool explains = false;
    if (qb_matrix_init(&source, inquiry->type, from, evidence->n, evidence->k, &error) &&
        qb_matrix_init(&target, inquiry->type, to, evidence->n, evidence->k, &error) &&
        qb_tensor_allocate(&target, &error)) {
        source.data = evidence->subject.matrix->data;
        if (qb_layout_convert(&source, &target, &error)) {
            evidence_decode(evidence, &target, inquiry->w);
            explains = weights_explain(inquiry);
        }
    }
    free(target.data);
    return explains;
}

static bool another_layout(const struct inquiry *inquiry)
{
    static const struct {
        enum qb_layout layout;
        const char *meaning;
    } layouts[] = {{QB_LAYOUT_BLOCKS, "transposed"},
                   {QB_LAYOUT_PANELS, "repacked for a CPU"},
                   {QB_LAYOUT_ORDERED, "repacked for a CPU"}};
    for (size_t i = 0; i < QB_COUNT(layouts); i++) {
        const char *name = qb_layout_names[layouts[i].layout], *meaning = layouts[i].meaning;
        if (relabelling_explains(inquiry, layouts[i].layout, QB_LAYOUT_ROWS))
            return found(inquiry,
                         "the weights are read as if %s (layout '%s'), but were only relabelled: "
                         "they still lie row after row",
                         meaning, name);
        if (relabelling_explains(inquiry, QB_LAYOUT_ROWS, layouts[i].layout))
            return found(inquiry, "the weights were %s (layout '%s'), but are read as plain rows",
                         meaning, name);
    }
    return false;
}

static bool swapped_neighbours(const struct inquiry *inquiry)
{
    if (inquiry->evidence->k % 2)
        return false;
    for (size_t i = 0; i < inquiry->count; i++)
        inquiry->w[i] = inquiry->evidence->w[i ^ 1];
    return weights_explain(inquiry) &&
           found(inquiry, "the two values of each pair along a row are swapped, in the weights or "
                          "the activations");
}

static bool misplaced_nibbles(const struct inquiry *inquiry)
{
    const struct qb_type *type = inquiry->type;
    const size_t bytes = type->block_elements / 2;
    if (type->block_bytes <= bytes || type->block_bytes >= type->block_elements)
        return false;
    /* The codes' low four bits end a block, but start one of Q6_K. */
    const size_t start = type->id == QB_Q6_K ? 0 : type->block_bytes - bytes;
    for (size_t first = 0; first < inquiry->count; first += type->block_elements) {
        uint8_t block[QB_MAX_BLOCK_BYTES];
        memcpy(block, (const uint8_t *)inquiry->evidence->rows.data + qb_type_bytes(type, first),
               type->block_bytes);
        for (size_t i = start; i < start + bytes; i++)
            block[i] = (uint8_t)(block[i] << 4 | block[i] >> 4);
        type->decode(block, inquiry->w + first);
    }
    if (weights_explain(inquiry))
        return found(inquiry, "the low and the high nibble of each byte of codes are swapped");
    for (size_t i = 0; i < inquiry->count; i++)
        inquiry->w[i] = inquiry->evidence->w[i / 32 * 32 + i % 32 / 2 + i % 2 * 16];
    return type->block_elements == 32 && weights_explain(inquiry) &&
           found(inquiry, "the nibbles of byte i are taken for values 2i and 2i + 1, but in GGUF "
                          "they are values i and i + 16");
}

/* ---- Codes ---- */

/* The greatest step that leaves every value + offset a whole code of up to five bits, or 0. */
static float common_step(const float *w, const float *offsets, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = fabsf(w[i] + offsets[i]) > fabsf(largest) ? w[i] + offsets[i] : largest;
    for (int top = 1; top < 32 && largest != 0; top++) {
        size_t whole = 0;
        while (whole < count &&
               fabsf(remainderf((w[whole] + offsets[whole]) / largest * (float)top, 1)) < 0.01F)
            whole++;
        if (whole == count)
            return largest / (float)top;
    }
    return 0;
}

static void find_weight_codes(struct inquiry *inquiry)
{
    static const struct {
        uint32_t type;
        int zero;
    } zeros[] = {{QB_Q8_0, 128}, {QB_Q6_K, 32}, {QB_Q5_0, 16}, {QB_Q4_0, 8},
                 {QB_Q3_K, 4},   {QB_Q2_0, 1},  {QB_TQ2_0, 1}, {QB_TQ1_0, 1}};
    enum { SHARE_A_SCALE = 16 };
    const struct qb_type *type = inquiry->type;
    struct weight_codes *codes = &inquiry->codes;
    for (size_t i = 0; i < QB_COUNT(zeros); i++)
        if (zeros[i].type == type->id)
            codes->zero = zeros[i].zero;
    for (size_t i = 0; i < inquiry->count; i += type->block_elements)
        type->offsets((const uint8_t *)inquiry->evidence->rows.data + qb_type_bytes(type, i),
                      codes->offsets + i);
    for (size_t i = 0; i < inquiry->count; i++)
        codes->scales[i] = i % SHARE_A_SCALE ? codes->scales[i - 1]
                           : codes->zero     ? codes->offsets[i] / (float)codes->zero
                                         : common_step(inquiry->evidence->w + i, codes->offsets + i,
                                                       SHARE_A_SCALE);
    inquiry->innocent.codes = codes;
}

static bool wrong_zero_point(const struct inquiry *inquiry)
{
    /* None, and the middles of the codes that consumers have. */
    static const int zeros[] = {0, 2, 8, 16, 128};
    const struct weight_codes *codes = inquiry->innocent.codes;
    for (size_t z = 0; codes && z < QB_COUNT(zeros); z++) {
        for (size_t i = 0; i < inquiry->count; i++)
            inquiry->w[i] =
                inquiry->evidence->w[i] + codes->offsets[i] - (float)zeros[z] * codes->scales[i];
        if (!weights_explain(inquiry))
            continue;
        return zeros[z] ? found(inquiry,
                                "the weights' zero point is missing, and a default of %d is "
                                "subtracted from each code instead",
                                zeros[z])
                        : found(inquiry, "the weights' zero point is missing: each is taken for "
                                         "its scale times its unsigned code");
    }
    struct suspect suspect = inquiry->innocent;
    suspect.keeps_x_offset = true;
    return suspect_explains(&suspect) &&
           found(inquiry, "the activations' zero point is missing: it is added to make their int8 "
                          "codes unsigned, and never taken out of the sum");
}

static bool lowest_code(const struct inquiry *inquiry)
{
    const struct weight_codes *codes = &inquiry->codes;
    if (codes->zero != -INT8_MIN)
        return false;
    for (size_t i = 0; i < inquiry->count; i++) {
        const float w = inquiry->evidence->w[i];
        inquiry->w[i] = w == -codes->offsets[i] ? w + codes->scales[i] : w;
    }
    if (weights_explain(inquiry))
        return found(inquiry, "the weights' code -128 is taken for -127");
    struct suspect suspect = inquiry->innocent;
    suspect.negates_lowest = true;
    return suspect_explains(&suspect) &&
           found(inquiry, "the weights' code -128 keeps its sign when it is negated, as when an "
                          "activation's sign is moved to the weight");
}

static bool int16_overflow(const struct inquiry *inquiry)
{
    struct suspect suspect = inquiry->innocent;
    for (unsigned variant = 0; suspect.codes && variant < 4; variant++) {
        suspect.unsigned_x = variant & 1;
        suspect.wraps = variant & 2;
        for (suspect.products = 2; suspect.products <= GATE_BLOCK; suspect.products *= 2)
            if (suspect_explains(&suspect))
                return found(inquiry,
                             "int16 %s: a sum of %zu products of %s does not fit in 16 bits",
                             suspect.wraps ? "overflow" : "saturation", suspect.products,
                             suspect.unsigned_x ? "unsigned activations and signed weights"
                                                : "unsigned weights and signed activations");
    }
    return false;
}

/* ---- Work left undone ---- */

static bool dropped_outputs(const struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    struct suspect suspect = inquiry->innocent;
    suspect.m = evidence->written_tokens;
    suspect.n = evidence->written_columns;
    const bool drops_rows = suspect.n < evidence->n;
    if (suspect.n == 0 || drops_rows == (suspect.m < evidence->m) || !suspect_explains(&suspect))
        return false;
    const size_t all = drops_rows ? evidence->n : evidence->m;
    return found(inquiry, "a dropped tail: it leaves out the last %zu of %zu %s",
                 all - (drops_rows ? suspect.n : suspect.m), all,
                 drops_rows ? "rows of weights" : "tokens");
}

/* The length of row that comes closest to the output on realistic input. */
static size_t closest_length(const struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    const size_t k = evidence->k;
    float *errors = memset(inquiry->w, 0, k * sizeof(float));
    for (const struct evidence_token *token = evidence->token;
         token < evidence->token + evidence->tokens; token++) {
        for (size_t c = 0; token->pass == GATE_REALISTIC && c < evidence->columns; c++) {
            double error = token->y[c];
            for (size_t i = 0; i < k; i++) {
                error -= (double)evidence->w[c * k + i] * token->x[i];
                errors[i] += (float)(error * error);
            }
        }
    }
    size_t best = k - 1;
    for (size_t i = k - 1; i-- > 0;)
        best = errors[i] < errors[best] ? i : best;
    return best + 1;
}

static bool dropped_terms(const struct inquiry *inquiry)
{
    const size_t k = inquiry->evidence->k;
    struct suspect suspect = inquiry->innocent;
    suspect.k = closest_length(inquiry);
    return suspect.k < k && suspect_explains(&suspect) &&
           found(inquiry, "a dropped tail: it leaves out the last %zu of the %zu values in a row",
                 k - suspect.k, k);
}

/* ---- The whole output ---- */

static bool constant_factor(const struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    double products = 0, squares = 0;
    for (const struct evidence_token *token = evidence->token;
         token < evidence->token + evidence->tokens; token++) {
        for (size_t c = 0; token->pass == GATE_EXACT && c < evidence->columns; c++) {
            const struct expected_row *expected = &token->expected;
            const double right = expected->value[c] / expected->bound[c];
            products += right * token->y[c] / expected->factor / expected->bound[c];
            squares += right * right;
        }
    }
    struct suspect suspect = inquiry->innocent;
    suspect.factor = products / squares;
    return isnormal(suspect.factor) && suspect_explains(&suspect) &&
           found(inquiry, "a constant factor: every output is %.6g times what it should be",
                 suspect.factor);
}

static bool stale_output(const struct inquiry *inquiry)
{
    const struct evidence *evidence = inquiry->evidence;
    const struct evidence_token *first = &evidence->token[evidence->rejected];
    size_t repeats = 0;
    for (const struct evidence_token *token = evidence->token;
         token < evidence->token + evidence->tokens; token++) {
        for (size_t c = 0; token->index == first->index && c < evidence->columns; c++) {
            if (token->y[c] != first->y[c])
                return false;
            repeats += token->y[c] != 0;
        }
    }
    return repeats &&
           found(inquiry, "the output stays the same when the activations change, as if an "
                          "earlier answer were reused");
}

bool diagnose_mistake(const struct evidence *evidence, struct qb_error *cause)
{
    static bool (*const mistakes[])(const struct inquiry *) = {
        stale_output,       misread_bits,      transposed_output, dropped_outputs,
        dropped_terms,      wrong_zero_point,  lowest_code,       int16_overflow,
        swapped_neighbours, misplaced_nibbles, constant_factor,   another_layout,
    };
    const size_t count = evidence->columns * evidence->k;
    float *memory = malloc(3 * (count + evidence->k) * sizeof(float));
    if (!memory)
        return false;
    struct inquiry inquiry = {evidence,
                              evidence->rows.type,
                              count,
                              memory,
                              {memory + count, memory + 2 * count, 0},
                              suspect_for(evidence, memory + 3 * count),
                              cause};
    if (inquiry.type->offsets)
        find_weight_codes(&inquiry);
    bool explained = false;
    for (size_t i = 0; !explained && i < QB_COUNT(mistakes); i++)
        explained = mistakes[i](&inquiry);
    free(memory);
    return explained;
}
