/* The loops around the micro-kernels, for one piece of work on one thread. */
#include "kernels/product.h"

#include <string.h>

#include "kernels/panels.h"

const uint8_t *qb_product_panel(const struct qb_product *product, const struct qb_scratch *scratch,
                                size_t row, size_t first, size_t k)
{
    const struct qb_tensor *weights = product->weights;
    const size_t elements = weights->type->block_elements;
    struct qb_strided shape;
    const uint8_t *at = (const uint8_t *)weights->data +
                        qb_panel_locate(weights, row, first / elements, k / elements, &shape);
    if (qb_is_panel(weights, row))
        return at;
    qb_panel_pack(weights->type, shape, at, scratch->panel);
    return scratch->panel;
}

void qb_product_pack(const struct qb_product *product, struct qb_pack_job job)
{
    if (product->weights->layout == QB_LAYOUT_NBITS)
        qb_nbits_product_pack(product, job);
    else
        product->kernel->method.pack(&job);
}

/* Streams i * m to i * m + m - 1 of a job are every token, from column `first`, against `panel`. */
static void aim_streams(const struct qb_product *product, const struct qb_scratch *scratch,
                        struct qb_gemv_job *job, size_t i, const uint8_t *panel, size_t first)
{
    for (size_t t = 0; t < product->m; t++) {
        job->panels[i * product->m + t] = panel;
        job->x[i * product->m + t] = scratch->x + t * product->token_bytes +
                                     first / QB_RUN * product->kernel->method.x_bytes;
    }
}

/* Their sums are the outputs from `row` on. */
static void write_streams(const struct qb_product *product, const struct qb_gemv_job *job, size_t i,
                          size_t row)
{
    for (size_t t = 0; t < product->m; t++)
        memcpy(product->y + t * product->n + row, job->sums[i * product->m + t],
               qb_min(QB_PANEL_ROWS, product->n - row) * sizeof(float));
}

/* Panels as stored, `count` of them from `panel` on, `spacing` panels apart. */
static void gemv_panels(const struct qb_product *product, const struct qb_scratch *scratch,
                        size_t panel, size_t count, size_t spacing)
{
    const struct qb_type *type = product->weights->type;
    struct qb_gemv_job job = {
        .type = type->id,
        .streams = count * product->m,
        .k = product->k,
        .lookahead = QB_PANEL_ROWS * type->block_bytes + product->blocking.lead,
    };
    for (size_t i = 0; i < count; i++) {
        const size_t row = (panel + i * spacing) * QB_PANEL_ROWS;
        aim_streams(product, scratch, &job, i, qb_product_panel(product, scratch, row, 0, job.k),
                    0);
    }
    product->kernel->method.gemv(&job);
    for (size_t i = 0; i < count; i++)
        write_streams(product, &job, i, (panel + i * spacing) * QB_PANEL_ROWS);
}

/* Rows that have to be interleaved on the way. Only the kernel prefetches, so short steps keep
 * memory busy. */
static void gemv_loose_rows(const struct qb_product *product, const struct qb_scratch *scratch,
                            size_t row)
{
    const struct qb_tensor *weights = product->weights;
    enum { LOOSE_STEP = 256 };
    const uintptr_t next_rows =
        (uintptr_t)weights->data + (row + QB_PANEL_ROWS) * qb_tensor_row_bytes(weights);
    struct qb_gemv_job job = {.type = weights->type->id, .streams = product->m};
    for (size_t first = 0; first < product->k; first += job.k) {
        job.k = qb_min(qb_min(product->blocking.slab, LOOSE_STEP), product->k - first);
        aim_streams(product, scratch, &job, 0,
                    qb_product_panel(product, scratch, row, first, job.k), first);
        job.lookahead = next_rows + QB_PANEL_ROWS * qb_type_bytes(weights->type, first) -
                        (uintptr_t)job.panels[0];
        product->kernel->method.gemv(&job);
    }
    write_streams(product, &job, 0, row);
}

