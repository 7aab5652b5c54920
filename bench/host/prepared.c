#include "bench/host/prepared.h"

#include <stdio.h>
#include <string.h>

#include "bench/gate/room.h"
#include "kernels/memory.h"
#include "profiles/process.h"

void backend_request_options(const struct backend_request *request, char options[CANDIDATE_OPTIONS])
{
    const char *const pairs[][2] = {
        {"isa", request->isa}, {"layout", request->layout}, {"activations", request->activations}};
    size_t used = 0;
    options[0] = '\0';
    for (size_t i = 0; i < QB_COUNT(pairs); i++)
        if (pairs[i][1])
            used += (size_t)snprintf(options + used, CANDIDATE_OPTIONS - used, "%s%s=%s",
                                     used ? "," : "", pairs[i][0], pairs[i][1]);
}

bool prepared_is_ready(const struct prepared *prepared)
{
    return prepared->ready && prepared->life == prepared->worker->life;
}

static bool send_weights(const struct prepared *prepared, struct worker *worker,
                         enum worker_operation operation, struct worker_reply *reply,
                         struct gate_verdict *verdict)
{
    struct weights *weights = prepared->weights;
    if (!weights_load(weights, verdict))
        return false;
    struct worker_request request = {
        .operation = operation,
        .type = weights->type->id,
        .n = weights->matrix.n,
        .k = weights->matrix.k,
        .m = prepared->most_tokens,
        .copies = operation == WORKER_PROFILE ? 1 : qb_max(prepared->copies, 1),
        .shared_offset = weights->blocks.offset,
        .shared_bytes = weights->blocks.bytes,
    };
    backend_request_options(&prepared->request, request.options);
    return gate_has_memory(2 * (request.copies + 1) * weights->tensor.bytes, verdict) &&
           worker_ask(worker, &request, reply, verdict);
}

bool prepared_make_ready(struct prepared *prepared, struct gate_verdict *verdict)
{
    struct worker_reply reply;
    if (prepared_is_ready(prepared))
        return true;
    if (!send_weights(prepared, prepared->worker,
                      prepared->is_only_held ? WORKER_HOLD : WORKER_PREPARE, &reply, verdict))
        return false;
    prepared->preparations++;
    prepared->life = prepared->worker->life;
    prepared->number = reply.weights;
    prepared->seconds = reply.seconds;
    return prepared->ready = true;
}

bool prepared_release(struct prepared *prepared, struct gate_verdict *verdict)
{
    const struct worker_request request = {.operation = WORKER_RELEASE,
                                           .weights = prepared->number};
    const bool was_ready = prepared_is_ready(prepared);
    prepared->ready = false;
    return !was_ready || worker_ask(prepared->worker, &request, &(struct worker_reply){0}, verdict);
}

bool prepared_profile(const struct prepared *prepared, struct worker *profiler,
                      struct qb_heap_bytes *heap, struct gate_verdict *verdict)
{
    struct worker_reply reply;
    if (!send_weights(prepared, profiler, WORKER_PROFILE, &reply, verdict))
        return false;
    *heap = reply.heap;
    return true;
}

static bool ask(const struct product *product, struct worker_request request,
                struct worker_reply *reply, struct gate_verdict *verdict)
{
    if (request.operation != WORKER_DESCRIBE) {
        const struct shared *key = weights_key(product->prepared->weights, &product->plan, verdict);
        if (!key)
            return false;
        request.shared_offset = key->offset;
        request.shared_bytes = key->bytes;
        request.blocks_offset = product->prepared->weights->blocks.offset;
        product->prepared->worker->threads = product->threads;
    }
    request.weights = product->prepared->number;
    request.m = product->m;
    request.threads = product->threads;
    return worker_ask(product->prepared->worker, &request, reply, verdict);
}

bool product_describe(struct product *product, struct gate_verdict *verdict)
{
    struct worker_reply reply;
    if (!prepared_make_ready(product->prepared, verdict) ||
        !ask(product, (struct worker_request){.operation = WORKER_DESCRIBE}, &reply, verdict))
        return false;
    product->plan = reply.plan;
    const struct backend_request *request = &product->prepared->request;
    const char *type = product->prepared->weights->type->name;
    const char *activations = rounding_name(reply.plan.declared.x.to);
    if (request->activations && strcmp(request->activations, activations) != 0)
        return gate_skip(verdict, "it multiplies %s by %s activations, not %s", type, activations,
                         request->activations);
    if (request->layout && strcmp(request->layout, reply.plan.layout) != 0)
        return gate_skip(verdict, "it keeps %s in layout '%s', not '%s'", type, reply.plan.layout,
                         request->layout);
    return true;
}

bool product_gate(struct product *product, struct gate_verdict *verdict)
{
    if (prepared_is_ready(product->prepared) && product->gated == product->prepared->preparations)
        return true;
    if (!product_describe(product, verdict))
        return false;
    struct worker_reply reply;
    const double start = qb_wall_seconds();
    const bool passed =
        ask(product, (struct worker_request){.operation = WORKER_CHECK}, &reply, verdict);
    product->gate_seconds += qb_wall_seconds() - start;
    if (!passed)
        return false;
    product->gated = product->prepared->preparations;
    product->cosine = reply.verdict.cosine;
    product->magnitude = reply.verdict.magnitude;
    return true;
}

bool product_time(struct product *product, uint64_t seed, size_t warm_ups, uint64_t calls,
                  struct gate_timing *timing, struct gate_verdict *verdict)
{
    if (!product_gate(product, verdict))
        return false;
    /* After a change in their number, threads take milliseconds to find their own CPUs. */
    const bool is_settled = product->prepared->worker->threads == product->threads;
    const struct worker_request request = {.operation = WORKER_TIME,
                                           .seed = seed,
                                           .warm_ups = qb_max(warm_ups, !is_settled),
                                           .calls = calls};
    struct worker_reply reply;
    if (!ask(product, request, &reply, verdict))
        return false;
    *timing = reply.timing;
    product->gate_seconds += timing->checking_seconds;
    return true;
}
