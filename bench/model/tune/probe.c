#include "bench/model/tune/probe.h"

#include "bench/model/runtime/timing.h"

enum { SERVER_BATCH = 2048 }; /* llama-server's -b */

/* In a server, all steps but the first reuse the graph of the one before. */
static size_t warm_ups_of(const struct probe *probe)
{
    return probe->generates && probe->tokens > 1;
}

static struct runtime_job job_for(const struct probe *probe, const struct launch *launch)
{
    struct runtime_job job = launch_job(launch, 0, 0, probe->threads);
    job.pass =
        (struct runtime_pass){.length = probe->tokens,
                              .outputs = job.setup.task == RUNTIME_PREDICT ? 1 : probe->sequences,
                              .generated = probe->generates ? probe->tokens : 0,
                              .prefix = probe->position,
                              .slots = probe->sequences,
                              .warm_ups = warm_ups_of(probe),
                              .seed = launch->conditions->seed};
    const size_t count =
        probe->position + probe->tokens * (probe->generates ? 1 : probe->sequences);
    job.bytes[RUNTIME_INPUT] = count * sizeof(uint32_t);
    return job;
}

bool probe_check(struct probe *probe, const struct launch *launch, struct gate_verdict *verdict)
{
    if (probe->checked_life == launch->worker->life + 1)
        return true;
    struct runtime_job job = job_for(probe, launch);
    job.pass.is_watched = true;
    if (!launch_pass(launch, &job, verdict))
        return false;
    probe->checked_life = launch->worker->life + 1;
    probe->seen = job.result;
    return true;
}

bool probe_time(struct probe *probe, const struct launch *launch, double *seconds,
                struct gate_timing *timing, struct gate_verdict *verdict)
{
    struct runtime_job job = job_for(probe, launch);
    job.result.timing = *timing;
    if (!probe_check(probe, launch, verdict) ||
        !launch_reproduce(launch, &job, probe->seen.digest, verdict))
        return false;
    *seconds = (job.result.timing.clock.wall - timing->clock.wall) /
               (double)(probe->tokens - warm_ups_of(probe));
    *timing = job.result.timing;
    return true;
}

bool probes_time(struct probes *probes, const struct launch *launch, struct lap *lap,
                 struct gate_verdict *verdict)
{
    struct probe *prompt = &probes->prompt, *generation = &probes->generation;
    struct pace *pace = &lap->pace;
    *lap = (struct lap){.pace.batch =
                            generation->tokens ? SERVER_BATCH : prompt->tokens * prompt->sequences};
    if (!probe_time(prompt, launch, &pace->prompt_token, &lap->timing, verdict))
        return false;
    pace->prompt_token /= (double)prompt->sequences;
    return !generation->tokens ||
           probe_time(generation, launch, &pace->step, &lap->timing, verdict);
}
