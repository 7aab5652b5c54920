#include "kernels/shares.h"

void qb_shares_reset(const struct qb_shares *shares)
{
    for (size_t i = 0; i < shares->threads; i++)
        atomic_init(&shares->of[i].taken, 0);
}

static bool take_from(const struct qb_shares *shares, size_t owner, struct qb_piece *piece)
{
    const size_t first = qb_split(shares->strips, shares->threads, owner);
    const size_t width = qb_split(shares->strips, shares->threads, owner + 1) - first;
    const size_t total = width * shares->batches;
    atomic_size_t *counter = &shares->of[owner].taken;

    size_t taken = atomic_load_explicit(counter, memory_order_relaxed);
    while (taken < total) {
        const size_t wanted =
            shares->threads == 1 ? total : qb_max((total - taken) / 3, shares->least);
        *piece = (struct qb_piece){taken / width, first + taken % width,
                                   qb_min(wanted, width - taken % width)};
        if (atomic_compare_exchange_weak_explicit(counter, &taken, taken + piece->strips,
                                                  memory_order_relaxed, memory_order_relaxed))
            return true;
    }
    return false;
}

bool qb_shares_take(const struct qb_shares *shares, size_t share, size_t *visited,
                    struct qb_piece *piece)
{
    for (; *visited < shares->threads; ++*visited)
        if (take_from(shares, (share + *visited) % shares->threads, piece))
            return true;
    return false;
}
