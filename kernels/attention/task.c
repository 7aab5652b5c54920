#include "kernels/attention/task.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/attention/window.h"
#include "kernels/shares.h"
#include "kernels/transpose.h"

struct range {
    size_t first, end;
};

/* The parts of a task's working memory. */
enum part { BANDS, STAGE, DECODED_K, DECODED_V, VIEWERS, PARTIAL, PART_COUNT };

struct task {
    const struct qb_attention_schedule *schedule;
    const struct qb_attention_job *job;
    size_t stream, piece;
    struct range groups, queries;
    size_t bands; /* of each group */
    size_t band_bytes;
    uint8_t *parts[PART_COUNT], *partials;
};

static struct range share_of(size_t count, size_t parts, size_t part)
{
    return (struct range){qb_split(count, parts, part), qb_split(count, parts, part + 1)};
}

static size_t length_of(struct range range)
{
    return range.end - range.first;
}

static size_t padded(size_t width)
{
    return qb_round_up(width, QB_RUN);
}

/* ---- Memory ---- */

size_t qb_band_queries(const struct qb_attention_schedule *schedule)
{
    return schedule->is_wide ? schedule->kernels->band_vectors * schedule->kernels->lanes
                             : QB_DIRECT_QUERIES;
}

/* Bands grow in steps of this many queries. */
static size_t band_step(const struct qb_attention_schedule *schedule)
{
    return schedule->is_wide ? schedule->kernels->lanes : 1;
}

/* A band is followed by its y, then its q. */
size_t qb_band_bytes(const struct qb_attention_schedule *schedule)
{
    const size_t step = band_step(schedule);
    const size_t lanes =
        step * qb_divide_up(qb_divide_up(schedule->queries, step), schedule->bands);
    return sizeof(struct qb_band) +
           lanes * (padded(schedule->job.k.width) + padded(schedule->job.v.width)) * sizeof(float);
}

static void lay_out(const struct qb_attention_schedule *schedule, size_t starts[PART_COUNT + 1])
{
    const struct qb_attention_job *job = &schedule->job;
    const size_t bands = qb_divide_up(schedule->bands, schedule->chunks);
    const size_t decoded = schedule->is_wide ? schedule->block_columns * sizeof(float) : 0;
    const size_t bytes[PART_COUNT] = {
        [BANDS] = qb_divide_up(schedule->groups, schedule->spans) * bands * qb_band_bytes(schedule),
        [STAGE] =
            qb_band_queries(schedule) * padded(qb_max(job->k.width, job->v.width)) * sizeof(float),
        [DECODED_K] = decoded * padded(job->k.width),
        [DECODED_V] = decoded * padded(job->v.width),
        [VIEWERS] = bands * qb_band_queries(schedule) * sizeof(struct qb_viewer),
        [PARTIAL] = qb_partial_bytes(job),
    };
    starts[0] = 0;
    for (size_t part = 0; part < PART_COUNT; part++)
        starts[part + 1] = starts[part] + qb_round_up(bytes[part], QB_CACHE_LINE);
}

size_t qb_task_bytes(const struct qb_attention_schedule *schedule)
{
    size_t starts[PART_COUNT + 1];
    lay_out(schedule, starts);
    return starts[PART_COUNT];
}

static struct qb_band *band_at(const struct task *task, size_t group, size_t index)
{
    const size_t place = (group - task->groups.first) * task->bands + index;
    return (struct qb_band *)(task->parts[BANDS] + place * task->band_bytes);
}

/* The queries of a part of `all`, where each part has whole steps of a band. */
static struct range queries_of(const struct qb_attention_schedule *schedule, struct range all,
                               size_t parts, struct range part)
{
    const size_t step = band_step(schedule), steps = qb_divide_up(length_of(all), step);
    return (struct range){all.first + step * qb_split(steps, parts, part.first),
                          qb_min(all.first + step * qb_split(steps, parts, part.end), all.end)};
}

/* ---- Queries in ---- */

static size_t token_of(const struct task *task, size_t query)
{
    return query / task->schedule->group_size;
}

static size_t head_of(const struct task *task, size_t group, size_t query)
{
    return group * task->schedule->group_size + query % task->schedule->group_size;
}

