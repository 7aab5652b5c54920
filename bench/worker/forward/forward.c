#include "bench/worker/forward/forward.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/worker/forward/ops.h"
#include "bench/worker/forward/team.h"
#include "kernels/attention/attention.h"
#include "kernels/cpu.h"
#include "kernels/random.h"
#include "profiles/process.h"

/* A replay's input moves along its noise from pass to pass. */
enum { NOISE_SHIFTS = 64, LINE_FLOATS = QB_CACHE_LINE / sizeof(float) };

/* The parts of the working memory. The first seven are the outputs of a layer's products. */
enum part { HIDDEN = LAYER_MATRICES, NORMED, ATTENDED, TURNS, SCRATCH, LOGITS, NOISE, PART_COUNT };

struct forward {
    struct forward_job *job;
    const struct shape *shape;
    const struct ops *ops;
    const struct qb_tier *tier; /* of attention */
    const struct candidate_weights *weights;
    struct gate_verdict *verdict;
    float *cache, *parts[PART_COUNT];
    size_t floats[PART_COUNT];
    struct team team;

    uint64_t pass;
    size_t layer;
    struct qb_attention_schedule attention;
    struct job_product *next;
    double product_seconds;
};

struct token_work {
    const struct forward *f;
    void (*step)(const struct forward *f, size_t token);
    size_t shares;
};

static void run_share(const void *handle, size_t share)
{
    const struct token_work *work = handle;
    const size_t tokens = work->f->job->tokens;
    for (size_t t = tokens * share / work->shares; t < tokens * (share + 1) / work->shares; t++)
        work->step(work->f, t);
}

static void for_each_token(const struct forward *f,
                           void (*step)(const struct forward *f, size_t token))
{
    const struct token_work work = {f, step, qb_min(f->job->tokens, f->job->threads)};
    team_run(&f->team, work.shares, run_share, &work);
}

static size_t width_of(const struct shape *shape, size_t part)
{
    switch (part) {
    case LAYER_QUERY:
    case ATTENDED:
        return shape->heads * shape->head;
    case LAYER_KEY:
    case LAYER_VALUE:
        return shape->kv_heads * shape->head;
    case LAYER_GATE:
    case LAYER_UP:
        return shape->feed_forward;
    case TURNS:
        return 2 * shape->rope_pairs;
    default:
        return shape->hidden;
    }
}

static float *row(const struct forward *f, size_t part, size_t token)
{
    return f->parts[part] + token * width_of(f->shape, part);
}

static const float *vector_of(const struct forward *f, size_t layer, enum layer_vector vector)
{
    const size_t *offsets = job_at(f->job, f->job->vectors_at);
    const size_t offset = offsets[layer * LAYER_VECTORS + vector];
    return offset ? job_at(f->job, offset) : NULL;
}

/* The job's next product. */
static bool multiply(struct forward *f, const float *x, size_t m, float *y)
{
    struct job_product *product = f->next++;
    const struct candidate_weights *weights = &f->weights[product->weights];
    const size_t k = weights->matrix.extents[0], n = weights->matrix.extents[1];
    const bool sampled = f->job->samples && product->pass == f->pass;
    if (sampled)
        memcpy(job_at(f->job, product->x_at), x + product->token * k, k * sizeof(float));
    if (sampled && product->declared.x.group == QB_GROUP_TENSOR)
        product->declared.x.tensor = extent_with((struct extent){0}, x, m * k);
    const double start = qb_wall_seconds();
    if (!candidate_multiply_into(weights, f->pass, x, m, y, f->job->threads, f->verdict))
        return false;
    f->product_seconds += qb_wall_seconds() - start;
    team_start(&f->team, &weights->candidate->host);
    for (size_t i = 0; sampled && i < f->job->samples; i++)
        product->y[i] = y[product->token * n + product->columns[i]];
    return true;
}

static bool project(struct forward *f, size_t from, enum layer_matrix to)
{
    return multiply(f, f->parts[from], f->job->tokens, f->parts[to]);
}

static void add_bias(const struct forward *f, size_t part, size_t token, const float *bias)
{
    if (bias)
        f->ops->add(row(f, part, token), bias, width_of(f->shape, part));
}

static void normalize_hidden(const struct forward *f, size_t token, const float *norm, size_t to)
{
    f->ops->normalize(row(f, HIDDEN, token), norm, f->shape->hidden, f->shape->epsilon,
                      row(f, to, token));
}

/* The current layer's keys or values. A position's heads lie together, as in llama.cpp. */
static float *cached_row(const struct forward *f, size_t part, size_t position)
{
    const size_t plane = 2 * f->layer + (part == LAYER_VALUE);
    return f->cache + (plane * f->job->capacity + position) * width_of(f->shape, part);
}

