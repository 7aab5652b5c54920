/* A turn in a runtime: whole passes, each held to the bits of one in which every weight product was
 * watched. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/model/model_run.h"
#include "kernels/memory.h"
#include "profiles/roofline.h"

enum {
    GENERATED = 16,         /* tokens in a pass, around the one at --context */
    LONGEST_SEQUENCE = 512, /* of an encoder's batch */
};

static struct runtime_job job_for(const struct model_row *row)
{
    const struct model_run *run = row->run;
    const size_t generated = model_is_generation(row) ? GENERATED : 0;
    const size_t count =
        generated ? qb_max(model_position(row) + GENERATED / 2, GENERATED) : row->tokens;
    struct runtime_job job = model_runtime_job(run, row->entrant->path, count, row->threads);
    size_t length = count - generated;
    if (job.setup.task != RUNTIME_PREDICT) {
        length = qb_min(count, model_sequence_limit(run, LONGEST_SEQUENCE));
        job.setup.sequences = qb_divide_up(count, length);
    }
    job.pass =
        (struct runtime_pass){length, job.setup.sequences, generated, .seed = run->session.seed};
    job.bytes[RUNTIME_INPUT] = count * sizeof(uint32_t);
    return job;
}

static size_t tokens_in(const struct runtime_job *job)
{
    return job->bytes[RUNTIME_INPUT] / sizeof(uint32_t);
}

static bool run_pass(const struct model_row *row, struct runtime_job *job,
                     struct gate_verdict *verdict)
{
    const struct tokens *text = &row->run->text;
    const size_t count = tokens_in(job), trained = model_sequence_limit(row->run, count);
    if (job->setup.task == RUNTIME_PREDICT && count > trained)
        return gate_skip(verdict, "the model's context is only %zu tokens", trained);
    uint32_t *ids = allocate(count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = text->ids[i % text->count];
    const bool passed = runtime_ask(&row->entrant->instance.worker, job, ids, NULL, NULL, verdict);
    free(ids);
    return passed;
}

/* In a new process, so that the peak of its memory is this row's. */
static bool watch(struct model_row *row, struct gate_verdict *verdict)
{
    struct runtime_job job = job_for(row);
    job.pass.is_watched = true;
    instance_rest(&row->entrant->instance);
    if (!run_pass(row, &job, verdict))
        return false;
    if (*entrant_backend(row->entrant)->inner && job.result.inner_multiply_adds == 0)
        return gate_skip(verdict, "%s declines all of this file's weights",
                         basename(entrant_backend(row->entrant)->inner));
    row->watched = job.result;
    row->has_run = true;
    model_check_fit(row, job.result.peak_rss);
    return true;
}

static bool reproduce(const struct model_row *row, struct runtime_job *job,
                      struct gate_verdict *verdict)
{
    return run_pass(row, job, verdict) &&
           (job->result.digest == row->watched.digest ||
            gate_reject(verdict,
                        "a timed pass gave another output than the pass that was checked"));
}

static bool time_passes(struct model_row *row, struct turn *turn)
{
    struct runtime_job job = job_for(row);
    if (!row->has_run && !watch(row, &turn->verdict))
        return false;
    const bool is_warm = row->entrant->instance.worker.child.process != 0;
    if (!is_warm && !reproduce(row, &job, &turn->verdict))
        return false;
    if (network_is_synthetic(row->run->reference)) /* it stands for a model that no cache holds */
        job.pass.evicted = qb_uncached_bytes(&row->run->session.topology, SIZE_MAX);
    const size_t calls_in_pass = qb_max(job.pass.generated, 1);
    const size_t passes = qb_divide_up(turn->calls, calls_in_pass);
    for (size_t i = 0; i < passes; i++) {
        job.result.timing = turn->timing;
        if (!reproduce(row, &job, &turn->verdict))
            return false;
        turn->timing = job.result.timing;
    }
    const double share = (double)turn->calls / (double)(passes * calls_in_pass);
    turn->timing.clock.wall *= share;
    turn->timing.clock.cpu *= share;
    return true;
}

bool model_time_in_runtime(struct model_row *row, struct turn *turn)
{
    const bool passed = time_passes(row, turn);
    if (row->run->files_take_turns)
        instance_rest(&row->entrant->instance);
    return passed;
}

void model_record_runtime(const struct model_row *row)
{
    const struct runtime_job job = job_for(row);
    const size_t counted = job.pass.generated ? job.pass.generated : row->tokens;
    struct lb_case *self = row->row->self;
    lb_key_integer(self, "quality_tokens", (int64_t)row->run->text.count);
    lb_key_integer(self, "weight_bytes", (int64_t)row->entrant->weight_bytes);
    lb_key_integer(self, "context_size", (int64_t)job.setup.context);
    if (row->watched.peak_rss)
        lb_key_integer(self, "peak_rss_bytes", (int64_t)row->watched.peak_rss);
    lb_key_bool(self, "flash_attention", !job.setup.plain_attention);
    lb_key_integer(self, "watched_products", (int64_t)row->watched.products);
    lb_key_double(self, "multiply_adds_per_token", row->watched.multiply_adds / (double)counted);
    if (*entrant_backend(row->entrant)->inner)
        lb_key_double(self, "accelerated_share",
                      row->watched.inner_multiply_adds / row->watched.multiply_adds);
    model_record_commands(row, &job.setup);
}

/* The quicker of two passes, for the first and the last token count together. These times only
 * choose a setting, and are not reported. */
static double log_seconds(struct model_run *run, struct entrant *entrant)
{
    const struct cli_values *tokens = &run->options.tokens;
    double total = 0;
    for (size_t i = 0; i < tokens->count; i += qb_max(tokens->count - 1, 1)) {
        const struct model_row row = {run, entrant, .tokens = tokens->values[i],
                                      .threads = run->session.topology.usable_cores};
        double least = INFINITY;
        for (size_t pass = 0; pass < 2; pass++) {
            struct runtime_job job = job_for(&row);
            if (run_pass(&row, &job, &(struct gate_verdict){0}))
                least = fmin(least, job.result.timing.clock.wall);
        }
        total += log(least);
    }
    return total;
}

void model_choose_attention(struct model_run *run, struct entrant *entrant)
{
    static const double clear_gain = 1.1; /* less may be noise, and llama.cpp's default stays */
    lb_set_activity(run->session.suite, "trying %s with and without flash attention",
                    entrant->name);
    const double with_flash = log_seconds(run, entrant);
    run->plain_attention = true;
    run->plain_attention = log_seconds(run, entrant) + log(clear_gain) < with_flash;
    instance_rest(&entrant->instance);
}
