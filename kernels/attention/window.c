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

static uint64_t bits_below(size_t column, size_t first)
{
    return column > first ? lowest_bits(column - first) : 0;
}

/* The first column from `from` that does not hold `half`, or else `to`. */
static size_t skip_run(const uint8_t *mask, size_t from, size_t to, uint16_t half)
{
    typedef uint64_t words __attribute__((vector_size(16), aligned(1), may_alias));
    enum { STEP = 4 * sizeof(words) / sizeof half };
    const uint64_t four = half * 0x0001000100010001ULL;
    for (; from + STEP <= to; from += STEP) {
        const words *w = (const words *)(mask + from * sizeof half);
        const words differences = (w[0] ^ four) | (w[1] ^ four) | (w[2] ^ four) | (w[3] ^ four);
        if (differences[0] | differences[1])
            break;
    }
    while (from < to && half_at(mask, from) == half)
        from++;
    return from;
}

void qb_viewer_open(struct qb_viewer *viewer, const uint8_t *mask, size_t from, size_t to)
{
    const bool is_known = viewer->mask == mask && viewer->from == from;
    viewer->mask = mask;
    viewer->from = from;
    for (size_t i = 0; mask && !is_known && i < QB_COUNT(viewer->run_ends); i++)
        from = viewer->run_ends[i] = skip_run(mask, from, to, i == 1 ? 0 : QB_HIDDEN);
}

static uint64_t read_mask(struct qb_viewer *viewer, size_t first, size_t width)
{
    if (first + width <= viewer->run_ends[2])
        return bits_below(viewer->run_ends[1], first) & ~bits_below(viewer->run_ends[0], first);
    const uint8_t *mask = viewer->mask + first * sizeof(uint16_t);
    /* The rows are too many for the CPU to follow. */
    __builtin_prefetch(mask + width * sizeof(uint16_t), 0, 2);
    __builtin_prefetch(mask + width * sizeof(uint16_t) + QB_CACHE_LINE, 0, 2);
    const uint16_t half = half_at(mask, 0);
    if ((half == 0 || half == QB_HIDDEN) && skip_run(mask, 0, width, half) == width)
        return half == 0 ? lowest_bits(width) : 0;
    uint64_t visible = 0;
    for (size_t c = 0; c < width; c++) {
        visible |= (uint64_t)(half_at(mask, c) != QB_HIDDEN) << c;
        viewer->is_biased |= half_at(mask, c) != QB_HIDDEN && half_at(mask, c) != 0;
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

static void list_block(struct qb_window *window)
{
    const size_t k_stride = window->job->k.row_stride, v_stride = window->job->v.row_stride;
    const int32_t *list = window->row_list;
    size_t count = 0;
    for (uint64_t rest = window->seen; rest; rest &= rest - 1, count++) {
        const size_t column = (size_t)__builtin_ctzll(rest);
        const size_t row = list ? (size_t)list[window->first + column] : column;
        window->columns[count] = (uint8_t)column;
        window->k_offsets[count] = row * k_stride;
        window->v_offsets[count] = row * v_stride;
    }
    window->count = count;
    for (; count % QB_COLUMN_STEP; count++) {
        window->k_offsets[count] = window->k_offsets[count - 1];
        window->v_offsets[count] = window->v_offsets[count - 1];
    }
}

bool qb_window_move(struct qb_window *window, size_t first, size_t width)
{
    window->first = first;
    window->origin = window->row_list ? 0 : first;
    const uint64_t listed = listed_columns(window, width);
    uint64_t seen = 0, plain = listed;
    for (size_t i = 0; i < window->viewer_count; i++) {
        struct qb_viewer *viewer = &window->viewers[i];
        viewer->is_biased = false;
        viewer->visible = listed & bits_below(viewer->end, first);
        if (viewer->mask && viewer->visible)
            viewer->visible &= read_mask(viewer, first, width);
        seen |= viewer->visible;
        plain &= viewer->is_biased ? 0 : viewer->visible;
    }
    if (seen != window->seen || window->row_list) {
        window->seen = seen;
        list_block(window);
    }
    window->is_plain = plain == seen && window->count % QB_COLUMN_STEP == 0;
    return seen != 0;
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

void qb_window_show(const struct qb_window *window, struct qb_band *band)
{
    band->is_masked = false;
    band->columns = window->count;
    if (window->is_plain)
        return;
    const struct qb_viewer *last = viewer_of(window, band->first + band->queries - 1);
    uint64_t seen = 0;
    bool is_masked = window->count % QB_COLUMN_STEP != 0;
    for (const struct qb_viewer *viewer = viewer_of(window, band->first); viewer <= last;
         viewer++) {
        seen |= viewer->visible;
        is_masked |= viewer->visible != window->seen || viewer->is_biased;
    }
    band->is_masked = is_masked;
    if (is_masked) {
        /* Under a causal mask, the band may stop before the block does. */
        const uint64_t wanted = seen ? window->seen & UINT64_MAX >> __builtin_clzll(seen) : 0;
        band->columns = qb_round_up((size_t)__builtin_popcountll(wanted), QB_COLUMN_STEP);
    }
}

void qb_window_write_mask(const struct qb_window *window, const struct qb_band *band,
                          uint16_t *halves)
{
    const size_t lanes = band->lanes, columns = band->columns,
                 count = qb_min(window->count, columns);
    const struct qb_viewer *viewers[QB_MAX_BAND_LANES], *viewer = viewer_of(window, band->first);
    uint16_t bits[QB_MAX_COLUMNS / 16][QB_MAX_BAND_LANES];
    for (size_t lane = 0, left = window->sharing - band->first % window->sharing; lane < lanes;
         lane++) {
        viewers[lane] = viewer;
        for (size_t i = 0; i < QB_COUNT(bits); i++)
            bits[i][lane] = (uint16_t)(viewer->visible >> 16 * i);
        if (lane + 1 < band->queries && --left == 0) {
            viewer++;
            left = window->sharing;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const uint16_t *sixteen = bits[window->columns[i] / 16];
        const uint16_t bit = (uint16_t)(1 << window->columns[i] % 16);
#pragma omp simd
        for (size_t lane = 0; lane < lanes; lane++)
            halves[i * lanes + lane] = sixteen[lane] & bit ? 0 : QB_HIDDEN;
    }
    for (size_t lane = 0; lane < lanes; lane++)
        for (size_t i = 0; viewers[lane]->is_biased && i < count; i++)
            halves[i * lanes + lane] =
                halves[i * lanes + lane]
                    ? QB_HIDDEN
                    : half_at(viewers[lane]->mask, window->first + window->columns[i]);
    for (size_t i = count * lanes; i < columns * lanes; i++)
        halves[i] = QB_HIDDEN;
}
