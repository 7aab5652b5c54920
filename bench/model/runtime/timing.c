#include "bench/model/runtime/timing.h"

#include <string.h>

#include "bench/model/runtime/commands.h"
#include "profiles/roofline.h"

enum {
    GENERATED = 16,         /* tokens in a pass, around the one at --context */
    LONGEST_SEQUENCE = 512, /* of an encoder's batch */
    ANSWER = 256,           /* the least room that a decoder's context has after the prompt */
};

static struct runtime_job job_for(const struct launch *launch, const struct heat *heat)
{
    const struct network *network = launch->conditions->reference;
    const size_t generated = heat->generates ? GENERATED : 0;
    const size_t count =
        generated ? qb_max(heat->position + GENERATED / 2, GENERATED) : heat->tokens;
    size_t length = count - generated, sequences = 1;
    size_t room = network_sequence_limit(network, count + ANSWER);
    if (launch_task(launch) != RUNTIME_PREDICT) {
        length = qb_min(count, network_sequence_limit(network, LONGEST_SEQUENCE));
        sequences = qb_divide_up(count, length);
        /* A server wants one more place in each slot than its input takes. */
        room = network_sequence_limit(network, qb_max(length, LONGEST_SEQUENCE) + 1);
    }
    struct runtime_job job = launch_job(launch, sequences, room, heat->threads);
    job.pass =
        (struct runtime_pass){length, sequences, generated, .seed = launch->conditions->seed};
    job.bytes[RUNTIME_INPUT] = count * sizeof(uint32_t);
    return job;
}

struct runtime_setup launch_setup(const struct launch *launch, const struct heat *heat)
{
    return job_for(launch, heat).setup;
}

bool launch_pass(const struct launch *launch, struct runtime_job *job, struct gate_verdict *verdict)
{
    const struct tokens *text = &launch->conditions->texts->full.tokens;
    const size_t count = job->bytes[RUNTIME_INPUT] / sizeof(uint32_t);
    const size_t length = job->pass.generated ? count : job->pass.prefix + job->pass.length;
    const size_t trained = network_sequence_limit(launch->conditions->reference, length + 1);
    if (job->setup.task == RUNTIME_PREDICT && length >= trained)
        return gate_skip(verdict, "the model's context is only %zu tokens, with the answer",
                         trained);
    g_autofree uint32_t *ids = allocate(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = text->ids[i % text->count];
    if (!runtime_ask(launch->worker, job, ids, NULL, NULL, verdict))
        return false;
    const char *inner = launch->worker->plugin->inner;
    return !*inner || !job->pass.is_watched || job->result.inner_multiply_adds > 0 ||
           gate_skip(verdict, "%s declines all of this file's weights", basename(inner));
}

/* In a new process, so that the peak of its memory is this heat's. */
static bool watch(const struct launch *launch, struct heat *heat, struct gate_verdict *verdict)
{
    struct runtime_job job = job_for(launch, heat);
    const struct runtime_result *seen = &job.result;
    const char *inner = launch->worker->plugin->inner;
    struct result *result = heat->result;
    job.pass.is_watched = true;
    worker_close(launch->worker);
    if (!launch_pass(launch, &job, verdict))
        return false;
    heat->digest = seen->digest;
    result->watched_products = (double)seen->products;
    result->multiply_adds_per_token =
        seen->multiply_adds / (double)(heat->generates ? GENERATED : heat->tokens);
    if (*inner)
        result->accelerated_share = seen->inner_multiply_adds / seen->multiply_adds;
    if (seen->peak_rss) {
        heat->needed_bytes = commands_server_bytes(seen->peak_rss, seen->vocabulary.size);
        result->peak_rss_bytes = (double)seen->peak_rss;
        result->server_rss_bytes = (double)heat->needed_bytes;
    }
    return true;
}

bool launch_reproduce(const struct launch *launch, struct runtime_job *job, uint64_t digest,
                      struct gate_verdict *verdict)
{
    return launch_pass(launch, job, verdict) &&
           (job->result.digest == digest ||
            gate_reject(verdict,
                        "a timed pass gave another output than the pass that was checked"));
}

bool launch_turn(const struct launch *launch, struct heat *heat, struct turn *turn)
{
    struct runtime_job job = job_for(launch, heat);
    if (heat->turns == 0 && !watch(launch, heat, &turn->verdict))
        return false;
    const bool is_warm = launch->worker->child.process != 0;
    if (!is_warm && !launch_reproduce(launch, &job, heat->digest, &turn->verdict))
        return false;
    /* A synthetic model stands for one that no cache holds. */
    if (network_is_synthetic(launch->conditions->reference))
        job.pass.evicted = qb_uncached_bytes(launch->conditions->topology, SIZE_MAX);
    const size_t calls_in_pass = qb_max(job.pass.generated, 1);
    const size_t passes = qb_divide_up(turn->calls, calls_in_pass);
    for (size_t i = 0; i < passes; i++) {
        job.result.timing = turn->timing;
        if (!launch_reproduce(launch, &job, heat->digest, &turn->verdict))
            return false;
        turn->timing = job.result.timing;
    }
    const double share = (double)turn->calls / (double)(passes * calls_in_pass);
    turn->timing.clock.wall *= share;
    turn->timing.clock.cpu *= share;
    return true;
}

/* The quicker of two passes, for the first and the last token count together. These times only
 * choose a setting, and are not reported. */
static double log_seconds(const struct launch *launch, const GPtrArray *heats)
{
    const struct heat *first = heats->pdata[0], *last = heats->pdata[heats->len - 1];
    double total = 0;
    for (size_t i = 0; i < (first->tokens == last->tokens ? 1U : 2U); i++) {
        double least = INFINITY;
        for (size_t pass = 0; pass < 2; pass++) {
            struct runtime_job job = job_for(launch, i ? last : first);
            job.threads = launch->conditions->topology->usable_cores;
            if (launch_pass(launch, &job, &(struct gate_verdict){0}))
                least = fmin(least, job.result.timing.clock.wall);
        }
        total += log(least);
    }
    return total;
}

bool launch_prefers_plain_attention(struct launch launch, const GPtrArray *heats)
{
    static const double clear_gain = 1.1; /* less may be noise, and llama.cpp's default stays */
    launch.setup.plain_attention = false;
    const double with_flash = log_seconds(&launch, heats);
    launch.setup.plain_attention = true;
    const double without = log_seconds(&launch, heats);
    worker_close(launch.worker);
    return without + log(clear_gain) < with_flash;
}
