#include "kernels/attention/window.h"

#include <string.h>

static uint64_t lowest_bits(size_t count)
{
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

static uint16_t half_at(const uint8_t *mask, size_t column)
{
    uint16_t half;
    memcpy(&half, mask + column * sizeof half, sizeof half);
    return half;
}

/* Nearly every window of a real mask is all zeros, or all hidden. */
static uint64_t read_mask(const uint8_t *mask, size_t width, bool *is_biased)
{
    uint16_t any = 0, unhidden = 0;
#pragma omp simd reduction(| : any, unhidden)
    for (size_t c = 0; c < width; c++) {
        any |= half_at(mask, c);
        unhidden |= (uint16_t)(half_at(mask, c) ^ QB_HIDDEN);
    }
    if (!any || !unhidden)
        return any ? 0 : lowest_bits(width);
    uint64_t visible = 0;
    for (size_t c = 0; c < width; c++) {
        visible |= (uint64_t)(half_at(mask, c) != QB_HIDDEN) << c;
        *is_biased |= half_at(mask, c) != QB_HIDDEN && half_at(mask, c) != 0;
    }
    return visible;
}

/* A row beyond the cache is as good as a negative one. */
static uint64_t listed_columns(const struct qb_window *window, size_t width)
{
    if (!window->row_list)
        return lowest_bits(width);
    const size_t rows = qb_min(window->job->k.rows, window->job->v.rows);
    uint64_t listed = 0;
    for (size_t c = 0; c < width; c++)
        listed |= (uint64_t)((size_t)window->row_list[window->first + c] < rows) << c;
    return listed;
}

bool qb_window_move(struct qb_window *window, size_t first, size_t width)
{
    window->first = first;
    window->seen = 0;
    const uint64_t listed = listed_columns(window, width);
    for (size_t i = 0; i < window->viewer_count; i++) {
        struct qb_viewer *viewer = &window->viewers[i];
        viewer->is_biased = false;
        viewer->visible = viewer->end > first ? listed & lowest_bits(viewer->end - first) : 0;
        if (viewer->mask && viewer->visible)
            viewer->visible &=
                read_mask(viewer->mask + first * sizeof(uint16_t), width, &viewer->is_biased);
        window->seen |= viewer->visible;
    }

    const size_t k_stride = window->job->k.row_stride, v_stride = window->job->v.row_stride;
    size_t count = 0, column = 0;
    for (uint64_t rest = window->seen; rest || count % QB_COLUMN_STEP; rest &= rest - 1, count++) {
        column = rest ? (size_t)__builtin_ctzll(rest) : column;
        const size_t row =
            window->row_list ? (size_t)window->row_list[first + column] : first + column;
        window->columns[count] = (uint8_t)column;
        window->k_offsets[count] = row * k_stride;
        window->v_offsets[count] = row * v_stride;
    }
    window->count = (size_t)__builtin_popcountll(window->seen);
    return count > 0;
}

size_t qb_window_next_row(const struct qb_window *window, size_t width)
{
    const size_t next = window->first + width, depth = window->job->depth;
    if (!window->row_list)
        return next < depth ? next : window->first;
    if (next < depth) {
        const int32_t *rows = window->row_list + next;
        const size_t last = qb_min(width, depth - next) - 1;
        if (rows[0] >= 0 && (size_t)rows[last] == (size_t)rows[0] + last)
            return (size_t)rows[0];
    }
    return (size_t)window->row_list[window->first + window->columns[0]];
}

static const struct qb_viewer *viewer_of(const struct qb_window *window, size_t query)
{
    return &window->viewers[query / window->sharing - window->first_viewer];
}

/* One lane of a band's mask. */
static void write_lane(const struct qb_window *window, const struct qb_viewer *viewer,
                       size_t columns, size_t lanes, uint16_t *halves)
{
    for (size_t i = 0; i < columns; i++) {
        const size_t column = window->columns[i];
        const bool is_visible = i < window->count && viewer->visible >> column & 1;
        const uint16_t bias = viewer->is_biased ? half_at(viewer->mask, window->first + column) : 0;
        halves[i * lanes] = is_visible ? bias : QB_HIDDEN;
    }
}

void qb_window_show(const struct qb_window *window, const struct qb_band *band, uint16_t *halves,
                    struct qb_block *block)
{
    const size_t first = band->first, last = first + band->queries - 1;
    uint64_t seen = 0;
    bool is_plain = window->count % QB_COLUMN_STEP == 0;
    for (const struct qb_viewer *viewer = viewer_of(window, first), *end = viewer_of(window, last);
         viewer <= end; viewer++) {
        seen |= viewer->visible;
        is_plain &= viewer->visible == window->seen && !viewer->is_biased;
    }
    block->mask = is_plain ? NULL : halves;
    block->columns = window->count;
    if (is_plain)
        return;
    /* Under a causal mask, the band may stop before the block does. */
    const uint64_t wanted = seen ? window->seen & UINT64_MAX >> __builtin_clzll(seen) : 0;
    block->columns = qb_round_up((size_t)__builtin_popcountll(wanted), QB_COLUMN_STEP);
    for (size_t lane = 0; seen && lane < band->lanes; lane++)
        write_lane(window, viewer_of(window, qb_min(first + lane, last)), block->columns,
                   band->lanes, halves + lane);
}
