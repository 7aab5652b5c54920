#include "kernels/attention/task.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/attention/window.h"
#include "kernels/shares.h"
#include "kernels/transpose.h"

enum { TOKENS_AHEAD = 2 };

struct range {
    size_t first, end;
};

/* The parts of a task's working memory. */
enum part { BANDS, STATES, SCORES, STAGE, DECODED, VIEWERS, PART_COUNT };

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

/* Its y, then its q. */
size_t qb_band_bytes(const struct qb_attention_schedule *schedule)
{
    const size_t step = band_step(schedule);
    const size_t lanes =
        step * qb_divide_up(qb_divide_up(schedule->queries, step), schedule->bands);
    return lanes * (padded(schedule->job.k.width) + padded(schedule->job.v.width)) * sizeof(float);
}

static size_t score_bytes(const struct qb_attention_schedule *schedule)
{
    return schedule->block_columns * qb_band_queries(schedule) * sizeof(float);
}

static void lay_out(const struct qb_attention_schedule *schedule, size_t starts[PART_COUNT + 1])
{
    const struct qb_attention_job *job = &schedule->job;
    const size_t bands = qb_divide_up(schedule->bands, schedule->chunks);
    const size_t groups = qb_divide_up(schedule->groups, schedule->spans);
    const size_t bytes[PART_COUNT] = {
        [BANDS] = groups * bands * sizeof(struct qb_band),
        [STATES] = groups * bands * qb_band_bytes(schedule),
        [SCORES] = bands * score_bytes(schedule),
        [STAGE] =
            qb_band_queries(schedule) * padded(qb_max(job->k.width, job->v.width)) * sizeof(float),
        [DECODED] = qb_decoded_floats(job->k.width) * sizeof(float),
        [VIEWERS] = bands * qb_band_queries(schedule) * sizeof(struct qb_viewer),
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
    return (struct qb_band *)task->parts[BANDS] + (group - task->groups.first) * task->bands +
           index;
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

/* Where a query is in q and y. */
struct place {
    size_t token, head;
};

static struct place place_of(const struct task *task, size_t group, size_t query)
{
    const size_t size = task->schedule->group_size;
    return (struct place){query / size, group * size + query % size};
}

/* That of the next query. A division for each would show in a short context. */
static struct place next_place(const struct task *task, size_t group, struct place place)
{
    const size_t size = task->schedule->group_size;
    return place.head + 1 < (group + 1) * size ? (struct place){place.token, place.head + 1}
                                               : (struct place){place.token + 1, group * size};
}

static const uint8_t *row_of(const struct qb_heads *heads, size_t stream, size_t head, size_t row)
{
    return (const uint8_t *)heads->data + stream * heads->stream_stride +
           head * heads->head_stride + row * heads->row_stride;
}

/* The rows of a head are too far apart for the CPU to follow. */
static void prefetch_row(uintptr_t row, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += QB_CACHE_LINE)
        __builtin_prefetch((const void *)(row + i)); /* NOLINT(performance-no-int-to-ptr) */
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
static float stage_query(const struct task *task, struct place place, float *staged)
{
    const struct qb_attention_job *job = task->job;
    const uint8_t *row = row_of(&job->q, task->stream, place.head, place.token);
    prefetch_row((uintptr_t)row + TOKENS_AHEAD * job->q.row_stride, job->q.width * sizeof(float));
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

static void start_band(const struct task *task, size_t group, size_t index)
{
    const struct qb_attention_schedule *schedule = task->schedule;
    const struct range queries =
        queries_of(schedule, task->queries, task->bands, (struct range){index, index + 1});
    struct qb_band *band = band_at(task, group, index);
    const size_t count = length_of(queries), rows = qb_round_up(count, band_step(schedule));
    const size_t stride = padded(task->job->k.width), sums = rows * padded(task->job->v.width);
    band->first = queries.first;
    band->queries = count;
    band->lanes = rows == 3 ? 4 : rows;
    band->scores = task->parts[SCORES] + index * score_bytes(schedule);
    band->y = memset(task->parts[STATES] +
                         (size_t)(band - band_at(task, task->groups.first, 0)) * task->band_bytes,
                     0, sums * sizeof(float));
    band->q = band->y + sums;

    float *stage = (float *)task->parts[STAGE];
    struct place place = place_of(task, group, queries.first);
    for (size_t i = 0; i < count; i++, place = next_place(task, group, place)) {
        band->gains[i] = stage_query(task, place, stage + i * stride);
        band->slopes[i] = slope_of(task->job, place.head) * QB_LOG2_E;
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

static struct qb_window open_window(const struct task *task, struct range columns)
{
    const struct qb_attention_job *job = task->job;
    const struct qb_heads *mask = &job->mask;
    const bool is_shared = !mask->data || mask->heads == 1;
    const size_t sharing = is_shared ? task->schedule->group_size : 1;
    const size_t stream = mask->data ? task->stream % mask->streams : 0;
    const size_t first = task->queries.first / sharing,
                 end = qb_divide_up(task->queries.end, sharing);
    struct qb_viewer *viewers = (struct qb_viewer *)task->parts[VIEWERS];
    for (size_t i = first; i < end; i++) {
        const size_t token = is_shared ? i : i / task->schedule->group_size;
        const size_t head =
            is_shared ? 0 : place_of(task, task->groups.first, i).head % mask->heads;
        qb_viewer_open(&viewers[i - first], mask->data ? row_of(mask, stream, head, token) : NULL,
                       columns.first, columns.end);
        viewers[i - first].end = job->is_causal ? job->depth - job->q.rows + token + 1 : job->depth;
    }
    return (struct qb_window){
        job,     job->row_lists ? job->row_lists + task->stream * job->depth : NULL,
        viewers, end - first,
        sharing, .first_viewer = first};
}

/* The keys, or the values, as a task reads them. */
struct reader {
    const uint8_t *stream;
    size_t row_stride, head_stride;
    uint32_t groups_for_a_head;
    size_t share_bytes; /* between what two groups prefetch, or 0 if that is their own heads */
    struct qb_cells cells;
};

/* Keys are read column by column, and values `by_runs`. */
static struct reader open_reader(const struct task *task, const struct qb_heads *cache,
                                 const size_t *offsets, bool by_runs)
{
    const struct qb_type *type = qb_type_by_id(cache->type);
    const size_t groups = length_of(task->groups), pairs = task->schedule->block_columns / 2;
    const size_t row_bytes = qb_type_bytes(type, cache->width),
                 run_bytes = qb_type_bytes(type, QB_RUN);
    struct reader reader = {
        row_of(cache, task->stream * cache->streams / task->job->q.streams, 0, 0),
        cache->row_stride,
        cache->head_stride,
        (uint32_t)(task->schedule->groups / cache->heads),
        .cells = {cache->type, cache->width, .offsets = offsets,
                  .decoded = (float *)task->parts[DECODED],
                  .ahead = {.to_partner = cache->row_stride,
                            .pair_stride = 2 * cache->row_stride,
                            .run_stride = run_bytes}},
    };
    /* If the task reads whole rows of the cache, its groups fetch the next block between them in
     * the order of addresses, which memory serves fastest. */
    if (reader.groups_for_a_head == 1 && cache->row_stride == groups * row_bytes &&
        (groups == 1 || cache->head_stride == row_bytes)) {
        reader.share_bytes = pairs * row_bytes;
        reader.cells.ahead.to_partner = pairs * cache->row_stride;
        reader.cells.ahead.pair_stride = by_runs ? run_bytes : row_bytes;
        reader.cells.ahead.run_stride = by_runs ? pairs * run_bytes : run_bytes;
    }
    return reader;
}

/* A group's cells of the window's block. They prefetch its share of the block from row `next`. */
static const struct qb_cells *read_group(const struct task *task, struct reader *reader,
                                         const struct qb_window *window, size_t group, size_t next)
{
    const size_t head_at = (uint32_t)group / reader->groups_for_a_head * reader->head_stride;
    const size_t share_at = reader->share_bytes
                                ? task->groups.first * reader->head_stride +
                                      (group - task->groups.first) * reader->share_bytes
                                : head_at;
    struct qb_cells *cells = &reader->cells;
    cells->columns = qb_round_up(window->count, QB_COLUMN_STEP);
    cells->head = reader->stream + head_at + window->origin * reader->row_stride;
    cells->ahead.at = (uintptr_t)reader->stream + next * reader->row_stride + share_at;
    return cells;
}

/* The task's heads of the window's block, for which no earlier block could ask. */
static void fetch_block(const struct task *task, const struct reader *reader,
                        const struct qb_window *window)
{
    const struct qb_cells *cells = &reader->cells;
    const size_t first = task->groups.first / reader->groups_for_a_head,
                 last = (task->groups.end - 1) / reader->groups_for_a_head;
    const size_t bytes = qb_type_bytes(qb_type_by_id(cells->type), cells->width);
    const uintptr_t origin = (uintptr_t)reader->stream + window->origin * reader->row_stride;
    for (size_t c = 0; c < window->count; c++)
        for (size_t head = first; head <= last; head++)
            prefetch_row(origin + cells->offsets[c] + head * reader->head_stride, bytes);
}

/* Returns whether some query had to ignore a column of the block. */
static bool attend_block(const struct task *task, const struct qb_window *window,
                         struct qb_band *bands, const struct qb_cells *keys,
                         const struct qb_cells *values)
{
    const struct qb_attention_kernels *kernels = task->schedule->kernels;
    const struct qb_band_steps *steps = task->schedule->is_wide ? &kernels->wide : &kernels->direct;
    uint16_t mask[QB_MAX_COLUMNS * QB_MAX_BAND_LANES];
    bool was_masked = false;
    for (size_t i = 0; i < task->bands; i++)
        qb_window_show(window, &bands[i]);
    steps->score(bands, task->bands, keys);
    for (struct qb_band *band = bands; band < bands + task->bands; band++) {
        if (band->columns == 0)
            continue;
        if (band->is_masked)
            qb_window_write_mask(window, band, mask);
        kernels->weigh(band, mask, task->job->soft_cap * QB_LOG2_E);
        was_masked |= band->is_masked;
    }
    steps->sum(bands, task->bands, values);
    return was_masked;
}

/* Returns as attend_block() does, for any block. */
static bool attend_piece(const struct task *task)
{
    const struct qb_attention_job *job = task->job;
    const size_t columns = task->schedule->block_columns;
    const struct range blocks =
        share_of(qb_divide_up(job->depth, columns), task->schedule->pieces, task->piece);
    struct qb_window window = open_window(
        task, (struct range){blocks.first * columns, qb_min(blocks.end * columns, job->depth)});
    struct reader keys = open_reader(task, &job->k, window.k_offsets, false);
    struct reader values = open_reader(task, &job->v, window.v_offsets, true);
    bool was_masked = false;
    for (size_t first = blocks.first * columns; first < blocks.end * columns; first += columns) {
        if (!qb_window_move(&window, first, qb_min(columns, job->depth - first)))
            continue;
        if (first == blocks.first * columns && !task->schedule->is_wide) {
            fetch_block(task, &keys, &window);
            fetch_block(task, &values, &window);
        }
        const size_t next = qb_window_next_row(&window, columns);
        for (size_t group = task->groups.first; group < task->groups.end; group++)
            was_masked |= attend_block(task, &window, band_at(task, group, 0),
                                       read_group(task, &keys, &window, group, next),
                                       read_group(task, &values, &window, group, next));
    }
    return was_masked;
}

/* ---- Results out ---- */

static size_t result_row(const struct task *task, struct place place)
{
    const struct qb_heads *q = &task->job->q;
    return (task->stream * q->rows + place.token) * q->heads + place.head;
}

static struct qb_partial *partial_of(const struct task *task, size_t row)
{
    const size_t index = row * task->schedule->pieces + task->piece;
    return (struct qb_partial *)(task->partials + index * qb_partial_bytes(task->job));
}

static void finish_query(const struct task *task, size_t row, struct qb_partial partial)
{
    const struct qb_attention_job *job = task->job;
    if (qb_attention_merges(task->schedule)) {
        struct qb_partial *kept = partial_of(task, row);
        partial.y = memcpy(kept + 1, partial.y, job->v.width * sizeof(float));
        *kept = partial;
    } else {
        const size_t bytes = job->v.width * sizeof(float);
        prefetch_row((uintptr_t)job->y + (row + TOKENS_AHEAD * job->q.heads) * bytes, bytes);
        qb_partials_merge(job, &partial, 1, row);
    }
}

static void finish_band(const struct task *task, size_t group, const struct qb_band *band)
{
    const size_t width = task->job->v.width, tail = width % QB_RUN, stride = padded(width);
    float *sums = band->y;
    if (task->schedule->is_wide) {
        sums = (float *)task->parts[STAGE];
        qb_transpose((const uint8_t *)band->y, band->lanes * sizeof(float), (uint8_t *)sums,
                     stride * sizeof(float), width, band->lanes, sizeof(float));
    }
    struct place place = place_of(task, group, band->first);
    for (size_t i = 0; i < band->queries; i++, sums += stride) {
        float total = band->totals[i];
        for (size_t lane = i + band->lanes; lane < task->schedule->kernels->lanes;
             lane += band->lanes)
            total += band->totals[lane];
        if (tail)
            memmove(sums + width - tail, sums + tail_at(task, width), tail * sizeof(float));
        finish_query(task, result_row(task, place),
                     (struct qb_partial){band->peaks[i], total, sums});
        place = next_place(task, group, place);
    }
}

static bool is_finite(const struct task *task, size_t group, size_t query)
{
    const size_t row = result_row(task, place_of(task, group, query)), width = task->job->v.width;
    const float *y =
        qb_attention_merges(task->schedule) ? partial_of(task, row)->y : task->job->y + row * width;
    int spoiled = 0;
#pragma omp simd reduction(| : spoiled)
    for (size_t i = 0; i < width; i++)
        spoiled |= !(fabsf(y[i]) <= FLT_MAX);
    return !spoiled;
}

/* Returns whether a hidden column may have spoiled a result. It would spoil a whole band. */
static bool run(const struct task *task)
{
    for (size_t group = task->groups.first; group < task->groups.end; group++)
        for (size_t i = 0; i < task->bands; i++)
            start_band(task, group, i);
    const bool was_masked = attend_piece(task);
    bool is_spoiled = false;
    for (size_t group = task->groups.first; group < task->groups.end; group++) {
        for (size_t i = 0; i < task->bands; i++) {
            const struct qb_band *band = band_at(task, group, i);
            finish_band(task, group, band);
            is_spoiled |= was_masked && !is_finite(task, group, band->first);
        }
    }
    return is_spoiled;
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

void qb_task_prepare(const struct qb_attention_schedule *schedule, void *memory)
{
    size_t starts[PART_COUNT + 1];
    lay_out(schedule, starts);
    memset((uint8_t *)memory + starts[VIEWERS], 0, starts[VIEWERS + 1] - starts[VIEWERS]);
}

void qb_task_run(const struct qb_attention_schedule *schedule, size_t index, void *memory,
                 void *partials)
{
    const size_t span = index % schedule->spans, piece = index / schedule->spans;
    /* Under a causal mask, the last chunk is the longest, so it goes first. */
    const size_t chunk = schedule->chunks - 1 - piece / schedule->pieces % schedule->chunks;
    const struct range bands = share_of(schedule->bands, schedule->chunks, chunk);
    struct task task = {
        .schedule = schedule,
        .job = &schedule->job,
        .stream = piece / schedule->pieces / schedule->chunks,
        .piece = piece % schedule->pieces,
        .groups = share_of(schedule->groups, schedule->spans, span),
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
