#include "bench/worker/service.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench/base/fail.h"
#include "bench/gate/attention/trial.h"
#include "bench/gate/corners.h"

struct opened {
    struct candidate candidate;
    struct opened *next;
};

static struct candidate *candidate_for(struct service *service, const char *options,
                                       struct gate_verdict *verdict)
{
    for (struct opened *opened = service->opened; opened; opened = opened->next)
        if (strcmp(opened->candidate.options, options) == 0)
            return &opened->candidate;
    struct opened *opened = allocate(1, sizeof *opened);
    *opened = (struct opened){service->blank, service->opened};
    if (!candidate_open(&opened->candidate, service->backend, options, verdict)) {
        free(opened);
        return NULL;
    }
    service->opened = opened;
    return &opened->candidate;
}

static size_t free_entry(struct service *service)
{
    for (size_t i = 0; i < service->weights_count; i++)
        if (!service->weights[i].candidate)
            return i;
    service->weights =
        reallocate(service->weights, service->weights_count + 1, sizeof *service->weights);
    return service->weights_count++;
}

static bool prepare(struct service *service, const struct worker_request *request, void *blocks,
                    struct worker_reply *reply)
{
    struct candidate *candidate = candidate_for(service, request->options, &reply->verdict);
    struct qb_tensor matrix;
    if (!candidate || !qb_matrix_init(&matrix, qb_type_by_id(request->type), QB_LAYOUT_ROWS,
                                      request->n, request->k, &reply->verdict.reason))
        return false;
    matrix.data = blocks;
    candidate->most_tokens = request->m;
    if (request->operation == WORKER_PROFILE)
        return candidate_profile_prepare(candidate, &matrix, &reply->heap, &reply->verdict);
    reply->weights = free_entry(service);
    struct candidate_weights *weights = &service->weights[reply->weights];
    const bool prepared =
        request->operation == WORKER_HOLD
            ? candidate_hold(candidate, &matrix, request->copies, weights, &reply->verdict)
            : candidate_prepare(candidate, &matrix, request->copies, 0, weights, &reply->verdict);
    reply->seconds = weights->prepare_seconds;
    if (!prepared)
        candidate_release(weights);
    return prepared;
}

/* Only a diagnosis reads the blocks, so mapping them costs nothing. */
static bool check(struct gate_case subject, size_t blocks_offset, struct gate_verdict *verdict)
{
    struct qb_tensor matrix = subject.weights->matrix;
    matrix.data =
        mmap(NULL, matrix.bytes, PROT_READ, MAP_SHARED, WORKER_MEMORY, (off_t)blocks_offset);
    if (matrix.data == MAP_FAILED)
        return gate_skip(verdict, "the worker cannot map %zu bytes", matrix.bytes);
    subject.matrix = &matrix;
    const bool passed = gate_check(&subject, verdict);
    munmap(matrix.data, matrix.bytes);
    return passed;
}

/* What it costs to reach a plug-in that is written in another language: the quickest of a few
 * products with weights that have no blocks. Those compute nothing, but pass their arguments and
 * their result as real ones do. */
static bool time_empty_call(struct candidate *candidate, const struct worker_request *request,
                            double *seconds, struct gate_verdict *verdict)
{
    enum { CALLS = 15 };
    void *prepared;
    const struct qb_weights nothing = {sizeof nothing, .n = request->n, .k = request->k};
    if (candidate->backend.prepare(candidate->context, &nothing, &prepared) != QB_OK)
        return gate_skip(verdict, "%s", candidate->message);
    struct candidate_weights weights = {candidate, .matrix.extents = {request->k, request->n},
                                        .copies = &prepared, .count = 1};
    *seconds = INFINITY;
    bool ran = candidate_reserve(&weights, request->m, verdict);
    for (size_t i = 0; ran && i < CALLS; i++) {
        struct candidate_clock clock = {0};
        ran = candidate_multiply(&weights, request->m, request->threads, &clock, verdict);
        *seconds = fmin(*seconds, clock.wall);
    }
    candidate->backend.release(prepared);
    return ran;
}

