/* The `mmap` policy: tensors point into read-only mappings of the shards.
 *
 * Touching a page that the file has lost raises SIGBUS. While any model is mapped, a handler puts
 * zeros in that page's place and marks the mapping, for qb_loaded_intact() to report. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/memory.h"
#include "loaders/policies.h"

enum { SPAN_BYTES = 8 << 20 }; /* that a thread brings in at a time */

struct qb_mapping {
    char *start; /* NULL if it is not mapped */
    size_t bytes;
    atomic_bool lost_pages;
    struct qb_mapping *next; /* in `guarded` */
};

/* The handler may take the lock: SIGBUS comes only from reading a tensor, which no holder does. */
static pthread_mutex_t guard_lock = PTHREAD_MUTEX_INITIALIZER;
static struct qb_mapping *guarded;
static struct sigaction former_action;

static bool replace_lost_pages(struct qb_mapping *mapping, uintptr_t address)
{
    size_t page = (size_t)getpagesize(), offset = address - (uintptr_t)mapping->start;
    if (offset >= mapping->bytes)
        return false;
    offset -= offset % page;
    mapping->lost_pages = true;
    return mmap(mapping->start + offset, mapping->bytes - offset, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static void on_bus_error(int signal, siginfo_t *info, void *context)
{
    (void)context;
    bool ours = false;
    pthread_mutex_lock(&guard_lock);
    for (struct qb_mapping *mapping = guarded; mapping && !ours; mapping = mapping->next)
        ours = replace_lost_pages(mapping, (uintptr_t)info->si_addr);
    pthread_mutex_unlock(&guard_lock);
    if (!ours) /* the access is repeated, and faults again */
        sigaction(signal, &former_action, NULL);
}

static void guard(struct qb_mapping *mapping)
{
    pthread_mutex_lock(&guard_lock);
    if (!guarded)
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
                  &former_action);
    mapping->next = guarded;
    guarded = mapping;
    pthread_mutex_unlock(&guard_lock);
}

static void unguard(const struct qb_mapping *mapping)
{
    pthread_mutex_lock(&guard_lock);
    struct qb_mapping **link = &guarded;
    while (*link && *link != mapping)
        link = &(*link)->next;
    *link = mapping->next;
    if (!guarded)
        sigaction(SIGBUS, &former_action, NULL);
    pthread_mutex_unlock(&guard_lock);
}

static bool map_shard(struct qb_mapping *mapping, const struct qb_gguf_shard *shard,
                      struct qb_error *error)
{
    char *start = mmap(NULL, shard->size, PROT_READ, MAP_SHARED, shard->fd, 0);
    if (start == MAP_FAILED)
        return qb_fail(error, "%s: cannot map it: %s", shard->path, strerror(errno));
    mapping->start = start;
    mapping->bytes = shard->size;
    guard(mapping);
    return true;
}

/* Mapping alone costs nothing, and leaves the reading to the first token. Touching every page here
 * gives a time and an RSS that can be set beside the other policies'. */
static void touch_tensors(const struct qb_loaded *loaded, const struct qb_load_options *options)
{
    size_t page = (size_t)getpagesize();
#pragma omp parallel num_threads(options->threads > 1 ? options->threads : 1)
    for (size_t i = 0; i < loaded->model->tensor_count; i++) {
        const volatile char *data = loaded->tensors[i].data;
        size_t bytes = data ? loaded->tensors[i].bytes : 0;
#pragma omp for schedule(dynamic) nowait
        for (size_t first = 0; first < bytes; first += SPAN_BYTES) {
            size_t last = qb_min(first + SPAN_BYTES, bytes) - 1;
            qb_announce_tensor(options, i);
            for (size_t at = first; at < last + page; at += page)
                (void)data[qb_min(at, last)];
        }
    }
}

bool qb_load_mapped(struct qb_loaded *loaded, const struct qb_load_options *options,
                    struct qb_error *error)
{
    const struct qb_gguf *model = loaded->model;
    loaded->mappings = calloc(model->shard_count, sizeof *loaded->mappings);
    if (!loaded->mappings)
        return qb_fail(error, "out of memory for %zu mappings", model->shard_count);
    for (size_t i = 0; i < model->shard_count; i++)
        if (!map_shard(&loaded->mappings[i], &model->shards[i], error))
            return false;
    for (size_t i = 0; i < model->tensor_count; i++) {
        const struct qb_gguf_tensor *source = &model->tensors[i];
        if (source->tensor.bytes) /* an empty one may lie in padding that the file leaves out */
            loaded->tensors[i].data = loaded->mappings[source->shard].start + source->offset;
    }
    touch_tensors(loaded, options);
    return qb_mappings_intact(loaded, error);
}

bool qb_mappings_intact(const struct qb_loaded *loaded, struct qb_error *error)
{
    if (!qb_gguf_check_sizes(loaded->model, error))
        return false;
    for (size_t i = 0; i < loaded->model->shard_count; i++)
        if (loaded->mappings[i].lost_pages)
            return qb_fail(error, "%s: the file shrank, or could not be read, while it was mapped",
                           loaded->model->shards[i].path);
    return true;
}

void qb_mappings_release(struct qb_loaded *loaded)
{
    for (size_t i = 0; i < loaded->model->shard_count && loaded->mappings[i].start; i++) {
        unguard(&loaded->mappings[i]);
        munmap(loaded->mappings[i].start, loaded->mappings[i].bytes);
    }
    free(loaded->mappings);
}
