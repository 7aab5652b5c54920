#include "bench/backends/accelerator/weights.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

#include "bench/backends/accelerator/pages.h"
#include "bench/backends/accelerator/plugin.h"
#include "bench/backends/accelerator/say.h"
#include "kernels/memory.h"
#include "profiles/system.h"

pthread_mutex_t weights_lock = PTHREAD_MUTEX_INITIALIZER;
struct weights *all_weights;

static size_t bytes_of(const struct weights *weights)
{
    return ggml_nbytes(&weights->tensor);
}

void weights_prepare(struct weights *weights, const void *blocks)
{
    weights->matrices = matrices_prepare(&weights->tensor, blocks, weights->room);
    weights->is_declined = weights->matrices.count == 0;
    weights->stands_alone = !weights->is_declined && !weights->is_exposed &&
                            plugin_stands_alone(weights->matrices.prepared[0]);
    if (weights->stands_alone && weights->is_mapped)
        pages_unmap_file(weights->tensor.data, bytes_of(weights));
    else if (weights->stands_alone)
        pages_discard(weights->tensor.data, bytes_of(weights));
}

void weights_unprepare(struct weights *weights)
{
    if (weights->matrices.count)
        pages_discard(weights->room, bytes_of(weights));
    matrices_release(&weights->matrices);
    weights->stands_alone = weights->is_multiplied = false;
}

void weights_overwrite(struct weights *weights, const void *blocks)
{
    weights_unprepare(weights);
    if (plugin.can_restore)
        weights_prepare(weights, blocks);
    if (weights->stands_alone)
        return;
    weights_unprepare(weights); /* it may point into `blocks` */
    memcpy(weights->tensor.data, blocks, bytes_of(weights));
    weights_prepare(weights, weights->tensor.data);
}

/* Rows are counted through all the matrices. */
static void restore_rows(const struct weights *weights, size_t first, size_t count, uint8_t *out)
{
    const size_t n = (size_t)weights->tensor.ne[1];
    for (size_t row = first, rows; row < first + count; row += rows) {
        rows = qb_min(first + count - row, n - row % n);
        plugin_restore(weights->matrices.prepared[row / n], row % n, rows,
                       out + (row - first) * weights->tensor.nb[1]);
    }
}

void weights_read(const struct weights *weights, size_t offset, size_t size, uint8_t *out)
{
    if (!weights->stands_alone) {
        memcpy(out, (const uint8_t *)weights->tensor.data + offset, size);
        return;
    }
    const size_t row_bytes = weights->tensor.nb[1];
    for (size_t done; size; offset += done, out += done, size -= done) {
        const size_t row = offset / row_bytes, skipped = offset % row_bytes;
        if (!skipped && size >= row_bytes) {
            done = size - size % row_bytes;
            restore_rows(weights, row, done / row_bytes, out);
        } else {
            uint8_t *blocks = or_abort(malloc(row_bytes));
            done = qb_min(size, row_bytes - skipped);
            restore_rows(weights, row, 1, blocks);
            memcpy(out, blocks + skipped, done);
            free(blocks);
        }
    }
}

void weights_make_plain(struct weights *weights)
{
    if (weights->stands_alone && !weights->is_mapped)
        weights_read(weights, 0, bytes_of(weights), weights->tensor.data);
    weights->stands_alone = false;
}

/* ---- Weights in a mapped file ---- */

/* Every token reads all dense matrices, but few experts. While a tensor is repacked it is in memory
 * twice, which costs least before the others are. */
static int compare_urgency(const void *a, const void *b)
{
    const struct weights *first = *(struct weights *const *)a,
                         *second = *(struct weights *const *)b;
    const int experts = (first->tensor.ne[2] > 1) - (second->tensor.ne[2] > 1);
    return experts ? experts
                   : (bytes_of(first) < bytes_of(second)) - (bytes_of(first) > bytes_of(second));
}

/* The system can evict a file's pages, but not ours. So a quarter stays for paging the rest, and
 * for whatever else the program will need. A ulimit also counts the whole stack of each thread that
 * is yet to start. */
static size_t find_budget(size_t bytes_to_come)
{
    const size_t stacks = (size_t)(16 + get_nprocs()) << 23, allowed = qb_ulimits_leave();
    const size_t available = qb_min(qb_available_memory(), allowed - qb_min(allowed, stacks));
    return (available - qb_min(available, bytes_to_come)) / 4 * 3;
}

static void repack(struct weights *const *queue, size_t count, size_t bytes_to_come)
{
    size_t budget = find_budget(bytes_to_come), total = 0;
    bool locks = false;
    for (size_t i = 0; i < count; i++) {
        const void *blocks = queue[i]->tensor.data;
        const size_t bytes = pages_round_up(bytes_of(queue[i]));
        const bool is_locked = pages_are_locked(blocks, bytes_of(queue[i]));
        locks |= is_locked;
        budget += is_locked ? bytes : 0; /* those pages are only exchanged */
        queue[i]->is_paged = total + bytes > budget;
        total += queue[i]->is_paged ? 0 : bytes;
        if (!queue[i]->is_paged) /* llama.cpp has mapped in the whole file */
            pages_unmap_file(blocks, bytes_of(queue[i]));
    }
    uint8_t *room = pages_reserve_room(total);
    for (size_t i = 0; i < count; i++) {
        struct weights *weights = queue[i];
        weights->is_awaited = false;
        weights->is_declined = weights->is_paged = weights->is_paged || !room;
        if (!weights->is_paged) {
            weights->room = room;
            room += pages_round_up(bytes_of(weights));
            weights_prepare(weights, weights->tensor.data);
        }
        if (locks && !weights->stands_alone)
            pages_lock(weights->tensor.data, bytes_of(weights));
    }
    if (room && locks)
        pages_lock(room - total, total);
}

void weights_repack_awaited(size_t bytes_to_come)
{
    size_t count = 0;
    for (const struct weights *weights = all_weights; weights; weights = weights->next)
        count += weights->is_awaited;
    if (!count)
        return;
    struct weights **queue = or_abort(calloc(count, sizeof(void *))), **end = queue;
    for (struct weights *weights = all_weights; weights; weights = weights->next)
        if (weights->is_awaited)
            *end++ = weights;
    qsort(queue, count, sizeof(void *), compare_urgency);
    repack(queue, count, bytes_to_come);
    free(queue);
}
