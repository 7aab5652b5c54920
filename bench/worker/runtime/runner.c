#include "bench/worker/runtime/runner.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/worker/runtime/importance.h"
#include "bench/worker/runtime/watch.h"
#include "kernels/memory.h"

static bool is_loaded(const struct runner *runner, const struct runtime_job *job)
{
    const struct runtime_setup *has = &runner->setup, *wanted = &job->setup;
    return strcmp(runner->path, job->path) == 0 && has->task == wanted->task &&
           has->context == wanted->context && has->sequences == wanted->sequences &&
           has->plain_attention == wanted->plain_attention &&
           has->cache_type == wanted->cache_type && has->micro_batch == wanted->micro_batch;
}

/* A file that a runtime cannot run is no fault of its arithmetic, so that is a skip. */
static bool load(struct runner *runner, const struct runtime_job *job, struct gate_verdict *verdict)
{
    struct qb_error error;
    if (is_loaded(runner, job))
        return true;
    *runner->path = 0;
    prefixes_free(&runner->prefixes);
    qb_gguf_close(&runner->file);
    if (!qb_gguf_open(&runner->file, job->path, &error) ||
        !runner->runtime->load(job->path, job->action == RUNTIME_RUN ? &job->setup : NULL,
                               &runner->vocabulary, &error))
        return gate_skip(verdict, "%s", error.message);
    memcpy(runner->path, job->path, sizeof runner->path);
    runner->setup = job->setup;
    return true;
}

static bool tokenize(const struct runner *runner, struct runtime_job *job)
{
    const char *text = runtime_job_part(job, RUNTIME_INPUT);
    if (!text || !runner->vocabulary.has_tokenizer)
        return true;
    const size_t size = strlen(text) + 1;
    job->result.token_count = runner->runtime->tokenize(
        text, size < job->bytes[RUNTIME_INPUT] ? text + size : NULL,
        runtime_job_part(job, RUNTIME_OUTPUT), job->bytes[RUNTIME_OUTPUT] / sizeof(uint32_t));
    return true;
}

/* FNV-1a, a word at a time. False if a value is not finite. */
static bool add_to_digest(uint64_t *digest, const float *values, size_t count)
{
    bool is_finite = true;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        *digest = (*digest ^ bits) * 0x100000001B3;
        is_finite &= isfinite(values[i]) != 0;
    }
    return is_finite;
}

/* They are left as NaN, so that a step which wrote nothing cannot pass on its forerunner's. */
static bool take_outputs(const struct runner *runner, struct runtime_job *job, size_t count,
                         struct gate_verdict *verdict)
{
    float *copy = runtime_job_part(job, RUNTIME_OUTPUT);
    const size_t room = job->bytes[RUNTIME_OUTPUT] / count / sizeof(float);
    for (size_t i = 0, width = 0; i < count; i++) {
        float *output = runner->runtime->output(i, &width);
        if (!output)
            return gate_skip(verdict, "%s gives no output for this file", runner->runtime->name);
        if (!add_to_digest(&job->result.digest, output, width))
            return gate_reject(verdict, "its output has NaN or infinity");
        if (copy)
            memcpy(copy + i * room, output, qb_min(width, room) * sizeof(float));
        memset(output, 0xFF, width * sizeof(float));
    }
    return true;
}

static bool take_step(const struct runner *runner, struct runtime_job *job,
                      const struct runtime_step *step, struct gate_verdict *verdict)
{
    struct candidate_clock *clock = &job->result.timing.clock;
    struct qb_error error;
    const double cpu_start = qb_cpu_seconds(), start = qb_wall_seconds();
    const bool ran = runner->runtime->step(step, &error);
    clock->wall += qb_wall_seconds() - start;
    clock->cpu += qb_cpu_seconds() - cpu_start;
    if (!ran)
        return gate_skip(verdict, "%s", error.message);
    return !gate_has_failed(verdict) && take_outputs(runner, job, step->outputs, verdict);
}

/* On the runtime's own threads, and so through the caches that it uses. */
static void evict_caches(struct runner *runner, size_t bytes, size_t threads)
{
    if (runner->ballast_bytes < bytes) {
        runner->ballast = memset(reallocate(runner->ballast, bytes, 1), 1, bytes);
        runner->ballast_bytes = bytes;
    }
    const volatile char *ballast = runner->ballast;
#pragma omp parallel for num_threads((int)threads) schedule(static)
    for (size_t at = 0; at < bytes; at += QB_CACHE_LINE)
        (void)ballast[at];
}

