/* Checks a job, and cuts it into tasks. */
#include <ctype.h>
#include <stdio.h>

#include "kernels/attention/task.h"
#include "kernels/cpu.h"
#include "kernels/shares.h"

enum {
    WIDE_QUERIES = 12, /* from this many, decoding a block once pays */
    /* A task's queries and sums stay in L2, beside this block of its heads and the next. */
    STATE_BYTES = 256 << 10,
    BLOCK_BYTES = 144 << 10,
    MOST_PIECES = 32,
};

extern const struct qb_attention_kernels qb_attention_portable, qb_attention_avx2,
    qb_attention_avx512, qb_attention_avx512_vnni, qb_attention_neon;

static const struct qb_attention_kernels *kernels_for(const struct qb_tier *tier)
{
    static const struct {
        unsigned needs;
        const struct qb_attention_kernels *kernels;
    } fastest_first[] = {
#if defined(__x86_64__)
        {QB_CPU_AVX512 | QB_CPU_AVX512_VNNI, &qb_attention_avx512_vnni},
        {QB_CPU_AVX512, &qb_attention_avx512},
        {QB_CPU_AVX2, &qb_attention_avx2},
#elif defined(__aarch64__)
        {QB_CPU_NEON, &qb_attention_neon},
#endif
        {0, &qb_attention_portable},
    };
    size_t i = 0;
    while (i + 1 < QB_COUNT(fastest_first) && fastest_first[i].needs & ~tier->needs)
        i++;
    return fastest_first[i].kernels;
}

static bool divides(size_t part, size_t whole)
{
    return part > 0 && whole % part == 0;
}

static bool check_cache(const struct qb_attention_job *job, const struct qb_heads *cache,
                        const char *what, struct qb_error *error)
{
    const struct qb_type *type = qb_type_by_id(cache->type);
    if (!type)
        return qb_fail(error, "the %s have type %u, which is unknown", what, cache->type);
    if (type->id != QB_F32 && type->id != QB_F16 && type->id != QB_BF16 && type->id != QB_Q8_0 &&
        type->id != QB_Q4_0)
        return qb_fail(error, "the %s are %s, and not F32, F16, BF16, Q8_0 or Q4_0", what,
                       type->name);
    if (cache->width < 1 || cache->width > QB_ATTENTION_MAX_WIDTH)
        return qb_fail(error, "the %s are %zu wide, and not 1 to %d", what, cache->width,
                       QB_ATTENTION_MAX_WIDTH);
    if (cache->width % type->block_elements)
        return qb_fail(error, "the %s are %zu wide, which is no multiple of %s's %u", what,
                       cache->width, type->name, type->block_elements);
    if (!divides(cache->heads, job->q.heads) || !divides(cache->streams, job->q.streams))
        return qb_fail(error,
                       "the %s' %zu heads in %zu streams do not divide the queries' %zu in %zu",
                       what, cache->heads, cache->streams, job->q.heads, job->q.streams);
    return job->row_lists || cache->rows >= job->depth ||
           qb_fail(error, "the %s have %zu rows, for a depth of %zu", what, cache->rows,
                   job->depth);
}

static bool check_mask(const struct qb_attention_job *job, struct qb_error *error)
{
    const struct qb_heads *mask = &job->mask;
    if (mask->type != QB_F16)
        return qb_fail(error, "the mask has type %u, and not F16", mask->type);
    if (mask->heads < 1 || mask->streams < 1)
        return qb_fail(error, "the mask has %zu heads in %zu streams", mask->heads, mask->streams);
    return (mask->width >= job->depth && mask->rows >= job->q.rows) ||
           qb_fail(error, "the mask has %zu rows of %zu, for %zu tokens at a depth of %zu",
                   mask->rows, mask->width, job->q.rows, job->depth);
}

static bool check_job(const struct qb_attention_job *job, struct qb_error *error)
{
    if (job->q.type != QB_F32)
        return qb_fail(error, "the queries have type %u, and not F32", job->q.type);
    if (job->q.rows < 1 || job->q.heads < 1 || job->q.streams < 1)
        return qb_fail(error, "the queries are %zu tokens of %zu heads in %zu streams", job->q.rows,
                       job->q.heads, job->q.streams);
    if (job->q.width != job->k.width)
        return qb_fail(error, "the queries are %zu wide, and the keys %zu", job->q.width,
                       job->k.width);
    if (job->is_causal && job->depth < job->q.rows)
        return qb_fail(error, "%zu tokens cannot be the last of %zu columns", job->q.rows,
                       job->depth);
    return check_cache(job, &job->k, "keys", error) && check_cache(job, &job->v, "values", error) &&
           (!job->mask.data || check_mask(job, error));
}

