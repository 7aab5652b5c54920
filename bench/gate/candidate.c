#include "bench/gate/candidate.h"

#include <errno.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gate/room.h"
#include "kernels/memory.h"
#include "profiles/process.h"

static const char wrote_outside_y[] = "it wrote outside y";

/* The buffers of the call under way, for candidate_explain_fault(). */
static const struct watched *volatile in_use;

void candidate_enter(struct candidate *candidate, size_t threads, const struct watched *buffers)
{
    if (candidate->before_call)
        candidate->before_call(threads);
    candidate->message[0] = '\0';
    in_use = buffers;
}

static void enter_with(const struct candidate_weights *weights, size_t threads)
{
    static struct watched buffers[4];
    buffers[0] = (struct watched){&weights->candidate->y, wrote_outside_y, NULL};
    buffers[1] = (struct watched)WATCHED(&weights->candidate->x, "x");
    buffers[2] = (struct watched){&weights->source, "it read or wrote outside the weights",
                                  "it changed its input: the weights are read-only"};
    candidate_enter(weights->candidate, threads, buffers);
}

bool candidate_leave(struct candidate *candidate, const char *call, enum qb_status status,
                     struct gate_verdict *verdict)
{
    in_use = NULL;
    if (status == QB_OK)
        return true;
    candidate->message[sizeof candidate->message - 1] = '\0';
    if (status == QB_UNSUPPORTED)
        return gate_skip(verdict, "%s", *candidate->message ? candidate->message : "not supported");
    return gate_reject(verdict, "%s failed: %s", call,
                       *candidate->message ? candidate->message : "no reason given");
}

/* What a backend's older header lacks is zero. */
static struct qb_backend known_part(const struct qb_backend *backend)
{
    struct qb_backend known = {0};
    memcpy(&known, backend, qb_min(backend->size, sizeof known));
    return known;
}

bool candidate_is_complete(const struct qb_backend *backend, struct qb_error *error)
{
    const size_t needed = offsetof(struct qb_backend, release) + sizeof backend->release;
    if (!backend)
        return qb_fail(error, "qb_backend_entry returned NULL");
    if (backend->size < needed)
        return qb_fail(error, "its qb_backend.size is %u: set it to sizeof (struct qb_backend)",
                       backend->size);
    const char *missing = !backend->name || !*backend->name ? "name"
                          : !backend->prepare               ? "prepare"
                          : !backend->multiply              ? "multiply"
                          : !backend->release               ? "release"
                                                            : NULL;
    if (missing)
        return qb_fail(error, "its qb_backend has no %s", missing);
    const struct qb_backend known = known_part(backend);
    return (!known.attend == !known.plan_attention && (known.attend || !known.attend_in_team)) ||
           qb_fail(error, "its qb_backend offers attention, but has no %s",
                   known.attend ? "plan_attention" : "attend");
}

unsigned candidate_offers(const struct qb_backend *backend)
{
    const struct qb_backend known = known_part(backend);
    return (known.multiply_all ? OFFERS_MULTIPLY_ALL : 0U) | (known.restore ? OFFERS_RESTORE : 0U) |
           (known.is_reentrant ? OFFERS_REENTRANCE : 0U) | (known.attend ? OFFERS_ATTENTION : 0U) |
           (known.multiply_in_team ? OFFERS_MULTIPLY_IN_TEAM : 0U);
}

bool candidate_open(struct candidate *candidate, const struct qb_backend *backend,
                    const char *options, struct gate_verdict *verdict)
{
    candidate->backend = known_part(backend);
    snprintf(candidate->options, sizeof candidate->options, "%s", options);
    candidate->host.size = sizeof candidate->host;
    candidate->host.options = candidate->options;
    candidate->host.message = candidate->message;
    candidate->host.message_size = sizeof candidate->message;
    candidate_enter(candidate, 0, NULL);
    return !backend->open ||
           candidate_leave(candidate, "open", backend->open(&candidate->host, &candidate->context),
                           verdict);
}

static void wait_for_team(void *unused)
{
    (void)unused;
#pragma omp barrier
}

enum qb_status candidate_in_team(struct candidate *candidate, int threads, candidate_member *work,
                                 const void *user)
{
    enum qb_status status = QB_UNSUPPORTED;
#pragma omp parallel num_threads(threads)
    if (omp_get_num_threads() == threads) {
        const int thread = omp_get_thread_num();
        const enum qb_status own =
            work(user, &(struct qb_team){thread, threads, wait_for_team, NULL});
        if (thread == 0)
            status = own;
    } else if (omp_get_thread_num() == 0) {
        snprintf(candidate->message, sizeof candidate->message,
                 "OpenMP gives no team of %d threads", threads);
    }
    return status;
}

void candidate_close(struct candidate *candidate)
{
    candidate_enter(candidate, 0, NULL);
    if (candidate->backend.close)
        candidate->backend.close(candidate->context);
    guarded_close(&candidate->last_ring);
    guarded_close(&candidate->x);
    guarded_close(&candidate->y);
}

