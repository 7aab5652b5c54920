#include "bench/gate/attention/problem.h"

#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "kernels/half.h"
#include "kernels/memory.h"

enum { MANY_TOKENS = 64, NAN_BYTE = 0xFF };

struct maker {
    struct problem problem;
    struct qb_random *random;
    struct qb_attention *attention;
    bool *is_dead; /* for each row of the cache: no token sees it */
};

static bool has(const struct maker *maker, unsigned feature)
{
    return maker->problem.features & feature;
}

static size_t between(const struct maker *maker, size_t least, size_t most)
{
    return least + qb_random_below(maker->random, most - least + 1);
}

static bool one_in(const struct maker *maker, size_t count)
{
    return qb_random_below(maker->random, count) == 0;
}

/* The oracle's time grows with every extent, so many tokens get small ones. */
static size_t draw_width(const struct maker *maker, const struct qb_type *type)
{
    static const size_t widths[] = {32, 64, 64, 128, 128, 96, 80, 40, 33, 112, 192, 256};
    const size_t choices = QB_COUNT(widths) - (maker->problem.tokens < MANY_TOKENS ? 0 : 2);
    return qb_round_up(widths[between(maker, 0, choices - 1)], type->block_elements);
}

/* llama.cpp pads its cache, so half of them are whole blocks. */
static size_t draw_depth(const struct maker *maker)
{
    const size_t tokens = maker->problem.tokens;
    const size_t depth = has(maker, WITH_DEPTH)
                             ? between(maker, 1000, 1000 + 8000 / tokens)
                             : tokens + between(maker, 0, tokens < MANY_TOKENS ? 600 / tokens : 70);
    return one_in(maker, 2) ? qb_round_up(depth, 32) : depth;
}

static void draw_shape(const struct maker *maker)
{
    static const uint32_t types[] = {QB_F16, QB_BF16, QB_F32, QB_Q8_0, QB_Q4_0};
    struct qb_attention *a = maker->attention;
    const size_t tokens = maker->problem.tokens;
    const bool is_costly = tokens >= MANY_TOKENS || (tokens > 1 && has(maker, WITH_DEPTH));
    const size_t kv_heads = has(maker, WITH_LATENT) ? 1 : between(maker, 1, is_costly ? 2 : 3);
    const size_t heads = kv_heads * between(maker, 1, is_costly ? 3 : tokens > 1 ? 5 : 17);
    const size_t streams = has(maker, WITH_STREAMS) ? between(maker, 2, is_costly ? 2 : 4) : 1;
    const size_t width = has(maker, WITH_LATENT) ? 576 : draw_width(maker, maker->problem.type);

    *a = (struct qb_attention){sizeof *a, .depth = draw_depth(maker),
                               .scale = 1 / sqrtf((float)width)};
    a->q = (struct qb_rows){NULL, QB_F32, width, tokens, heads, .streams = streams};
    a->mask = (struct qb_rows){NULL, QB_F16, a->depth, tokens, 1, .streams = 1};
    a->k = (struct qb_rows){NULL, maker->problem.type->id, width, a->depth, kv_heads, .streams = 1};
    if (has(maker, WITH_STREAMS)) {
        a->mask.heads = one_in(maker, 2) ? kv_heads : 1;
        a->mask.streams = streams == 4 ? 2 : streams;
        a->k.streams = one_in(maker, 3) ? 1 : a->mask.streams;
    }
    if (has(maker, WITH_ROW_LISTS)) {
        a->k.streams = 1;
        a->k.rows += between(maker, 0, 50);
        a->mask.streams = streams;
    }
    a->v = a->k;
    if (has(maker, WITH_UNLIKE_V)) {
        a->v.type = types[between(maker, 0, QB_COUNT(types) - 1)];
        a->v.width = draw_width(maker, qb_type_by_id(a->v.type));
        a->v.heads = one_in(maker, 3) ? heads : kv_heads;
    }
    a->soft_cap = has(maker, WITH_SOFT_CAP) ? (one_in(maker, 2) ? 50.F : 2.F) : 0;
    a->max_bias = has(maker, WITH_BIAS) && !has(maker, WITH_NO_MASK) && !one_in(maker, 3) ? 8 : 0;
}