void qb_product_gemv(const struct qb_product *product, const struct qb_scratch *scratch,
                     struct qb_piece piece)
{
    if (product->weights->layout == QB_LAYOUT_NBITS) {
        qb_nbits_product_gemv(product, scratch, piece);
        return;
    }
    size_t end = piece.first_strip + piece.strips;
    size_t stored = product->weights->layout == QB_LAYOUT_PANELS
                        ? qb_min(end, product->n / QB_PANEL_ROWS) - piece.first_strip
                        : 0;
    const size_t spacing = qb_divide_up(stored, product->blocking.spread);
    for (size_t i = 0; i < spacing; i++)
        gemv_panels(product, scratch, piece.first_strip + i, qb_divide_up(stored - i, spacing),
                    spacing);
    for (size_t panel = piece.first_strip + stored; panel < end; panel++)
        gemv_loose_rows(product, scratch, panel * QB_PANEL_ROWS);
}

/* A strip of panels from `row`, over k values from column `first`. */
struct slab {
    size_t row, first, k;
};

/* The fetching of the next slab, spread over the passes that are made over this one. */
struct lookahead {
    struct qb_prefetch prefetch;
    size_t left; /* bytes in each stream */
};

/* The bytes of k values in one row. For `nbits` those of the codes: expanding fetches the rest. */
static size_t stored_bytes(const struct qb_product *product, size_t k)
{
    return product->weights->layout == QB_LAYOUT_NBITS ? k / 8 * product->nbits.format.bits
                                                       : qb_type_bytes(product->weights->type, k);
}

/* In `rows` a slab is scattered, so as many bytes of the next strip are fetched instead. */
static struct lookahead look_ahead(const struct qb_product *product, struct slab now,
                                   struct slab next, size_t runs_in_all_passes)
{
    enum { STREAMS = QB_MAX_TILE_PANELS, LEAST_STEP = 16 };
    const struct qb_tensor *weights = product->weights;
    const size_t panels = product->kernel->method.tile_panels, parts = STREAMS / panels;
    if (weights->layout != QB_LAYOUT_PANELS)
        next = (struct slab){now.row + panels * QB_PANEL_ROWS, now.first, now.k};

    struct lookahead ahead = {.left = QB_PANEL_ROWS * stored_bytes(product, next.k) / parts};
    ahead.prefetch.step = qb_max(qb_divide_up(ahead.left, runs_in_all_passes), LEAST_STEP);
    for (size_t s = 0; s < STREAMS; s++)
        ahead.prefetch.at[s] =
            (uintptr_t)weights->data +
            (next.row + s / parts * QB_PANEL_ROWS) * stored_bytes(product, product->k) +
            QB_PANEL_ROWS * stored_bytes(product, next.first) + s % parts * ahead.left;
    return ahead;
}

/* The part for a pass of `runs` runs. */
static struct qb_prefetch next_pass(struct lookahead *ahead, size_t runs)
{
    if (ahead->left == 0)
        return (struct qb_prefetch){0};
    const struct qb_prefetch part = ahead->prefetch;
    for (size_t s = 0; s < QB_COUNT(part.at); s++)
        ahead->prefetch.at[s] += runs * part.step;
    ahead->left -= qb_min(ahead->left, runs * part.step);
    return part;
}

/* A tile that hangs over the last column of y works on a copy. */
static void edge_tile(const struct qb_method *method, struct qb_tile_job job, size_t columns)
{
    float copy[QB_MAX_TILE_TOKENS][QB_MAX_TILE_PANELS * QB_PANEL_ROWS] = {0};
    float *const y = job.y;
    const size_t stride = job.y_stride;
    for (size_t t = 0; job.accumulate && t < job.tokens; t++)
        memcpy(copy[t], y + t * stride, columns * sizeof(float));
    job.y = copy[0];
    job.y_stride = QB_COUNT(copy[0]);
    method->tile(&job);
    for (size_t t = 0; t < job.tokens; t++)
        memcpy(y + t * stride, copy[t], columns * sizeof(float));
}