static bool answer(struct service *service, const struct worker_request *request, void *shared,
                   struct worker_reply *reply)
{
    struct gate_verdict *verdict = &reply->verdict;
    struct gate_case subject = {NULL, shared, request->m, request->threads, NULL};
    if (request->weights < service->weights_count)
        subject.weights = &service->weights[request->weights];
    const struct attention_case attention = {subject.weights, shared, request->threads};
    struct candidate *candidate;

    switch (request->operation) {
    case WORKER_IDENTIFY:
        reply->identity = service->identity;
        reply->identity.offers = service->backend ? candidate_offers(service->backend) : 0;
        return true;
    case WORKER_PREPARE:
    case WORKER_PROFILE:
    case WORKER_HOLD:
        return prepare(service, request, shared, reply);
    case WORKER_DESCRIBE:
        return candidate_describe(subject.weights, request->m, &reply->plan, verdict);
    case WORKER_CHECK:
        return subject.weights && check(subject, request->blocks_offset, verdict);
    case WORKER_TIME:
        return gate_time(&subject, request->seed, request->warm_ups, request->calls, &reply->timing,
                         verdict);
    case WORKER_RELEASE:
        candidate_release(subject.weights);
        return true;
    case WORKER_CORNER:
        candidate = candidate_for(service, request->options, verdict);
        return candidate && corner_run(request->corner, candidate, qb_type_by_id(request->type),
                                       request->seed, verdict);
    case WORKER_EMPTY:
        candidate = candidate_for(service, request->options, verdict);
        return candidate && time_empty_call(candidate, request, &reply->seconds, verdict);
    case WORKER_FORWARD:
        /* The pass starts its own threads before it first calls the backend. */
        service->blank.before_call(request->threads);
        return forward_run(shared, service->weights, &service->forward, verdict);
    case WORKER_RUNTIME:
        service->blank.before_call(request->threads);
        return runner_do(&service->runner, shared, verdict);
    case WORKER_PLAN_ATTENTION:
        candidate = candidate_for(service, request->options, verdict);
        return candidate && attention_gate_plan(candidate, &request->attention, request->threads,
                                                &reply->attention_plan, verdict);
    case WORKER_CHECK_ATTENTION:
        return attention.cache && attention_gate_check(&attention, verdict);
    case WORKER_TIME_ATTENTION:
        return attention.cache && attention_gate_time(&attention, request->seed, request->warm_ups,
                                                      request->calls, &reply->timing, verdict);
    case WORKER_TRY_ATTENTION:
        candidate = candidate_for(service, request->options, verdict);
        return candidate && attention_trial_run(&attention_trials[request->corner], candidate,
                                                qb_type_by_id(request->type), request->seed,
                                                request->is_quick, verdict);
    }
    return false;
}

void service_answer(struct service *service, const struct worker_request *request,
                    struct worker_reply *reply)
{
    void *shared = NULL;
    const bool is_job =
        request->operation == WORKER_FORWARD || request->operation == WORKER_RUNTIME;
    if (request->shared_bytes)
        shared = mmap(NULL, request->shared_bytes, is_job ? PROT_READ | PROT_WRITE : PROT_READ,
                      MAP_SHARED | MAP_POPULATE, WORKER_MEMORY, (off_t)request->shared_offset);
    if (shared == MAP_FAILED) {
        (void)gate_skip(&reply->verdict, "the worker cannot map %zu bytes", request->shared_bytes);
        return;
    }
    gate_conclude(&reply->verdict, answer(service, request, shared, reply));
    if (shared)
        munmap(shared, request->shared_bytes);
}

void service_close(struct service *service)
{
    for (size_t i = 0; i < service->weights_count; i++)
        candidate_release(&service->weights[i]);
    free(service->weights);
    forward_release(&service->forward);
    runner_close(&service->runner);
    while (service->opened) {
        struct opened *opened = service->opened;
        service->opened = opened->next;
        candidate_close(&opened->candidate);
        free(opened);
    }
}
