#include "bench/load/footprint.h"

#include <math.h>

#include "bench/base/interned.h"
#include "bench/base/shareable.h"
#include "bench/base/text.h"

uint64_t footprint_floor(const struct qb_gguf *model)
{
    const uint64_t elements = qb_model_size(model).elements;
    if (elements == 0)
        die("%s: there is nothing to load: %s", model->shards[0].path,
            model->tensor_count ? "all of its tensors are empty" : "it has no tensors");
    return elements * sizeof(float);
}

void footprint_describe_model(struct result *result, const struct qb_gguf *model)
{
    result->floor_bytes = (double)footprint_floor(model);
    result->file_bytes = (double)qb_model_size(model).file_bytes;
}

GArray *footprint_timeline(const struct qb_point *points, size_t count)
{
    GArray *samples = g_array_new(false, false, sizeof(struct sample));
    for (size_t i = 0; i < count; i++) {
        const struct sample sample = {points[i].seconds, (double)points[i].bytes};
        g_array_append_val(samples, sample);
    }
    return samples;
}

/* ---- What only users' own tools read ---- */

static void set_count(json_t *object, const char *key, uint64_t count)
{
    json_object_set_new(object, key, json_integer((json_int_t)count));
}

static json_t *describe_jemalloc(const struct qb_jemalloc_stats *stats)
{
    json_t *object = json_object();
    set_count(object, "allocated", stats->allocated);
    set_count(object, "active", stats->active);
    set_count(object, "resident", stats->resident);
    set_count(object, "mapped", stats->mapped);
    set_count(object, "retained", stats->retained);
    return object;
}

static json_t *thread_at(json_t *threads, size_t index)
{
    while (json_array_size(threads) <= index)
        json_array_append_new(threads,
                              json_pack("{sI}", "thread", (json_int_t)json_array_size(threads)));
    return json_array_get(threads, index);
}

static void add_count(json_t *object, const char *key, uint64_t count)
{
    set_count(object, key, (uint64_t)json_integer_value(json_object_get(object, key)) + count);
}

/* It adds, because a thread that runs another program has an entry for each. */
static void add_thread_heap(json_t *thread, const struct qb_heap_thread *heap)
{
    add_count(thread, "allocated_bytes", heap->allocated);
    add_count(thread, "freed_bytes", heap->freed);
    add_count(thread, "allocations", heap->allocations);
    add_count(thread, "size_class_allocated_bytes", heap->size_class.allocated);
    if (!heap->jemalloc.allocated && !heap->jemalloc.freed) /* it may run on another allocator */
        return;
    add_count(thread, "jemalloc_allocated_bytes", heap->jemalloc.allocated);
    add_count(thread, "jemalloc_freed_bytes", heap->jemalloc.freed);
}

/* Threads that ended before the kernel was asked have only their heap figures, and come last. */
static void add_thread_heaps(json_t *threads, const struct footprint *footprint)
{
    for (size_t i = 0; i < footprint->profiled_count; i++)
        add_thread_heap(thread_at(threads, i), &(struct qb_heap_thread){0});
    for (size_t h = 0; h < footprint->heap->thread_count; h++) {
        const struct qb_heap_thread *heap = &footprint->heap->threads[h];
        size_t i = 0;
        while (i < footprint->profiled_count && footprint->profiled[i].id != heap->id)
            i++;
        json_t *thread =
            thread_at(threads, i < footprint->profiled_count ? i : json_array_size(threads));
        add_thread_heap(thread, heap);
        set_count(thread, "process", heap->process);
    }
}

static json_t *describe_threads(const struct footprint *footprint)
{
    json_t *threads = json_array();
    for (size_t i = 0; i < footprint->timed_count; i++) {
        json_t *thread = thread_at(threads, i);
        json_object_set_new(thread, "cpu_seconds", json_real(footprint->timed[i].cpu_seconds));
        set_count(thread, "minor_faults", footprint->timed[i].minor_faults);
        set_count(thread, "major_faults", footprint->timed[i].major_faults);
    }
    if (footprint->heap)
        add_thread_heaps(threads, footprint);
    return threads;
}