/* Full of NaN, and `gap` bytes from the guard. */
static void *reserve(struct guarded *buffer, size_t bytes, size_t gap)
{
    if (!guarded_open(buffer, bytes, -(bytes + gap) % QB_CACHE_LINE))
        die("no memory for %zu bytes", bytes);
    return memset(buffer->data, NAN_BYTE, bytes);
}

static size_t row_bytes(const struct qb_rows *rows)
{
    return qb_type_bytes(qb_type_by_id(rows->type), rows->width);
}

static void lay_out(const struct maker *maker, bool heads_first, struct qb_rows *rows,
                    struct guarded *buffer)
{
    const bool is_odd = has(maker, WITH_STRIDES);
    const size_t step = row_bytes(rows) + (is_odd ? sizeof(float) * between(maker, 0, 3) : 0);
    rows->row_stride = heads_first ? step : step * rows->heads;
    rows->head_stride = heads_first ? step * rows->rows : step;
    rows->stream_stride = step * rows->rows * rows->heads;
    rows->data = reserve(buffer, rows->stream_stride * rows->streams - step + row_bytes(rows),
                         is_odd && one_in(maker, 2));
}

/* Indices count rows, then heads, then streams. */
static size_t row_count(const struct qb_rows *rows)
{
    return rows->rows * rows->heads * rows->streams;
}

static uint8_t *row_of(const struct qb_rows *rows, size_t index)
{
    return (uint8_t *)rows->data + index % rows->rows * rows->row_stride +
           index / rows->rows % rows->heads * rows->head_stride +
           index / rows->rows / rows->heads * rows->stream_stride;
}

static void store_row(const struct qb_rows *rows, size_t index, const float *values)
{
    qb_quantize(qb_type_by_id(rows->type), values, rows->width, row_of(rows, index));
}

/* Runs of up to a few blocks, which spare the first row. */
static void kill_rows(const struct maker *maker)
{
    const size_t rows = maker->attention->k.rows;
    for (size_t runs = 3; runs > 0 && rows > 1; runs--) {
        const size_t first = between(maker, 1, rows - 1);
        const size_t count = between(maker, 1, one_in(maker, 2) ? 3 : rows / 2);
        memset(maker->is_dead + first, true, qb_min(count, rows - first));
    }
}

/* With NaN, the last row has it too, though the last token may see it. */
static void fill_cache(const struct maker *maker, const struct qb_rows *rows, float mean)
{
    float values[ATTENTION_MAX_WIDTH];
    for (size_t index = 0; index < row_count(rows); index++) {
        const size_t row = index % rows->rows;
        const bool is_last_of_many = row + 1 == rows->rows && maker->problem.tokens > 1;
        if (has(maker, WITH_NAN) && (maker->is_dead[row] || is_last_of_many))
            continue;
        for (size_t i = 0; i < rows->width; i++)
            values[i] = mean + qb_random_normal(maker->random) * (maker->is_dead[row] ? 1000.F : 1);
        store_row(rows, index, values);
    }
}

static void fill_row_lists(const struct maker *maker, struct guarded *buffer)
{
    struct qb_attention *a = maker->attention;
    int32_t *rows = reserve(buffer, a->q.streams * a->depth * sizeof *rows, 0);
    for (size_t i = 0; i < a->q.streams * a->depth; i++)
        rows[i] = one_in(maker, 10) ? -1 : (int32_t)between(maker, 0, a->k.rows - 1);
    a->row_lists = rows;
}

/* As llama.cpp does, the mask hides the padding of a row list too. */
static bool is_hidden(const struct maker *maker, size_t stream, size_t column)
{
    const struct qb_attention *a = maker->attention;
    const int64_t row = a->row_lists ? a->row_lists[stream * a->depth + column] : (int64_t)column;
    return row < 0 || maker->is_dead[row];
}

