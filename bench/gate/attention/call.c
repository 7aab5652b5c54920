#include "bench/gate/attention/call.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bench/gate/room.h"
#include "kernels/memory.h"
#include "profiles/process.h"

bool attention_plan(struct candidate *candidate, const struct qb_attention *attention,
                    size_t threads, struct attention_plan *plan, struct gate_verdict *verdict)
{
    const struct qb_backend *backend = &candidate->backend;
    if (!backend->plan_attention)
        return gate_skip(verdict, "it offers no attention");
    struct qb_attention_plan given = {.size = sizeof given};
    candidate_enter(candidate, 0, NULL);
    const enum qb_status status =
        backend->plan_attention(candidate->context, attention, (int)threads, &given);
    if (!candidate_leave(candidate, "plan_attention", status, verdict))
        return false;
    *plan = (struct attention_plan){.scratch_bytes = given.scratch_bytes};
    snprintf(plan->kernel, sizeof plan->kernel, "%s", given.kernel ? given.kernel : backend->name);
    snprintf(plan->isa, sizeof plan->isa, "%s", given.isa ? given.isa : "unknown");
    snprintf(plan->warning, sizeof plan->warning, "%s", given.warning ? given.warning : "");
    struct qb_error error;
    return attention_rounding_from_plan(&given, &plan->declared, &error) ||
           gate_reject(verdict, "in its declared rounding, %s", error.message);
}

static bool open_spoiled(struct guarded *buffer, size_t bytes, struct gate_verdict *verdict)
{
    guarded_close(buffer);
    if (!gate_has_memory(bytes, verdict))
        return false;
    if (!guarded_open(buffer, bytes, 0))
        return gate_skip(verdict, "no memory for its output and scratch");
    memset(buffer->data, 0xFF, bytes);
    return true;
}

bool attention_call_prepare(struct attention_call *call, struct gate_verdict *verdict)
{
    struct qb_attention *attention = &call->attention;
    const size_t rows = attention->q.streams * attention->q.rows * attention->q.heads;
    if (!open_spoiled(&call->y, rows * attention->v.width * sizeof(float), verdict))
        return false;
    attention->y = call->y.data;
    return attention_plan(call->candidate, attention, call->threads, &call->plan, verdict) &&
           open_spoiled(&call->scratch, call->plan.scratch_bytes, verdict);
}

bool attention_call_seal(const struct attention_call *call, struct gate_verdict *verdict)
{
    const struct guarded *const inputs[] = {&call->q,    &call->k,         &call->v,
                                            &call->mask, &call->row_lists, &call->sinks};
    for (size_t i = 0; i < QB_COUNT(inputs); i++)
        if (inputs[i]->data && !guarded_make_read_only(inputs[i]))
            return gate_skip(verdict, "cannot make its input read-only: %s", strerror(errno));
    return true;
}

static enum qb_status attend_as_member(const void *user, const struct qb_team *team)
{
    const struct attention_call *call = user;
    call->candidate->backend.attend_in_team(call->candidate->context, &call->attention,
                                            call->scratch.data, team);
    return QB_OK;
}

static enum qb_status attend(const struct attention_call *call)
{
    struct candidate *candidate = call->candidate;
    const int threads = (int)call->threads;
    if (call->in_team)
        return candidate_in_team(candidate, threads, attend_as_member, call);
    return candidate->backend.attend(candidate->context, &call->attention, call->scratch.data,
                                     threads);
}

bool attention_call_make(const struct attention_call *call, struct candidate_clock *clock,
                         struct gate_verdict *verdict)
{
    const struct watched buffers[] = {WATCHED(&call->q, "q"),
                                      WATCHED(&call->k, "k"),
                                      WATCHED(&call->v, "v"),
                                      WATCHED(&call->held, "the cache"),
                                      WATCHED(&call->mask, "the mask"),
                                      WATCHED(&call->row_lists, "row_lists"),
                                      WATCHED(&call->sinks, "sinks"),
                                      WATCHED(&call->y, "y"),
                                      WATCHED(&call->scratch, "its scratch"),
                                      {0}};
    candidate_enter(call->candidate, call->threads, buffers);
    const double cpu_start = qb_cpu_seconds(), start = qb_wall_seconds();
    const enum qb_status status = attend(call);
    clock->wall += qb_wall_seconds() - start;
    clock->cpu += qb_cpu_seconds() - cpu_start;
    return candidate_leave(call->candidate, "attend", status, verdict) &&
           (guarded_is_intact(&call->y) || gate_reject(verdict, "it wrote outside y")) &&
           (guarded_is_intact(&call->scratch) ||
            gate_reject(verdict, "it wrote outside its scratch"));
}

void attention_call_close(struct attention_call *call)
{
    struct guarded *const buffers[] = {&call->q,         &call->k,     &call->v, &call->mask,
                                       &call->row_lists, &call->sinks, &call->y, &call->scratch};
    for (size_t i = 0; i < QB_COUNT(buffers); i++)
        guarded_close(buffers[i]);
}