/* ---- Figures ---- */

/* A name in a program's file may be any bytes. */
static GArray *describe_sites(const struct footprint *footprint)
{
    GArray *sites = g_array_new(false, false, sizeof(struct site));
    for (size_t i = 0; i < footprint->sites->count; i++) {
        const struct qb_call_site *found = &footprint->sites->sites[i];
        const struct site site = {.function = text_escaped(found->function),
                                  .library = text_escaped(found->library),
                                  .location = text_escaped(found->location),
                                  .caller = text_escaped(found->caller),
                                  .allocated_bytes = (double)found->allocated,
                                  .allocations = (double)found->allocations,
                                  .bytes_at_peak = (double)found->at_peak,
                                  .live_bytes = footprint->has_exited ? NAN : (double)found->live};
        g_array_append_val(sites, site);
    }
    return sites;
}

static void describe_heap(struct result *result, const struct footprint *footprint)
{
    const struct qb_heap_profile *heap = footprint->heap;
    const struct qb_heap_bytes *requested = &heap->requested, *classes = &heap->size_class;
    result->allocated_bytes = (double)requested->allocated;
    result->allocated_ratio = result->allocated_bytes / result->floor_bytes;
    result->peak_bytes = (double)requested->peak;
    result->peak_ratio = result->peak_bytes / result->floor_bytes;
    result->size_class_allocated_bytes = (double)classes->allocated;
    result->size_class_allocated_ratio = result->size_class_allocated_bytes / result->floor_bytes;
    result->size_class_peak_bytes = (double)classes->peak;
    result->size_class_peak_ratio = result->size_class_peak_bytes / result->floor_bytes;
    if (!footprint->has_exited) {
        result->transient_bytes = (double)(requested->peak - requested->live);
        result->size_class_transient_bytes = (double)(classes->peak - classes->live);
    }
    result->mapped_bytes = (double)(requested->allocated - heap->blocks.allocated);
    result->malloc_peak_bytes = (double)heap->blocks.peak;
    result->allocations = (double)heap->allocations;
    result->frees = (double)heap->frees;
    result->heap_timeline = footprint_timeline(heap->points, heap->point_count);
    result->jemalloc = heap->has_jemalloc ? describe_jemalloc(&heap->jemalloc) : NULL;
    result->call_sites = describe_sites(footprint);
}

void footprint_describe(struct result *result, const struct footprint *footprint)
{
    const char *fault = shareable(footprint->heap_fault);
    result->heap = !footprint->heap ? interned("not measured: %s", fault)
                   : *fault         ? interned("incomplete: %s", fault)
                                    : "measured";
    if (footprint->heap) {
        describe_heap(result, footprint);
        result->warning = fault;
    }
    if (footprint->rss) {
        result->peak_rss_bytes = (double)footprint->rss->peak;
        result->peak_rss_ratio = result->peak_rss_bytes / result->floor_bytes;
        result->rss_anonymous_bytes = (double)footprint->rss->anonymous;
        result->rss_file_bytes = (double)footprint->rss->file;
    }
    result->per_thread = describe_threads(footprint);
}

/* ---- Limits ---- */

const struct budget_flag budget_flags[BUDGET_FLAGS] = {
    {"--max-peak", BUDGET_PEAK, false},
    {"--max-peak-ratio", BUDGET_PEAK, true},
    {"--max-rss", BUDGET_RSS, false},
    {"--max-rss-ratio", BUDGET_RSS, true},
    {"--max-transient-bytes", BUDGET_TRANSIENT, false},
};

void footprint_limit(struct result *result, const struct budget_flag *flag, double value)
{
    static const double LARGEST = 0x1p62; /* that a result file's integers hold */
    double *limit = flag->kind == BUDGET_PEAK  ? &result->peak_limit_bytes
                    : flag->kind == BUDGET_RSS ? &result->rss_limit_bytes
                                               : &result->transient_limit_bytes;
    const double bytes = flag->is_ratio ? floor(value * result->floor_bytes) : value;
    if (!isnan(bytes))
        *limit = fmin(*limit, fmin(bytes, LARGEST));
}