/* Each slot gets other tokens, or all would choose the same experts. */
static bool generate(struct runner *runner, struct runtime_job *job, struct runtime_step step,
                     struct gate_verdict *verdict)
{
    const struct runtime_pass *pass = &job->pass;
    const uint32_t *input = runtime_job_part(job, RUNTIME_INPUT);
    const size_t count = job->bytes[RUNTIME_INPUT] / sizeof *input;
    const struct candidate_clock before = job->result.timing.clock;
    uint32_t tokens[RUNTIME_MAX_SLOTS];
    step.tokens = tokens;
    step.count = step.outputs = qb_max(pass->slots, 1);
    step.length = 1;
    for (size_t i = 0; i < qb_min(pass->generated, count); i++) {
        step.position = count - pass->generated + i;
        for (size_t slot = 0; slot < step.count; slot++)
            tokens[slot] = input[(step.position + slot * pass->generated) % count];
        if (pass->evicted)
            evict_caches(runner, pass->evicted, job->threads);
        if (!take_step(runner, job, &step, verdict))
            return false;
        if (i < pass->warm_ups)
            job->result.timing.clock = before;
    }
    return true;
}

static bool take_steps(struct runner *runner, struct runtime_job *job, struct watch *watch,
                       struct gate_verdict *verdict)
{
    static struct qb_contention_watch contention;
    const struct runtime_pass *pass = &job->pass;
    const uint32_t *tokens = runtime_job_part(job, RUNTIME_INPUT);
    const size_t count = job->bytes[RUNTIME_INPUT] / sizeof *tokens;
    const struct runtime_step step = {tokens + pass->prefix,
                                      count - pass->generated - pass->prefix,
                                      pass->length,
                                      pass->prefix,
                                      pass->outputs,
                                      job->threads,
                                      pass->is_watched ? &watch->watcher : NULL};
    struct qb_error error;
    if (!prefixes_restore(&runner->prefixes, runner->runtime, job, &error))
        return gate_skip(verdict, "%s", error.message);
    if (pass->generated && step.count) {
        const struct candidate_clock before = job->result.timing.clock;
        if (!take_step(runner, job, &step, verdict))
            return false;
        job->result.timing.clock = before;
        watch->multiply_adds = watch->inner_multiply_adds = 0;
    }
    qb_contention_begin(&contention);
    const bool passed = pass->generated ? generate(runner, job, step, verdict)
                                        : take_step(runner, job, &step, verdict);
    qb_contention_end(&contention, &job->result.timing.contention);
    return passed;
}

static bool run(struct runner *runner, struct runtime_job *job, struct gate_verdict *verdict)
{
    struct watch watch = watch_over(&runner->file, job->pass.seed, verdict);
    watch.hidden = runtime_job_part(job, RUNTIME_HIDDEN);
    watch.rows = job->pass.outputs;
    watch.vocabulary = runner->vocabulary.size;
    watch.width = job->bytes[RUNTIME_HIDDEN] / watch.rows / sizeof(float);
    watch.importances = job->pass.gathers ? &runner->importances : NULL;
    runner->gathered_passes += job->pass.gathers;
    if (!take_steps(runner, job, &watch, verdict))
        return false;
    struct qb_error error;
    if (*job->imatrix && !importance_write(&runner->importances, job->imatrix,
                                           runner->gathered_passes, job->pass.length, &error))
        return gate_skip(verdict, "%s", error.message);
    struct qb_rss rss;
    if (job->pass.is_watched && qb_rss_read("/proc/self", &rss))
        job->result.peak_rss = qb_excess(rss.peak, runner->prefixes.bytes);
    job->result.products = watch.products;
    job->result.multiply_adds = watch.multiply_adds;
    job->result.inner_multiply_adds = watch.inner_multiply_adds;
    return watch.products || !job->pass.is_watched ||
           gate_reject(verdict, "it showed no weight product to check");
}

static bool convert(const struct runner *runner, const struct runtime_job *job,
                    struct qb_error *error)
{
    struct imatrix matrix = {0};
    bool is_made = !*job->imatrix || importance_read(&matrix, job->imatrix, error);
    struct runtime_importance *means = allocate(matrix.count + 1, sizeof *means);
    for (size_t i = 0; i < matrix.count; i++) {
        const struct importance *one = matrix.items[i];
        means[i] = (struct runtime_importance){one->tensor, one->values, one->k * one->matrices};
    }
    const struct runtime_conversion conversion = {job->path,    job->target, job->format,
                                                  job->threads, means,       matrix.count};
    is_made = is_made && runner->runtime->convert(&conversion, error);
    free(means);
    importance_free(&matrix);
    return is_made;
}

bool runner_do(struct runner *runner, struct runtime_job *job, struct gate_verdict *verdict)
{
    struct qb_error error;
    if (job->action == RUNTIME_CONVERT)
        return convert(runner, job, &error) || gate_skip(verdict, "%s", error.message);
    if (!load(runner, job, verdict))
        return false;
    job->result.vocabulary = runner->vocabulary;
    return job->action == RUNTIME_TOKENIZE ? tokenize(runner, job) : run(runner, job, verdict);
}

void runner_close(struct runner *runner)
{
    if (runner->runtime)
        runner->runtime->close();
    qb_gguf_close(&runner->file);
    importance_free(&runner->importances);
    prefixes_free(&runner->prefixes);
    free(runner->ballast);
}