static void position_heads(const struct forward *f, size_t part, size_t token, const float *norm)
{
    const struct shape *shape = f->shape;
    for (float *head = row(f, part, token); head < row(f, part, token + 1); head += shape->head) {
        if (norm)
            f->ops->normalize(head, norm, shape->head, shape->epsilon, head);
        f->ops->rotate(head, row(f, TURNS, token), shape->rope_pairs, shape->rope_halves);
    }
}

static void remember_token(const struct forward *f, size_t token)
{
    const size_t layer = f->layer;
    add_bias(f, LAYER_QUERY, token, vector_of(f, layer, LAYER_QUERY_BIAS));
    add_bias(f, LAYER_KEY, token, vector_of(f, layer, LAYER_KEY_BIAS));
    add_bias(f, LAYER_VALUE, token, vector_of(f, layer, LAYER_VALUE_BIAS));
    position_heads(f, LAYER_QUERY, token, vector_of(f, layer, LAYER_QUERY_NORM));
    position_heads(f, LAYER_KEY, token, vector_of(f, layer, LAYER_KEY_NORM));
    for (size_t part = LAYER_KEY; part <= LAYER_VALUE; part++)
        memcpy(cached_row(f, part, f->job->position + token), row(f, part, token),
               width_of(f->shape, part) * sizeof(float));
}

static struct qb_heads heads_of(const struct forward *f, size_t part, const float *data,
                                size_t rows)
{
    const size_t head = f->shape->head, width = width_of(f->shape, part);
    return (struct qb_heads){data,
                             QB_F32,
                             head,
                             rows,
                             width / head,
                             .streams = 1,
                             .row_stride = width * sizeof(float),
                             .head_stride = head * sizeof(float)};
}

/* To learn the size of the scratch, the cache may be NULL. */
static bool schedule_attention(struct forward *f, const float *keys, const float *values)
{
    const size_t depth = f->job->position + f->job->tokens;
    const struct qb_attention_job job = {
        .q = heads_of(f, LAYER_QUERY, f->parts[LAYER_QUERY], f->job->tokens),
        .k = heads_of(f, LAYER_KEY, keys, depth),
        .v = heads_of(f, LAYER_VALUE, values, depth),
        .depth = depth,
        .is_causal = true,
        .scale = 1 / sqrtf((float)f->shape->head),
        .y = f->parts[ATTENDED],
    };
    struct qb_error error;
    return qb_attention_schedule(&f->attention, &job, f->tier, f->job->threads, &error) ||
           gate_skip(f->verdict, "%s", error.message);
}

static void attend_share(const void *handle, size_t share)
{
    const struct forward *f = handle;
    qb_attention_work(&f->attention, f->parts[SCRATCH], share);
}

static void merge_share(const void *handle, size_t share)
{
    const struct forward *f = handle;
    qb_attention_merge(&f->attention, f->parts[SCRATCH], share);
}

static bool attend(struct forward *f)
{
    if (!schedule_attention(f, cached_row(f, LAYER_KEY, 0), cached_row(f, LAYER_VALUE, 0)))
        return false;
    qb_attention_begin(&f->attention, f->parts[SCRATCH]);
    team_run(&f->team, f->attention.threads, attend_share, f);
    if (qb_attention_merges(&f->attention))
        team_run(&f->team, f->attention.threads, merge_share, f);
    return true;
}

static void enter_attention(const struct forward *f, size_t token)
{
    normalize_hidden(f, token, vector_of(f, f->layer, LAYER_ATTENTION_NORM), NORMED);
}

static bool run_attention(struct forward *f)
{
    for_each_token(f, enter_attention);
    if (!project(f, NORMED, LAYER_QUERY) || !project(f, NORMED, LAYER_KEY) ||
        !project(f, NORMED, LAYER_VALUE))
        return false;
    for_each_token(f, remember_token);
    return attend(f) && project(f, ATTENDED, LAYER_OUTPUT);
}

static void enter_feed_forward(const struct forward *f, size_t token)
{
    add_bias(f, LAYER_OUTPUT, token, vector_of(f, f->layer, LAYER_OUTPUT_BIAS));
    f->ops->add(row(f, HIDDEN, token), row(f, LAYER_OUTPUT, token), f->shape->hidden);
    normalize_hidden(f, token, vector_of(f, f->layer, LAYER_FEED_FORWARD_NORM), NORMED);
}

static void activate(const struct forward *f, size_t token)
{
    f->ops->swiglu(row(f, LAYER_GATE, token), row(f, LAYER_UP, token), f->shape->feed_forward);
}

static void leave_feed_forward(const struct forward *f, size_t token)
{
    f->ops->add(row(f, HIDDEN, token), row(f, LAYER_DOWN, token), f->shape->hidden);
}