static struct qb_plan plan_for(const struct candidate_weights *weights, size_t m)
{
    struct qb_plan plan = {.size = sizeof plan, .needs_source = true};
    candidate_enter(weights->candidate, 0, NULL);
    if (weights->candidate->backend.describe)
        weights->candidate->backend.describe(weights->copies[0], m, &plan);
    return plan;
}

bool candidate_describe(const struct candidate_weights *weights, size_t m,
                        struct candidate_plan *plan, struct gate_verdict *verdict)
{
    const struct qb_plan given = plan_for(weights, m);
    *plan = (struct candidate_plan){0};
    struct qb_error error;
    if (!arithmetic_from_plan(&given, &plan->declared, &error))
        return gate_reject(verdict, "in its declared rounding, %s", error.message);
    if (given.needs_source && !weights->source.data)
        return gate_skip(
            verdict, "it needs its source for %zu tokens, but for neither the fewest nor the most",
            m);
    snprintf(plan->kernel, sizeof plan->kernel, "%s",
             given.kernel ? given.kernel : weights->candidate->backend.name);
    snprintf(plan->isa, sizeof plan->isa, "%s", given.isa ? given.isa : "unknown");
    snprintf(plan->layout, sizeof plan->layout, "%s", given.layout ? given.layout : "rows");
    snprintf(plan->warning, sizeof plan->warning, "%s", given.warning ? given.warning : "");
    snprintf(plan->tuning, sizeof plan->tuning, "%s", given.tuning ? given.tuning : "");
    return true;
}

static bool prepare_copy(struct candidate_weights *weights, const void *blocks,
                         struct gate_verdict *verdict)
{
    struct candidate *candidate = weights->candidate;
    const struct qb_weights given = {sizeof given,
                                     weights->matrix.type->id,
                                     blocks,
                                     weights->matrix.extents[1],
                                     weights->matrix.extents[0],
                                     candidate->room};
    enter_with(weights, 0);
    const double start = qb_wall_seconds();
    const enum qb_status status =
        candidate->backend.prepare(candidate->context, &given, &weights->copies[weights->count]);
    weights->prepare_seconds = fmin(weights->prepare_seconds, qb_wall_seconds() - start);
    weights->count += status == QB_OK;
    return candidate_leave(candidate, "prepare", status, verdict);
}

/* Replaces the source by `count` read-only copies of the matrix, `stride` bytes apart. */
static bool stage(struct candidate_weights *weights, const struct qb_tensor *matrix, size_t count,
                  size_t stride, size_t skew, struct gate_verdict *verdict)
{
    guarded_close(&weights->source);
    struct guarded *old = count > 1 ? &weights->candidate->last_ring : &(struct guarded){0};
    const bool opened =
        guarded_open_over(&weights->source, (count - 1) * stride + matrix->bytes, skew, old);
    guarded_close(old);
    if (!opened)
        return gate_skip(verdict, "no memory for %zu copies of %zu bytes", count, matrix->bytes);
    for (size_t i = 0; i < count; i++)
        memcpy((uint8_t *)weights->source.data + i * stride, matrix->data, matrix->bytes);
    return guarded_make_read_only(&weights->source) ||
           gate_skip(verdict, "cannot make the weights read-only: %s", strerror(errno));
}

static void release_copies(struct candidate_weights *weights)
{
    while (weights->copies && weights->count > 0) {
        candidate_enter(weights->candidate, 0, NULL);
        weights->candidate->backend.release(weights->copies[--weights->count]);
    }
}

bool candidate_prepare(struct candidate *candidate, const struct qb_tensor *matrix, size_t copies,
                       size_t skew, struct candidate_weights *weights, struct gate_verdict *verdict)
{
    *weights = (struct candidate_weights){
        .candidate = candidate, .matrix = *matrix, .prepare_seconds = INFINITY};
    weights->matrix.data = NULL;
    weights->copies = calloc(copies, sizeof(void *));
    if (!weights->copies)
        return gate_skip(verdict, "no memory for %zu copies", copies);
    if (!stage(weights, matrix, 1, 0, skew, verdict) ||
        !prepare_copy(weights, weights->source.data, verdict))
        return false;

    /* A backend that keeps reading its source needs one for each copy. */
    const bool needs_source =
        plan_for(weights, 1).needs_source ||
        (candidate->most_tokens > 1 && plan_for(weights, candidate->most_tokens).needs_source);
    const size_t stride = needs_source ? qb_round_up(matrix->bytes, QB_CACHE_LINE) : 0;
    if (needs_source && copies > 1) {
        release_copies(weights);
        if (!stage(weights, matrix, copies, stride, skew, verdict))
            return false;
    }
    while (weights->count < copies)
        if (!prepare_copy(weights, (uint8_t *)weights->source.data + weights->count * stride,
                          verdict))
            return false;
    if (!needs_source)
        guarded_close(&weights->source);
    return true;
}