static const uint8_t *row_of(const struct qb_heads *heads, size_t stream, size_t head, size_t row)
{
    return (const uint8_t *)heads->data + stream * heads->stream_stride +
           head * heads->head_stride + row * heads->row_stride;
}

/* Where a band keeps the values of a row that come after its whole runs. */
static size_t tail_at(const struct task *task, size_t width)
{
    return (task->schedule->is_wide ? width : padded(width)) - width % QB_RUN;
}

static float slope_of(const struct qb_attention_job *job, size_t head)
{
    if (!(job->max_bias > 0))
        return 1;
    const size_t power = (size_t)1 << (63 - __builtin_clzll(job->q.heads));
    const double place = head < power ? (double)(head + 1) : (double)(head - power) + 0.5;
    return (float)exp2(-job->max_bias * place / (double)power);
}

/* Copies a query as the micro-kernels take it, and returns its gain. */
static float stage_query(const struct task *task, size_t group, size_t query, float *staged)
{
    const struct qb_attention_job *job = task->job;
    const uint8_t *row =
        row_of(&job->q, task->stream, head_of(task, group, query), token_of(task, query));
    const size_t width = job->q.width, tail = width % QB_RUN, whole = width - tail;
    memcpy(staged, row, whole * sizeof(float));
    if (tail) {
        memset(staged + whole, 0, QB_RUN * sizeof(float));
        memcpy(staged + tail_at(task, width), row + whole * sizeof(float), tail * sizeof(float));
    }
    /* tanh(x) is (e^2x - 1) / (e^2x + 1). */
    const float gain =
        (job->soft_cap != 0 ? 2 * job->scale / job->soft_cap : job->scale) * QB_LOG2_E;
    return task->schedule->rounds_queries
               ? gain * task->schedule->kernels->round_query(staged, width)
               : gain;
}

static void start_band(const struct task *task, size_t group, struct range queries,
                       struct qb_band *band)
{
    const struct qb_attention_schedule *schedule = task->schedule;
    const size_t count = length_of(queries), rows = qb_round_up(count, band_step(schedule));
    const size_t stride = padded(task->job->k.width), sums = rows * padded(task->job->v.width);
    band->first = queries.first;
    band->queries = count;
    band->lanes = rows == 3 ? 4 : rows;
    band->y = memset(band + 1, 0, sums * sizeof(float));
    band->q = band->y + sums;

    float *stage = (float *)task->parts[STAGE];
    for (size_t i = 0; i < count; i++) {
        band->gains[i] = stage_query(task, group, queries.first + i, stage + i * stride);
        band->slopes[i] = slope_of(task->job, head_of(task, group, queries.first + i)) * QB_LOG2_E;
    }
    memset(stage + count * stride, 0, (rows - count) * stride * sizeof(float));
    for (size_t i = 0; i < qb_max(band->lanes, schedule->kernels->lanes); i++) {
        const size_t query = qb_min(schedule->is_wide ? i : i & (band->lanes - 1), count - 1);
        band->gains[i] = band->gains[query];
        band->slopes[i] = band->slopes[query];
        band->peaks[i] = -FLT_MAX;
        band->totals[i] = 0;
    }

    const size_t value_bytes = schedule->rounds_queries ? sizeof(int16_t) : sizeof(float);
    const size_t item = schedule->is_wide ? sizeof(float) : QB_RUN * value_bytes;
    qb_transpose((const uint8_t *)stage, stride * sizeof(float), band->q, rows * item, rows,
                 stride * value_bytes / item, item);
}

/* ---- Through the columns ---- */

static struct qb_window open_window(const struct task *task)
{
    const struct qb_attention_job *job = task->job;
    const struct qb_heads *mask = &job->mask;
    const size_t sharing = mask->data && mask->heads > 1 ? 1 : task->schedule->group_size;
    const size_t first = task->queries.first / sharing,
                 end = qb_divide_up(task->queries.end, sharing);
    struct qb_viewer *viewers = (struct qb_viewer *)task->parts[VIEWERS];
    for (size_t i = first; i < end; i++) {
        const size_t token = token_of(task, i * sharing);
        const size_t head = head_of(task, task->groups.first, i * sharing);
        viewers[i - first] = (struct qb_viewer){
            .mask = mask->data
                        ? row_of(mask, task->stream % mask->streams, head % mask->heads, token)
                        : NULL,
            .end = job->is_causal ? job->depth - job->q.rows + token + 1 : job->depth};
    }
    return (struct qb_window){
        job,     job->row_lists ? job->row_lists + task->stream * job->depth : NULL,
        viewers, end - first,
        sharing, .first_viewer = first};
}