static bool run_feed_forward(struct forward *f)
{
    for_each_token(f, enter_feed_forward);
    if (!project(f, NORMED, LAYER_GATE) || !project(f, NORMED, LAYER_UP))
        return false;
    for_each_token(f, activate);
    if (!project(f, LAYER_GATE, LAYER_DOWN))
        return false;
    for_each_token(f, leave_feed_forward);
    return true;
}

static void embed(const struct forward *f, size_t token)
{
    struct forward_job *job = f->job;
    const float *input = job_at(job, job->input_at);
    memcpy(row(f, HIDDEN, token),
           input + (job->first_row + f->pass + token) % job->input_rows * f->shape->hidden,
           f->shape->hidden * sizeof(float));
}

static bool replay_product(struct forward *f, size_t m)
{
    return multiply(f, f->parts[NOISE] + f->pass % NOISE_SHIFTS * LINE_FLOATS, m, f->parts[LOGITS]);
}

static bool run_layers(struct forward *f)
{
    struct forward_job *job = f->job;
    bool ran = true;
    if (shape_is_replay(f->shape)) {
        for (size_t i = job->head_tokens > 0; ran && i < job->products; i++)
            ran = replay_product(f, job->tokens);
        return ran;
    }
    for_each_token(f, embed);
    for (f->layer = 0; ran && f->layer < job->layers; f->layer++)
        ran = run_attention(f) && run_feed_forward(f);
    return ran;
}

static bool run_head(struct forward *f)
{
    const size_t m = f->job->head_tokens, first = m ? f->job->tokens - m : 0;
    if (shape_is_replay(f->shape))
        return replay_product(f, m);
    for (size_t t = first; t < f->job->tokens; t++)
        normalize_hidden(f, t, vector_of(f, f->job->layers, 0), HIDDEN);
    return !m || multiply(f, row(f, HIDDEN, first), m, f->parts[LOGITS]);
}

static bool run_pass(struct forward *f, struct job_times *times)
{
    f->next = job_at(f->job, f->job->products_at);
    f->product_seconds = 0;
    const double cpu_start = qb_cpu_seconds(), start = qb_wall_seconds();
    if (!run_layers(f))
        return false;
    const double middle = qb_wall_seconds();
    times->layers += middle - start;
    times->layer_products += f->product_seconds;
    if ((f->job->head_tokens || !f->job->layers) && !run_head(f))
        return false;
    times->head += qb_wall_seconds() - middle;
    times->cpu += qb_cpu_seconds() - cpu_start;
    return true;
}

/* A sample is held to what the oracle makes of the backend's own earlier output, which proves
 * nothing once that is NaN. */
static bool stayed_finite(const struct forward *f)
{
    int spoiled = 0;
    for (size_t part = 0; part <= LOGITS; part++) {
        const size_t count = part == SCRATCH ? 0 : f->floats[part];
#pragma omp simd reduction(| : spoiled)
        for (size_t i = 0; i < count; i++)
            spoiled |= !(fabsf(f->parts[part][i]) < INFINITY);
    }
    return !spoiled || gate_reject(f->verdict, "a timed pass gave NaN or infinity");
}

/* Threads that slept, or were moved, take milliseconds to get back to their own CPUs. Where a whole
 * pass is too long to spend on that, its first product does. */
static bool wake_threads(struct forward *f)
{
    f->next = job_at(f->job, f->job->products_at);
    return shape_is_replay(f->shape) ? replay_product(f, f->job->tokens)
                                     : project(f, NORMED, LAYER_QUERY);
}

static bool run_passes(struct forward *f)
{
    struct forward_job *job = f->job;
    struct job_times warming = {0};
    struct qb_contention_watch watch;
    if (job->is_timed && !job->warm_ups && !wake_threads(f))
        return false;
    for (; f->pass < job->warm_ups + job->passes; f->pass++) {
        if (job->is_timed && f->pass == job->warm_ups)
            qb_contention_begin(&watch);
        if (!run_pass(f, f->pass < job->warm_ups ? &warming : &job->times) ||
            (job->is_timed && !stayed_finite(f)))
            return false;
    }
    if (job->is_timed)
        qb_contention_end(&watch, &job->times.contention);
    return true;
}

/* New memory is zeroed, which also keeps its page faults off the clock. */
static bool reserve(struct forward_buffer *buffer, size_t floats)
{
    if (buffer->values && buffer->floats >= floats)
        return true;
    free(buffer->values);
    *buffer = (struct forward_buffer){qb_allocate(floats * sizeof(float)), floats};
    return buffer->values && memset(buffer->values, 0, floats * sizeof(float));
}

static size_t tokens_of(const struct forward_job *job, size_t product)
{
    return job->head_tokens && product + 1 == job->products ? job->head_tokens : job->tokens;
}

