/* The result of a load row. */
#include "bench/load/load_run.h"

void load_describe_row(const struct load_row *row)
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

void load_describe_profile(const struct load_row *row)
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