static size_t common_divisor(size_t a, size_t b)
{
    while (b) {
        const size_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static size_t clamp(size_t value, size_t least, size_t most)
{
    return qb_max(qb_min(value, most), least);
}

static size_t column_bytes(const struct qb_attention_job *job)
{
    return qb_row_bytes(&job->k) + qb_row_bytes(&job->v);
}

/* Few queries wait for memory, which is fastest if a block has room for all heads. */
static size_t count_columns(const struct qb_attention_schedule *s)
{
    const bool fits = s->groups * column_bytes(&s->job) * QB_MAX_COLUMNS <= BLOCK_BYTES;
    return fits || s->queries > QB_MAX_BAND_LANES ? QB_MAX_COLUMNS : QB_MAX_COLUMNS / 2;
}

/* Pieces decide the order of the sums, so they go by the shape alone. Each costs a start and a
 * merging, so they are short only while the tasks would not busy a small machine, and they stop at
 * what busies a large one. The more queries, the fewer pieces, which bounds the partial results. */
static size_t count_pieces(const struct qb_attention_schedule *s)
{
    const size_t few = s->is_wide ? 8 : 16, enough = s->is_wide ? 64 : 128,
                 shortest = s->is_wide ? 512 : 128;
    size_t tasks = s->job.q.streams * s->groups * qb_divide_up(s->queries, QB_MAX_BAND_LANES);
    size_t pieces = 1;
    for (; pieces < MOST_PIECES && 2 * tasks <= enough; pieces *= 2, tasks *= 2)
        if (s->job.depth / (2 * pieces) < (tasks < few ? shortest : 4 * shortest))
            break;
    return pieces;
}

/* A cache keeps a position's heads together, so a task takes many through each block. */
static void cut_groups(struct qb_attention_schedule *s)
{
    const struct qb_attention_job *job = &s->job;
    const size_t band_bytes = qb_band_bytes(s), most_bands = qb_max(STATE_BYTES / band_bytes, 1);
    const size_t block_bytes = s->block_columns * column_bytes(job);
    const bool shares_mask = !job->mask.data || job->mask.heads == 1;
    const size_t most_groups =
        shares_mask ? qb_min(most_bands / s->bands, BLOCK_BYTES / block_bytes) : 1;
    s->spans = qb_divide_up(s->groups, qb_max(most_groups, 1));
    /* Direct bands stay together: their bits depend on which columns share a block. */
    s->chunks = s->is_wide ? qb_divide_up(s->bands, most_bands) : 1;
    const size_t tasks = s->threads * (s->is_wide ? 4 : 2), others = job->q.streams * s->pieces;
    /* Direct bands wait for memory, so they split its rows only to even out the threads' work. */
    if (s->threads == 1 || (!s->is_wide && others % s->threads == 0))
        return;
    s->spans = clamp(qb_divide_up(tasks, others * s->chunks), s->spans, s->groups);
    if (s->is_wide)
        s->chunks = clamp(qb_divide_up(tasks, others * s->spans), s->chunks, s->bands);
}

static void lay_out_scratch(struct qb_attention_schedule *s)
{
    const size_t partials = qb_attention_merges(s) ? qb_result_rows(&s->job) * s->pieces : 0;
    s->partials_at = (s->threads + 1) * sizeof(struct qb_share); /* one more, to align them */
    s->threads_at =
        qb_round_up(s->partials_at + partials * qb_partial_bytes(&s->job), QB_CACHE_LINE);
    s->thread_bytes = qb_task_bytes(s);
    s->scratch_bytes = s->threads_at + s->threads * s->thread_bytes;
}

bool qb_attention_schedule(struct qb_attention_schedule *schedule,
                           const struct qb_attention_job *job, const struct qb_tier *tier,
                           size_t threads, struct qb_error *error)
{
    if (!check_job(job, error))
        return false;
    struct qb_attention_schedule s = {
        .threads = qb_max(threads, 1), .job = *job, .kernels = kernels_for(tier)};
    s.isa = s.kernels->name;
    s.rounds_queries = s.kernels->round_query && qb_type_is_packed(qb_type_by_id(job->k.type));
    s.group_size = common_divisor(job->q.heads / job->k.heads, job->q.heads / job->v.heads);
    s.groups = job->q.heads / s.group_size;
    s.queries = job->q.rows * s.group_size;
    s.is_wide = s.queries >= WIDE_QUERIES || qb_min(job->k.width, job->v.width) < QB_RUN;
    s.bands = qb_divide_up(s.queries, qb_band_queries(&s));
    s.block_columns = count_columns(&s);
    s.pieces = count_pieces(&s);
    cut_groups(&s);
    lay_out_scratch(&s);
    *schedule = s;
    return true;
}

void qb_attention_name(const struct qb_attention_schedule *schedule, char *name, size_t size)
{
    snprintf(name, size, "attention_%s_%s_%s_%s_%s", schedule->is_wide ? "wide" : "direct",
             qb_type_by_id(schedule->job.k.type)->name, qb_type_by_id(schedule->job.v.type)->name,
             schedule->rounds_queries ? "int16" : "f32", schedule->isa);
    for (; size > 0 && *name; name++)
        *name = (char)tolower((unsigned char)*name);
}