static void measure_parts(const struct forward *f, size_t floats[PART_COUNT])
{
    const struct forward_job *job = f->job;
    const struct job_product *products = job_at(f->job, job->products_at);
    for (size_t part = 0; part <= TURNS; part++)
        floats[part] = job->tokens * width_of(f->shape, part);
    floats[SCRATCH] = qb_divide_up(f->attention.scratch_bytes, sizeof(float));
    for (size_t i = 0; i < job->products; i++) {
        const size_t *extents = f->weights[products[i].weights].matrix.extents;
        if (shape_is_replay(f->shape))
            floats[NOISE] = qb_max(floats[NOISE], tokens_of(job, i) * extents[0] +
                                                      NOISE_SHIFTS * (size_t)LINE_FLOATS);
        if (shape_is_replay(f->shape) || i == job->layers * LAYER_MATRICES)
            floats[LOGITS] = qb_max(floats[LOGITS], tokens_of(job, i) * extents[1]);
    }
}

static void fill_tables(const struct forward *f, size_t noise_floats)
{
    const struct shape *shape = f->shape;
    struct qb_random random = {f->job->seed};
    for (size_t i = 0; i < noise_floats; i++)
        f->parts[NOISE][i] = qb_random_normal(&random);
    for (size_t t = 0; t < f->job->tokens; t++) {
        for (size_t i = 0; i < shape->rope_pairs; i++) {
            const double angle = (double)(f->job->position + t) * shape->rope_frequencies[i];
            row(f, TURNS, t)[i] = (float)(cos(angle) * shape->rope_gain);
            row(f, TURNS, t)[shape->rope_pairs + i] = (float)(sin(angle) * shape->rope_gain);
        }
    }
}

static bool lay_out(struct forward *f, struct forward_memory *memory)
{
    size_t *floats = f->floats, starts[PART_COUNT + 1] = {0};
    if (!shape_is_replay(f->shape) && f->job->layers && !schedule_attention(f, NULL, NULL))
        return false;
    measure_parts(f, floats);
    for (size_t part = 0; part < PART_COUNT; part++)
        starts[part + 1] = starts[part] + qb_round_up(floats[part], LINE_FLOATS);
    const size_t cache_bytes = f->job->layers * forward_cache_bytes(f->shape, f->job->capacity);
    if (!reserve(&memory->work, starts[PART_COUNT]) ||
        !reserve(&memory->cache, cache_bytes / sizeof(float)))
        return gate_skip(f->verdict, "no memory for the activations of %zu tokens", f->job->tokens);
    f->cache = memory->cache.values;
    for (size_t part = 0; part < PART_COUNT; part++)
        f->parts[part] = memory->work.values + starts[part];
    fill_tables(f, floats[NOISE]);
    return true;
}

static bool describe_products(const struct forward *f)
{
    struct forward_job *job = f->job;
    struct job_product *products = job_at(job, job->products_at);
    for (size_t i = 0; job->samples && i < job->products; i++) {
        struct candidate_plan plan;
        if (!candidate_describe(&f->weights[products[i].weights], tokens_of(job, i), &plan,
                                f->verdict))
            return false;
        products[i].declared = plan.declared;
    }
    return true;
}

static bool report(const struct forward *f)
{
    struct forward_job *job = f->job;
    const struct job_product *products = job_at(job, job->products_at);
    if (job->hidden_at)
        memcpy(job_at(job, job->hidden_at), f->parts[HIDDEN],
               job->tokens * f->shape->hidden * sizeof(float));
    if (job->logits_at)
        memcpy(job_at(job, job->logits_at), f->parts[LOGITS],
               job->head_tokens * sizeof(float) *
                   f->weights[products[job->products - 1].weights].matrix.extents[1]);
    return true;
}

bool forward_run(struct forward_job *job, const struct candidate_weights *weights,
                 struct forward_memory *memory, struct gate_verdict *verdict)
{
    struct forward f = {.job = job,
                        .shape = &job->shape,
                        .ops = ops_for(qb_cpu_features()),
                        .tier = qb_tier_best(qb_cpu_features()),
                        .weights = weights,
                        .verdict = verdict,
                        .team.threads = job->threads};
    if (!lay_out(&f, memory) || !describe_products(&f))
        return false;
    const bool ran = run_passes(&f);
    team_stop(&f.team);
    return ran && report(&f);
}

void forward_release(struct forward_memory *memory)
{
    free(memory->cache.values);
    free(memory->work.values);
    *memory = (struct forward_memory){0};
}

size_t forward_cache_bytes(const struct shape *shape, size_t capacity)
{
    return 2 * capacity * width_of(shape, LAYER_KEY) * sizeof(float);
}

size_t forward_work_bytes(const struct shape *shape, size_t tokens)
{
    size_t floats = 0;
    for (size_t part = 0; part <= TURNS; part++)
        floats += tokens * width_of(shape, part);
    return floats * sizeof(float);
}
