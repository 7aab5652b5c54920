/* The rows of quantbench-load: what a turn does, and their keys. */
#include <inttypes.h>
#include <string.h>

#include "bench/base/each.h"
#include "bench/base/text.h"
#include "bench/load/load_run.h"
#include "kernels/cpu.h"
#include "kernels/memory.h"
#include "profiles/system.h"

const char *const load_cache_names[2] = {"warm", "cold"};

static bool fits_in_memory(const struct load_row *row, struct qb_error *why_not)
{
    uint64_t needed = qb_load_bytes_needed(row->job.model, &row->job.options);
    uint64_t available = qb_available_memory();
    bool capped = row->run->max_memory < available;
    available = qb_min(available, row->run->max_memory);
    return needed <= available ||
           qb_fail(why_not, "needs %" PRIu64 " bytes (%s) of memory, but %s %s", needed,
                   text_size((double)needed),
                   capped ? "--max-memory is" : "the memory available is",
                   text_size((double)available));
}

static bool can_run(const struct load_row *row, struct qb_error *why_not)
{
    const struct qb_policy *policy = row->job.options.policy;
    if (!loader_offers(row->job.plugin, policy))
        return qb_fail(why_not, "%s offers only %s", row->job.plugin->identity.name,
                       row->job.plugin->identity.policies);
    return (!load_is_native(&row->job) || qb_policy_supports(policy, row->job.model, why_not)) &&
           fits_in_memory(row, why_not);
}

static bool run_job(const struct load_row *row, enum load_task task, struct turn *turn,
                    struct load_report *report)
{
    struct load_job job = row->job;
    job.task = task;
    job.iterations = task == LOAD_PROFILE || task == LOAD_RSS ? 1 : turn->calls;
    return load_run_job(&job, report, &turn->verdict);
}

static void keep_report(struct load_report **kept, const struct load_report *report)
{
    if (!*kept)
        *kept = allocate(1, sizeof **kept);
    memcpy(*kept, report, sizeof *report);
}

/* Our f32 load is set beside the fill in every round, and the two take turns at going first. */
static bool time_beside_fill(const struct load_row *row, struct turn *turn,
                             struct load_report *load)
{
    struct load_report fill;
    const bool fill_first = turn->state->repetition % 2;
    if ((fill_first && !run_job(row, LOAD_FILL, turn, &fill)) ||
        !run_job(row, LOAD_TIME, turn, load) ||
        (!fill_first && !run_job(row, LOAD_FILL, turn, &fill)))
        return false;
    turn->round.fill_seconds = fill.timing.clock.wall / (double)turn->calls;
    turn->round.time_over_fill = load->timing.clock.wall / fill.timing.clock.wall;
    return true;
}

static bool wants_fill(const struct load_job *job)
{
    return load_is_native(job) && !job->cold && strcmp(job->options.policy->name, "f32") == 0;
}

static bool measure(void *subject, struct turn *turn)
{
    struct load_row *row = subject;
    struct load_report report;
    struct qb_error why_not;
    if (!can_run(row, &why_not))
        return gate_skip(&turn->verdict, "%s", why_not.message);
    if (!row->profile) {
        if (!run_job(row, LOAD_PROFILE, turn, &report))
            return false;
        keep_report(&row->profile, &report);
    }
    /* Timed loads keep the huge pages, so RSS needs a load of its own. */
    if (!row->small_pages && qb_huge_pages_are_imposed()) {
        if (!run_job(row, LOAD_RSS, turn, &report))
            return false;
        keep_report(&row->small_pages, &report);
    }
    if (wants_fill(&row->job) ? !time_beside_fill(row, turn, &report)
                              : !run_job(row, LOAD_TIME, turn, &report))
        return false;
    if (!row->timing || report.usage.rss.peak > row->timing->usage.rss.peak)
        keep_report(&row->timing, &report);
    turn->timing = report.timing;
    turn->round.bytes_per_second =
        turn_rate(turn, (double)qb_model_size(row->job.model).payload_bytes);
    return true;
}

static void describe_case(const struct load_row *row)
{
    const struct qb_load_options *options = &row->job.options;
    struct result *result = row->result;
    result->policy = options->policy->name;
    result->baseline = truth_of(options->policy->baseline);
    result->target = qb_target_names[options->target];
    result->page_cache = load_cache_names[row->job.cold];
    footprint_describe_model(result, row->job.model);
    result->needed_bytes = (double)qb_load_bytes_needed(row->job.model, options);
    if (options->policy->baseline)
        lb_set_label(row->self, "baseline");
}

static void describe_loss(const struct load_row *row, const struct load_loss *loss)
{
    struct result *result = row->result;
    result->lossless_tensors = (double)(row->timing->repacked_tensors - loss->tensors);
    result->lossy_tensors = (double)loss->tensors;
    result->worst_relative_error = loss->worst_error;
    if (loss->tensors == 0)
        return;
    result->worst_tensor = row->job.model->tensors[loss->worst_tensor].name;
    lb_add_label(row->self, "%zu lossy tensors, error up to %.1e", loss->tensors,
                 loss->worst_error);
}

