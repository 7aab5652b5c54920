#include "bench/gate/attention/oracle.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "kernels/half.h"
#include "kernels/memory.h"
#include "kernels/types.h"

static const double unit = 0x1p-24; /* f32's rounding error */

static const uint8_t *row_at(const struct qb_rows *rows, size_t stream, size_t head, size_t row)
{
    return (const uint8_t *)rows->data + stream * rows->stream_stride + head * rows->head_stride +
           row * rows->row_stride;
}

/* The rows of k or of v that the question's heads attend to, and the one at hand. */
struct cell {
    const struct qb_type *type;
    const uint8_t *first;
    size_t stride, width;
    float *decoded, *offsets;
    double *value;
    double *size;   /* |s * q| + |o|: what a kernel's terms amount to before they cancel */
    double largest; /* of those */
};

static struct cell open_cell(const struct qb_rows *rows, const struct qb_rows *q,
                             const struct attention_question *question)
{
    float *floats = allocate(2 * rows->width, sizeof *floats);
    double *doubles = allocate(2 * rows->width, sizeof *doubles);
    return (struct cell){qb_type_by_id(rows->type),
                         row_at(rows, question->stream / (q->streams / rows->streams),
                                question->first_head / (q->heads / rows->heads), 0),
                         rows->row_stride,
                         rows->width,
                         floats,
                         floats + rows->width,
                         doubles,
                         doubles + rows->width,
                         0};
}

static void read_cell(struct cell *cell, size_t row)
{
    const struct qb_type *type = cell->type;
    const uint8_t *blocks = cell->first + row * cell->stride;
    qb_decode(type, blocks, cell->width, cell->decoded);
    for (size_t i = 0; type->offsets && i < cell->width; i += type->block_elements)
        type->offsets(blocks + qb_type_bytes(type, i), cell->offsets + i);
    double largest = 0;
#pragma omp simd reduction(max : largest)
    for (size_t i = 0; i < cell->width; i++) {
        const double value = cell->decoded[i], offset = cell->offsets[i];
        cell->value[i] = value;
        cell->size[i] = fabs(value + offset) + fabs(offset);
        largest = cell->size[i] > largest ? cell->size[i] : largest;
    }
    cell->largest = largest;
}

static void close_cell(const struct cell *cell)
{
    free(cell->decoded);
    free(cell->value);
}

/* One head's query, and its softmax so far. A column's weight is e^(score - top), and its doubt the
 * share by which a kernel may have that wrong. */
struct query {
    double *q, *slack;   /* [k.width]; the most that the declared rounding moves each value */
    const uint8_t *mask; /* its row, or NULL */
    double slope;

    size_t columns;
    double top, largest;     /* of the scores, and of v's sizes */
    double weight, doubtful; /* the sums of weight, and of weight * doubt */
    double least;            /* that of weight / (1 + doubt) */
    /* [v.width]: the sums of weight * v, weight * size and weight * doubt * size. */
    double *values, *sizes, *doubts;
};

/* Codes are exact only under a scale that is a power of two. Any other may itself be kept in f16,
 * as ggml's is, which costs another 1/16 of a step. */
static void limit_codes(const double *q, size_t count, uint32_t bits, double *slack)
{
    double step = 0;
    for (size_t i = 0; i < count; i++)
        step = fmax(step, fabs(q[i]) / (ldexp(1, (int)bits - 1) - 1));
    bool is_exact = frexp(step, &(int){0}) == 0.5;
    for (size_t i = 0; is_exact && i < count; i++)
        is_exact = q[i] / step == rint(q[i] / step);
    for (size_t i = 0; i < count; i++)
        slack[i] = is_exact ? 0 : step * (0.5 + 1.0 / 16);
}

static double slope_of(const struct qb_attention *attention, size_t head)
{
    const double n = ldexp(1, ilogb((double)attention->q.heads)), h = (double)head;
    return attention->max_bias > 0 ? exp2(-attention->max_bias * (h < n ? h + 1 : h - n + 0.5) / n)
                                   : 1;
}

static struct query open_query(const struct qb_attention *attention,
                               const struct attention_rounding *declared,
                               const struct attention_question *question, size_t head)
{
    const struct qb_rows *mask = &attention->mask;
    const size_t width = attention->k.width, outputs = attention->v.width;
    double *memory = allocate(2 * width + 3 * outputs, sizeof *memory), *sums = memory + 2 * width;
    struct query query = {.q = memory,
                          .slack = memory + width,
                          .slope = slope_of(attention, head),
                          .top = -INFINITY,
                          .values = sums,
                          .sizes = sums + outputs,
                          .doubts = sums + 2 * outputs};
    if (mask->data)
        query.mask =
            row_at(mask, question->stream % mask->streams, head % mask->heads, question->token);

    const uint8_t *q = row_at(&attention->q, question->stream, head, question->token);
    float (*const nearest)(float) = number_formats[declared->q].nearest;
    for (size_t i = 0; i < width; i++) {
        float value;
        memcpy(&value, q + i * sizeof value, sizeof value);
        query.q[i] = value;
        query.slack[i] = nearest ? fabs((double)nearest(value) - value) : 0;
    }
    const size_t group = declared->q_group > 0 ? (size_t)declared->q_group : width;
    for (size_t i = 0; !nearest && i < width; i += group)
        limit_codes(query.q + i, qb_min(group, width - i), declared->q_bits, query.slack + i);
    return query;
}

static double mask_at(const struct query *query, size_t column)
{
    uint16_t half = 0;
    if (query->mask)
        memcpy(&half, query->mask + column * sizeof half, sizeof half);
    return qb_f16_to_f32(half);
}