/* Points `cells` at a group's head, and at its share of the block from row `ahead`. Where the task
 * has whole rows of the cache, its groups fetch that block between them in the order of addresses,
 * which memory serves fastest. */
static void aim(const struct task *task, const struct qb_heads *cache, size_t group, size_t ahead,
                struct qb_cells *cells)
{
    const struct qb_attention_schedule *schedule = task->schedule;
    const size_t stream = task->stream * cache->streams / task->job->q.streams;
    cells->head = row_of(cache, stream, group * cache->heads / schedule->groups, 0);
    const size_t groups = length_of(task->groups), place = group - task->groups.first;
    const bool is_dense = cache->head_stride == cells->row_bytes && cache->heads == groups &&
                          cache->row_stride == groups * cells->row_bytes;
    const size_t skipped = is_dense ? place * (schedule->block_columns - 1) * cells->row_bytes : 0;
    cells->ahead = (uintptr_t)cells->head + ahead * cache->row_stride + skipped;
    cells->ahead_stride = is_dense ? cells->row_bytes : cache->row_stride;
}

/* Returns whether some query had to ignore a column of the block. */
static bool attend_block(const struct task *task, const struct qb_window *window, size_t group,
                         struct qb_block *block)
{
    const struct qb_attention_kernels *kernels = task->schedule->kernels;
    const bool is_wide = task->schedule->is_wide;
    uint16_t halves[QB_MAX_COLUMNS * QB_MAX_BAND_LANES];
    bool was_masked = false;
    block->columns = qb_round_up(window->count, QB_COLUMN_STEP);
    if (is_wide)
        kernels->decode(block);
    block->prefetches = true;
    for (size_t i = 0; i < task->bands; i++) {
        struct qb_band *band = band_at(task, group, i);
        qb_window_show(window, band, halves, block);
        if (block->columns == 0)
            continue;
        (is_wide ? kernels->wide : kernels->direct)(band, block);
        was_masked |= block->mask != NULL;
        block->prefetches = false;
    }
    block->mask = NULL;
    return was_masked;
}

static struct qb_cells cells_of(const struct qb_heads *cache, const size_t *offsets, void *decoded)
{
    return (struct qb_cells){cache->type, cache->width, qb_row_bytes(cache), .offsets = offsets,
                             .decoded = decoded};
}

/* Returns as attend_block() does, for any block. */
static bool attend_piece(const struct task *task)
{
    const struct qb_attention_job *job = task->job;
    const size_t columns = task->schedule->block_columns;
    const struct range blocks =
        share_of(qb_divide_up(job->depth, columns), task->schedule->pieces, task->piece);
    struct qb_window window = open_window(task);
    struct qb_block block = {.k = cells_of(&job->k, window.k_offsets, task->parts[DECODED_K]),
                             .v = cells_of(&job->v, window.v_offsets, task->parts[DECODED_V]),
                             .cap = job->soft_cap * QB_LOG2_E};
    bool was_masked = false;
    for (size_t first = blocks.first * columns; first < blocks.end * columns; first += columns) {
        if (!qb_window_move(&window, first, qb_min(columns, job->depth - first)))
            continue;
        const size_t ahead = qb_window_next_row(&window, columns);
        for (size_t group = task->groups.first; group < task->groups.end; group++) {
            aim(task, &job->k, group, ahead, &block.k);
            aim(task, &job->v, group, ahead, &block.v);
            was_masked |= attend_block(task, &window, group, &block);
        }
    }
    return was_masked;
}

/* ---- Results out ---- */

static size_t result_row(const struct task *task, size_t group, size_t query)
{
    const struct qb_heads *q = &task->job->q;
    return (task->stream * q->rows + token_of(task, query)) * q->heads +
           head_of(task, group, query);
}