bool candidate_hold(struct candidate *candidate, const struct qb_tensor *matrix, size_t copies,
                    struct candidate_weights *weights, struct gate_verdict *verdict)
{
    *weights =
        (struct candidate_weights){.candidate = candidate, .matrix = *matrix, .count = copies};
    weights->matrix.data = NULL;
    return stage(weights, matrix, copies, qb_round_up(matrix->bytes, QB_CACHE_LINE), 0, verdict);
}

const void *candidate_next_held(struct candidate_weights *weights)
{
    return (const uint8_t *)weights->source.data +
           weights->next++ % weights->count * qb_round_up(weights->matrix.bytes, QB_CACHE_LINE);
}

void candidate_release(struct candidate_weights *weights)
{
    const bool is_ring = weights->count > 1 && weights->source.data;
    release_copies(weights);
    free(weights->copies);
    guarded_close(is_ring ? &weights->candidate->last_ring : &weights->source);
    if (is_ring)
        weights->candidate->last_ring = weights->source;
    *weights = (struct candidate_weights){0};
}

bool candidate_profile_prepare(struct candidate *candidate, const struct qb_tensor *matrix,
                               struct qb_heap_bytes *heap, struct gate_verdict *verdict)
{
    static struct qb_heap_profile profile;
    void *prepared;
    struct candidate_weights weights = {
        .candidate = candidate, .matrix = *matrix, .copies = &prepared};
    if (!qb_heap_start(&verdict->reason))
        return gate_skip(verdict, "%s", verdict->reason.message);
    const bool measured = prepare_copy(&weights, matrix->data, verdict) &&
                          (qb_heap_read(&profile, &verdict->reason) ||
                           gate_skip(verdict, "%s", verdict->reason.message));
    qb_heap_stop();
    release_copies(&weights);
    *heap = profile.requested;
    return measured;
}

static bool holds(const struct guarded *buffer, size_t bytes)
{
    return buffer->data && buffer->bytes == bytes && guarded_is_intact(buffer);
}

/* A backend may copy x. */
static bool open_buffers(struct candidate *candidate, size_t x_bytes, size_t y_bytes,
                         struct gate_verdict *verdict)
{
    guarded_close(&candidate->x);
    guarded_close(&candidate->y);
    return gate_has_memory(2 * x_bytes + y_bytes, verdict) &&
           ((guarded_open(&candidate->x, x_bytes, 0) && guarded_open(&candidate->y, y_bytes, 0)) ||
            gate_skip(verdict, "no memory for its inputs and outputs"));
}

bool candidate_reserve(const struct candidate_weights *weights, size_t m,
                       struct gate_verdict *verdict)
{
    struct candidate *candidate = weights->candidate;
    const size_t x_bytes = m * weights->matrix.extents[0] * sizeof(float);
    const size_t y_bytes = m * weights->matrix.extents[1] * sizeof(float);
    if (!(holds(&candidate->x, x_bytes) && holds(&candidate->y, y_bytes)) &&
        !open_buffers(candidate, x_bytes, y_bytes, verdict))
        return false;
    memset(candidate->y.data, 0xFF, candidate->y.bytes);
    return true;
}

bool candidate_multiply(struct candidate_weights *weights, size_t m, size_t threads,
                        struct candidate_clock *clock, struct gate_verdict *verdict)
{
    struct candidate *candidate = weights->candidate;
    void *prepared = weights->copies[weights->next++ % weights->count];
    enter_with(weights, threads);
    const double cpu_start = qb_cpu_seconds(), start = qb_wall_seconds();
    const enum qb_status status = candidate->backend.multiply(
        candidate->context, prepared, candidate->x.data, m, candidate->y.data, (int)threads);
    clock->wall += qb_wall_seconds() - start;
    clock->cpu += qb_cpu_seconds() - cpu_start;
    return candidate_leave(candidate, "multiply", status, verdict) &&
           (guarded_is_intact(&candidate->y) || gate_reject(verdict, "%s", wrote_outside_y)) &&
           (guarded_is_intact(&candidate->x) || gate_reject(verdict, "it wrote next to x"));
}

bool candidate_multiply_into(const struct candidate_weights *weights, uint64_t pass, const float *x,
                             size_t m, float *y, size_t threads, struct gate_verdict *verdict)
{
    struct candidate *candidate = weights->candidate;
    enter_with(weights, threads);
    const enum qb_status status = candidate->backend.multiply(
        candidate->context, weights->copies[pass % weights->count], x, m, y, (int)threads);
    return candidate_leave(candidate, "multiply", status, verdict);
}

const char *candidate_explain_fault(const void *address)
{
    for (const struct watched *watched = in_use; watched && watched->buffer; watched++)
        if (guarded_surrounds(watched->buffer, address))
            return (uintptr_t)address - (uintptr_t)watched->buffer->data < watched->buffer->bytes
                       ? watched->inside
                       : watched->outside;
    return NULL;
}
