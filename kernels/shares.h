/* Sharing work among threads of unequal speed.
 *
 * The work is a grid: strips of weight rows by batches of tokens. Each thread has a share of the
 * strips, the same from call to call, so their weights can live near it. It works through its share
 * in shrinking pieces, then helps with the others'. */
#ifndef QB_KERNELS_SHARES_H
#define QB_KERNELS_SHARES_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "kernels/memory.h"

struct qb_share {
    alignas(2 * QB_CACHE_LINE) atomic_size_t taken; /* lines are fetched in pairs */
};

struct qb_shares {
    struct qb_share *of; /* one for each thread */
    size_t threads, strips, batches;
    size_t least; /* strips in the smallest piece that is worth taking */
};

struct qb_piece {
    size_t batch, first_strip, strips;
};

/* The first of `count` items that belong to `part` of `parts`, split evenly. */
static inline size_t qb_split(size_t count, size_t parts, size_t part)
{
    return count * part / parts;
}

/* The share of a thread, where threads take turns on `nodes` NUMA nodes. Those of one node get
 * adjacent shares, so part i of the weights is read from node i at any thread count. */
static inline size_t qb_share_of(size_t thread, size_t threads, size_t nodes)
{
    const size_t node = thread % nodes;
    return node * (threads / nodes) + qb_min(node, threads % nodes) + thread / nodes;
}

void qb_shares_reset(const struct qb_shares *shares);

/* Takes the next piece for the owner of `share`, if any is left. `*visited` starts at 0 and counts
 * the exhausted shares. */
bool qb_shares_take(const struct qb_shares *shares, size_t share, size_t *visited,
                    struct qb_piece *piece);

#endif