static struct qb_partial *partial_of(const struct task *task, size_t row)
{
    if (!qb_attention_merges(task->schedule))
        return (struct qb_partial *)task->parts[PARTIAL];
    const size_t place = row * task->schedule->pieces + task->piece;
    return (struct qb_partial *)(task->partials + place * qb_partial_bytes(task->job));
}

static void finish_band(const struct task *task, size_t group, const struct qb_band *band)
{
    const size_t width = task->job->v.width, tail = width % QB_RUN, stride = padded(width);
    const float *sums = band->y;
    if (task->schedule->is_wide) {
        qb_transpose((const uint8_t *)sums, band->lanes * sizeof(float), task->parts[STAGE],
                     stride * sizeof(float), width, band->lanes, sizeof(float));
        sums = (const float *)task->parts[STAGE];
    }
    for (size_t i = 0; i < band->queries; i++, sums += stride) {
        const size_t row = result_row(task, group, band->first + i);
        struct qb_partial *partial = partial_of(task, row);
        partial->peak = band->peaks[i];
        partial->total = band->totals[i];
        for (size_t lane = i + band->lanes; lane < task->schedule->kernels->lanes;
             lane += band->lanes)
            partial->total += band->totals[lane];
        memcpy(partial->y, sums, (width - tail) * sizeof(float));
        memcpy(partial->y + width - tail, sums + tail_at(task, width), tail * sizeof(float));
        if (!qb_attention_merges(task->schedule))
            qb_partials_merge(task->job, partial, 1, row);
    }
}

static bool is_finite(const struct task *task, size_t group, size_t query)
{
    const size_t row = result_row(task, group, query), width = task->job->v.width;
    const float *y =
        qb_attention_merges(task->schedule) ? partial_of(task, row)->y : task->job->y + row * width;
    int spoiled = 0;
#pragma omp simd reduction(| : spoiled)
    for (size_t i = 0; i < width; i++)
        spoiled |= !(fabsf(y[i]) <= FLT_MAX);
    return !spoiled;
}

/* Returns as attend_piece() does. */
static bool run(const struct task *task)
{
    for (size_t group = task->groups.first; group < task->groups.end; group++)
        for (size_t i = 0; i < task->bands; i++)
            start_band(
                task, group,
                queries_of(task->schedule, task->queries, task->bands, (struct range){i, i + 1}),
                band_at(task, group, i));
    const bool was_masked = attend_piece(task);
    for (size_t group = task->groups.first; group < task->groups.end; group++)
        for (size_t i = 0; i < task->bands; i++)
            finish_band(task, group, band_at(task, group, i));
    return was_masked;
}

/* A column that only some queries see has a weight of 0 for the others, and 0 * NaN is NaN. Alone,
 * a query meets no column that it does not see. */
static void repeat_spoiled_queries(const struct task *task)
{
    struct task alone = *task;
    alone.bands = 1;
    for (size_t group = task->groups.first; group < task->groups.end; group++) {
        for (size_t query = task->queries.first; query < task->queries.end; query++) {
            alone.groups = (struct range){group, group + 1};
            alone.queries = (struct range){query, query + 1};
            if (!is_finite(task, group, query))
                run(&alone);
        }
    }
}

void qb_task_run(const struct qb_attention_schedule *schedule, size_t index, void *memory,
                 void *partials)
{
    const size_t chunk = index / schedule->pieces % schedule->chunks;
    const size_t span = index / schedule->pieces / schedule->chunks;
    const struct range bands = share_of(schedule->bands, schedule->chunks, chunk);
    struct task task = {
        .schedule = schedule,
        .job = &schedule->job,
        .stream = span / schedule->spans,
        .piece = index % schedule->pieces,
        .groups = share_of(schedule->groups, schedule->spans, span % schedule->spans),
        .queries =
            queries_of(schedule, (struct range){0, schedule->queries}, schedule->bands, bands),
        .bands = length_of(bands),
        .band_bytes = qb_band_bytes(schedule),
        .partials = partials,
    };
    size_t starts[PART_COUNT + 1];
    lay_out(schedule, starts);
    for (size_t part = 0; part < PART_COUNT; part++)
        task.parts[part] = (uint8_t *)memory + starts[part];
    if (run(&task))
        repeat_spoiled_queries(&task);
}