static void expand_strip(const struct qb_product *product, const struct qb_scratch *scratch,
                         struct slab slab, struct lookahead *ahead)
{
    const struct qb_method *method = &product->kernel->method;
    const size_t runs = qb_divide_up(slab.k, QB_RUN), panel_bytes = runs * method->w_bytes;
    for (size_t p = 0; p < method->tile_panels; p++) {
        const size_t row = slab.row + p * QB_PANEL_ROWS;
        uint8_t *out = scratch->strip + p * panel_bytes;
        if (row < product->n && product->weights->layout == QB_LAYOUT_NBITS)
            product->kernel->nbits->expand(&(struct qb_nbits_expand_job){
                &product->nbits, row, slab.first, slab.k, method->tile_panels * QB_PANEL_ROWS, out,
                next_pass(ahead, runs)});
        else if (row < product->n)
            method->expand(&(struct qb_expand_job){
                product->weights->type, qb_product_panel(product, scratch, row, slab.first, slab.k),
                slab.k, out, next_pass(ahead, runs)});
        else
            memset(out, 0, panel_bytes);
    }
}

static bool can_read_in_place(const struct qb_product *product, struct slab slab)
{
    const struct qb_method *method = &product->kernel->method;
    return product->m <= method->stored_tokens && slab.k % QB_RUN == 0 &&
           qb_is_panel(product->weights, slab.row + (method->tile_panels - 1) * QB_PANEL_ROWS);
}

static void multiply_slab(const struct qb_product *product, const struct qb_scratch *scratch,
                          size_t batch, struct slab slab, struct slab next)
{
    const struct qb_method *method = &product->kernel->method;
    const struct qb_blocking *blocking = &product->blocking;
    const size_t first_tile = qb_split(blocking->tiles, blocking->batches, batch);
    const size_t end_tile = qb_split(blocking->tiles, blocking->batches, batch + 1);
    const size_t runs = qb_divide_up(slab.k, QB_RUN), columns = product->n - slab.row;
    const bool in_place = can_read_in_place(product, slab);
    const size_t passes = (in_place ? 0 : method->tile_panels) + end_tile - first_tile;
    struct lookahead ahead = look_ahead(product, slab, next, passes * runs);
    if (!in_place)
        expand_strip(product, scratch, slab, &ahead);

    struct qb_tile_job job = {
        .type = product->kernel->twin->id,
        .runs = runs,
        .w = in_place ? qb_product_panel(product, scratch, slab.row, slab.first, slab.k)
                      : scratch->strip,
        .panel_stride =
            in_place ? QB_PANEL_ROWS * stored_bytes(product, product->k) : runs * method->w_bytes,
        .y_stride = product->n,
        .accumulate = slab.first > 0,
    };
    size_t token = qb_first_token(blocking, first_tile);
    for (size_t tile = first_tile; tile < end_tile; tile++, token += job.tokens) {
        job.tokens = qb_first_token(blocking, tile + 1) - token;
        job.x = scratch->x + token * product->token_bytes +
                slab.first / QB_RUN * job.tokens * method->x_bytes;
        job.y = product->y + token * product->n + slab.row;
        job.prefetch = next_pass(&ahead, runs);
        if (in_place)
            method->tile_stored(&job);
        else if (columns >= method->tile_panels * QB_PANEL_ROWS)
            method->tile(&job);
        else
            edge_tile(method, job, columns);
    }
}

void qb_product_tiles(const struct qb_product *product, const struct qb_scratch *scratch,
                      struct qb_piece piece)
{
    const size_t strip_rows = product->kernel->method.tile_panels * QB_PANEL_ROWS;
    const size_t end_row = (piece.first_strip + piece.strips) * strip_rows,
                 depth = product->blocking.slab;
    for (size_t start = 0; start < product->k; start += product->blocking.section) {
        const size_t end = qb_min(start + product->blocking.section, product->k);
        struct slab slab = {piece.first_strip * strip_rows, start, qb_min(depth, end - start)};
        while (slab.row < end_row) {
            struct slab next = {slab.row, slab.first + slab.k, 0};
            if (next.first == end)
                next = (struct slab){slab.row + strip_rows, start, 0};
            next.k = qb_min(depth, end - next.first);
            multiply_slab(product, scratch, piece.batch, slab, next);
            slab = next;
        }
    }
}