static void fill_mask(const struct maker *maker)
{
    const struct qb_rows *mask = &maker->attention->mask;
    const size_t window = has(maker, WITH_HOLES) ? between(maker, 1, 2 * mask->width) : SIZE_MAX;
    for (size_t index = 0; index < row_count(mask); index++) {
        /* Each head and stream of the mask ends a column before the last one's. */
        const size_t end = mask->width - mask->rows + index % mask->rows + 1;
        const size_t seen = end - qb_min(index / mask->rows, end - 1);
        const bool is_blind = has(maker, WITH_BLIND_ROWS) && (index == 0 || one_in(maker, 3));
        for (size_t column = 0; column < mask->width; column++) {
            const bool sees = !is_blind && column < seen && seen - column <= window &&
                              !is_hidden(maker, index / mask->rows / mask->heads, column);
            const float bias = maker->attention->max_bias > 0 ? (float)column + 1 - (float)seen
                               : has(maker, WITH_BIAS)        ? qb_random_normal(maker->random)
                                                              : 0;
            const uint16_t half = qb_f32_to_f16(sees ? bias : -INFINITY);
            memcpy(row_of(mask, index) + column * sizeof half, &half, sizeof half);
        }
    }
}

/* A dominant score is at a token's last column, at the one after it, or anywhere. */
static void fill_queries(const struct maker *maker)
{
    const struct qb_attention *a = maker->attention;
    float values[ATTENTION_MAX_WIDTH];
    for (size_t index = 0; index < row_count(&a->q); index++) {
        const size_t edge = a->depth - a->q.rows + index % a->q.rows + between(maker, 0, 1);
        const size_t row =
            one_in(maker, 3) ? between(maker, 0, a->depth - 1) : qb_min(edge, a->depth - 1);
        const size_t head = index / a->q.rows % a->q.heads / (a->q.heads / a->k.heads);
        const struct query_keys keys = {maker->problem.type, a->k.width, 1,
                                        row_of(&a->k, head * a->k.rows + row)};
        const enum query_kind other = one_in(maker, 2) ? QUERY_EXACT : QUERY_REALISTIC;
        attention_query(index == 0 || one_in(maker, 2) ? maker->problem.queries : other, &keys,
                        maker->random, values);
        store_row(&a->q, index, values);
    }
}

static void fill_sinks(const struct maker *maker, struct guarded *buffer)
{
    float *sinks = reserve(buffer, maker->attention->q.heads * sizeof *sinks, 0);
    for (size_t head = 0; head < maker->attention->q.heads; head++)
        sinks[head] = 3 + 3 * qb_random_normal(maker->random);
    maker->attention->sinks = sinks;
}

void problem_make(struct problem problem, struct qb_random *random, struct attention_call *call)
{
    if (problem.features & WITH_ANY_OF_THOSE)
        problem.features |= (unsigned)qb_random_below(random, WITH_ANY_OF_THOSE);
    struct qb_attention *a = &call->attention;
    struct maker maker = {problem, random, a, NULL};
    draw_shape(&maker);
    maker.is_dead = allocate(a->k.rows, sizeof *maker.is_dead);
    if (has(&maker, WITH_HOLES) && !has(&maker, WITH_NO_MASK))
        kill_rows(&maker);

    const bool heads_first = has(&maker, WITH_STRIDES);
    lay_out(&maker, heads_first, &a->k, &call->k);
    /* A mean moves all of a row's scores far from zero, to either side. */
    fill_cache(&maker, &a->k, problem.queries == QUERY_LARGE ? 4 : 0);
    if (has(&maker, WITH_LATENT)) {
        a->v = a->k;
        a->v.width = 512;
    } else {
        lay_out(&maker, heads_first && one_in(&maker, 2), &a->v, &call->v);
        fill_cache(&maker, &a->v, 0);
    }
    lay_out(&maker, heads_first, &a->q, &call->q);
    fill_queries(&maker);
    if (has(&maker, WITH_ROW_LISTS))
        fill_row_lists(&maker, &call->row_lists);
    if (has(&maker, WITH_SINKS))
        fill_sinks(&maker, &call->sinks);
    if (has(&maker, WITH_NO_MASK)) {
        a->mask = (struct qb_rows){0};
    } else {
        lay_out(&maker, true, &a->mask, &call->mask);
        fill_mask(&maker);
    }
    free(maker.is_dead);
}