static void describe_profile(const struct load_row *row)
{
    const struct qb_gguf *model = row->job.model;
    const struct load_heap *heap = &row->profile->heap;
    const struct load_usage *timed = &row->timing->usage, *profiled = &row->profile->usage;
    const struct load_usage *resident = row->small_pages ? &row->small_pages->usage : timed;
    const struct footprint footprint = {
        .heap = heap->measured ? &heap->profile : NULL,
        .sites = &heap->sites,
        .heap_fault = heap->fault.message,
        .rss = resident->has_rss ? &resident->rss : NULL,
        .timed = timed->threads,
        .profiled = profiled->threads,
        .timed_count = timed->thread_count,
        .profiled_count = profiled->thread_count,
    };
    struct result *result = row->result;
    footprint_describe(result, &footprint);
    if (heap->measured)
        result->leaked_bytes = (double)heap->leaked_bytes;
    if (heap->measured && heap->profile.label_at_peak < model->tensor_count)
        result->peak_tensor = model->tensors[heap->profile.label_at_peak].name;
    if (row->small_pages && timed->has_rss)
        result->timed_peak_rss_bytes = (double)timed->rss.peak;
    result->repacked_tensors = (double)row->timing->repacked_tensors;
    if (row->job.options.policy->to_nbits)
        describe_loss(row, &row->timing->loss);
    result->page_cache_share = timed->cached_share;
}

static void finish(void *subject, struct gate_verdict *last)
{
    (void)last;
    const struct load_row *row = subject;
    if (row->timing && result_is_measured(row->result))
        describe_profile(row);
    budget_judge(row->result);
}

static void add_row(struct load_run *run, const struct plugin *loader,
                    struct qb_load_options options, bool cold, const char *group)
{
    static const struct row_kind kind = {.measure = measure, .finish = finish};
    const char *target =
        flag_given("--target") ? interned("/target:%s", qb_target_names[options.target]) : "";
    const char *name =
        interned("load/%s/%s/page_cache:%s/threads:%d%s", loader->identity.name,
                 options.policy->name, load_cache_names[cold], options.threads, target);
    if (!lb_selects(run->session.suite, name))
        return;
    struct load_row *row = allocate(1, sizeof *row);
    const struct row *added =
        rows_add(&run->session.rows, name, group,
                 (struct row){&kind, row, loader, .threads = (size_t)options.threads});
    *row = (struct load_row){
        .run = run,
        .job = {.plugin = loader,
                .model = &run->session.model,
                .topology = &run->session.topology,
                .options = options,
                .cold = cold},
        .self = added->self,
        .result = added->result,
    };
    g_ptr_array_add(run->rows, row);
    describe_case(row);
}

/* What cannot be run gets a skipped row only if the user asked for it. */
static bool is_wanted(const struct load_run *run, const struct plugin *backend,
                      const struct qb_policy *policy)
{
    struct qb_error ignored;
    if (!loader_offers(backend, policy))
        return flag_given("--policies") && backend->asked_for && !policy->baseline;
    return flag_given("--policies") || !policy->baseline ||
           qb_policy_supports(policy, &run->session.model, &ignored);
}

/* The rows that run in rounds together. Baselines have one thread, so they join only one group. */
static void add_group(struct load_run *run, bool cold, int threads, bool with_baselines)
{
    const char *group = interned("%s/%d", load_cache_names[cold], threads);
    for (size_t p = 0; p < run->policies.count; p++) {
        const struct qb_policy *policy = &qb_policies[run->policies.values[p]];
        if (policy->baseline && !with_baselines)
            continue;
        for (size_t t = 0; t < run->targets.count; t++) {
            const struct qb_load_options options = {
                .policy = policy,
                .target = (enum qb_target)run->targets.values[t],
                .features = qb_cpu_features(),
                .threads = policy->baseline ? 1 : threads,
                .on_tensor = qb_heap_label,
            };
            FOR_EACH_IN(const struct plugin *, loader, run->loaders)
                if (is_wanted(run, loader, policy))
                    add_row(run, loader, options, cold, group);
        }
    }
}

static void free_row(void *item)
{
    struct load_row *row = item;
    free(row->profile);
    free(row->timing);
    free(row->small_pages);
    free(row);
}

void load_add_rows(struct load_run *run)
{
    const struct cli_values *threads = &run->session.threads;
    run->rows = g_ptr_array_new_with_free_func(free_row);
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < threads->count; i++)
        fewest = qb_min(fewest, threads->values[i]);
    for (size_t c = 0; c < run->caches.count; c++)
        for (size_t i = 0; i < threads->count; i++)
            add_group(run, run->caches.values[c], (int)threads->values[i],
                      threads->values[i] == fewest);
}