struct score {
    double value, error; /* the latter covers the exponential too */
};

static struct score score_of(const struct qb_attention *attention, const struct query *query,
                             const struct cell *k, double mask)
{
    double dot = 0, squares = 0, rounded = 0;
#pragma omp simd reduction(+ : dot, squares, rounded)
    for (size_t i = 0; i < k->width; i++) {
        const double term = query->q[i] * k->size[i];
        dot += query->q[i] * k->value[i];
        squares += term * term;
        rounded += query->slack[i] * fabs(k->value[i]);
    }
    const double summed = 8 * unit * sqrt((double)k->width + 16) * fmax(sqrt(squares), fabs(dot));
    const double cap = attention->soft_cap, scaled = attention->scale * dot;
    const double capped = cap != 0 ? cap * tanh(scaled / cap) : scaled, bias = query->slope * mask;
    /* A slope may be a rounded number, raised to a power of up to twice the heads. */
    const double of_bias = attention->max_bias > 0 ? 2 * (double)attention->q.heads + 8 : 8;
    return (struct score){
        capped + bias, fabsf(attention->scale) * (summed + rounded) +
                           unit * (16 + 8 * fabs(capped) + 8 * fabs(cap) + of_bias * fabs(bias))};
}

static void raise_top(struct query *query, double top, size_t outputs)
{
    const double shrink = exp(query->top - top);
    query->top = top;
    query->weight *= shrink;
    query->doubtful *= shrink;
    query->least *= shrink;
    for (size_t i = 0; i < outputs; i++) {
        query->values[i] *= shrink;
        query->sizes[i] *= shrink;
        query->doubts[i] *= shrink;
    }
}

static void add_column(struct query *query, struct score score, const struct cell *v)
{
    if (score.value > query->top)
        raise_top(query, score.value, v->width);
    /* The limit keeps a bound finite, so that NaN never passes. */
    const double weight = exp(score.value - query->top), doubt = expm1(fmin(score.error, 30));
    query->columns++;
    query->largest = fmax(query->largest, v->largest);
    query->weight += weight;
    query->doubtful += weight * doubt;
    query->least += weight / (1 + doubt);
#pragma omp simd
    for (size_t i = 0; i < v->width; i++) {
        query->values[i] += weight * v->value[i];
        query->sizes[i] += weight * v->size[i];
        query->doubts[i] += weight * doubt * v->size[i];
    }
}

static void conclude(const struct query *query, const struct attention_rounding *declared,
                     size_t outputs, double *expected, double *bound)
{
    const struct number_format *format = &number_formats[declared->p];
    const double n = (double)query->columns, weight = query->columns ? query->weight : 1;
    /* What may befall every weight: a share of itself, and a share of the largest. */
    const double relative =
        4 * unit * fabs(query->top) + (format->digits ? ldexp(1, -format->digits) : 0);
    const double absolute = n * (format->least_step / 2 + 0x1p-100) / weight;
    for (size_t i = 0; i < outputs; i++) {
        const double y = query->values[i] / weight, size = query->sizes[i] / weight;
        expected[i] = y;
        bound[i] = (n + 16) * FLT_MIN;
        if (query->columns == 0)
            continue;
        const double scores = (query->doubts[i] + fabs(y) * query->doubtful) / query->least;
        const double weights = relative * (size + fabs(y)) + absolute * (query->largest + fabs(y));
        const double sums = unit * (8 * sqrt(n + 16) * size + (2 * n + 16) * fabs(y));
        bound[i] += scores + weights + sums;
    }
}

/* Decodes the column's rows only if some query sees it. */
static void add_to_all(const struct qb_attention *attention,
                       const struct attention_question *question, size_t column,
                       struct query *queries, struct cell *k, struct cell *v)
{
    const int64_t row = attention->row_lists
                            ? attention->row_lists[question->stream * attention->depth + column]
                            : (int64_t)column;
    bool is_read = false;
    for (size_t h = 0; row >= 0 && h < question->heads; h++) {
        const double mask = mask_at(&queries[h], column);
        if (mask == -INFINITY)
            continue;
        if (!is_read) {
            read_cell(k, (size_t)row);
            read_cell(v, (size_t)row);
            is_read = true;
        }
        add_column(&queries[h], score_of(attention, &queries[h], k, mask), v);
    }
}

void attention_answer(const struct qb_attention *attention,
                      const struct attention_rounding *declared,
                      const struct attention_question *question)
{
    struct cell k = open_cell(&attention->k, &attention->q, question);
    struct cell v = open_cell(&attention->v, &attention->q, question);
    struct query *queries = allocate(question->heads, sizeof *queries);
    for (size_t h = 0; h < question->heads; h++) {
        const size_t head = question->first_head + h;
        queries[h] = open_query(attention, declared, question, head);
        /* A sink is a column whose value is zero, as the cell's still is. */
        const double sink = attention->sinks ? attention->sinks[head] : -INFINITY;
        if (sink != -INFINITY)
            add_column(&queries[h], (struct score){sink, unit * (16 + 8 * fabs(sink))}, &v);
    }
    for (size_t ending = 0, column = 0; ending < question->endings; ending++) {
        for (; column + question->endings - 1 - ending < attention->depth; column++)
            add_to_all(attention, question, column, queries, &k, &v);
        for (size_t h = 0; h < question->heads; h++) {
            const size_t at = (ending * question->heads + h) * v.width;
            conclude(&queries[h], declared, v.width, question->expected + at, question->bound + at);
        }
    }
    for (size_t h = 0; h < question->heads; h++)
        free(queries[h].q);
    free(queries);
    close_cell(&k);
    close_cell(&v);
}
