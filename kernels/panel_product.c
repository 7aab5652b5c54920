/* The steps of a product for weights that are panels, or are interleaved into them on the way. */
#include <stdalign.h>
#include <string.h>

#include "kernels/panels.h"
#include "kernels/product.h"

/* Rows that have to be prepared on the way go in steps of this many values, or of one block. Only
 * the micro-kernels prefetch, so short steps keep memory busy. */
enum { LOOSE_STEP = 256 };
/* A stream of so many panels can take one more without leaving the last stream much shorter. */
enum { SKEWED_PANELS = 16 };

struct panel {
    const uint8_t *at;
    bool ordered;
};

static struct panel panel_of(const struct qb_product *product, const struct qb_scratch *scratch,
                             struct qb_slab slab)
{
    const struct qb_tensor *weights = product->weights;
    const size_t elements = weights->type->block_elements;
    struct qb_strided shape;
    const uint8_t *at =
        (const uint8_t *)weights->data +
        qb_panel_locate(weights, slab.row, slab.first / elements, slab.k / elements, &shape);
    if (qb_is_panel(weights, slab.row))
        return (struct panel){at, product->storage->ordered};
    qb_panel_pack(weights->type, shape, at, scratch->panel);
    return (struct panel){scratch->panel, false};
}

static size_t row_bytes(const struct qb_product *product, size_t k)
{
    return qb_type_bytes(product->weights->type, k);
}

/* Where a slab starts, if the weights are panels. It may lie past their end. */
static uintptr_t panel_address(const struct qb_product *product, size_t row, size_t first)
{
    return (uintptr_t)product->weights->data + row * row_bytes(product, product->k) +
           QB_PANEL_ROWS * row_bytes(product, first);
}

static size_t loose_step(const struct qb_product *product, size_t first)
{
    return qb_min(qb_max(LOOSE_STEP, product->weights->type->block_elements), product->k - first);
}

static void write_sums(const struct qb_product *product, size_t token, size_t row,
                       const float *sums)
{
    float *y = product->y + token * product->n + row;
    if (row + QB_PANEL_ROWS <= product->n)
        memcpy(y, sums, QB_PANEL_ROWS * sizeof(float));
    else
        memcpy(y, sums, (product->n - row) * sizeof(float));
}

static void pack(const struct qb_product *product, struct qb_pack_job job)
{
    product->kernel->method.pack(&job);
}

static void expand(const struct qb_product *product, const struct qb_scratch *scratch,
                   struct qb_slab slab, struct qb_prefetch prefetch, uint8_t *out)
{
    const struct panel panel = panel_of(product, scratch, slab);
    product->kernel->method.expand(&(struct qb_expand_job){product->weights->type, panel.at, slab.k,
                                                           out, prefetch, panel.ordered});
}

/* ---- One token ---- */

/* 0, the last, 1, the last but one, and so on. From even steps, Zen 5's prefetcher would guess at
 * more streams, and spend half of the memory's rate on them. */
static size_t zigzag(size_t turn, size_t streams)
{
    return turn % 2 ? streams - 1 - turn / 2 : turn / 2;
}

/* `count` stored panels from `first`, as streams that each read a stretch of adjacent ones. */
static void gemv_stored(const struct qb_product *product, const struct qb_scratch *scratch,
                        size_t first, size_t count)
{
    const struct qb_kernel *kernel = product->kernel;
    const size_t panel_bytes = QB_PANEL_ROWS * row_bytes(product, product->k);
    /* Streams that lie whole pages apart meet in the same sets of the caches. */
    const size_t even = qb_divide_up(count, kernel->fetch.streams);
    const size_t stretch = even | (kernel->fetch.streams > 1 && even >= SKEWED_PANELS);
    struct qb_gemv_job job = {.type = kernel->type->id,
                              .k = product->k,
                              .lookahead = kernel->fetch.lead,
                              .ordered = product->storage->ordered};
    for (size_t i = 0; i < stretch; i++) {
        job.streams = qb_divide_up(count - i, stretch);
        size_t panels[QB_MAX_STREAMS] = {0};
        for (size_t s = 0; s < job.streams; s++) {
            panels[s] = first + i + zigzag(s, job.streams) * stretch;
            job.x[s] = scratch->x;
            job.panels[s] = (const uint8_t *)product->weights->data + panels[s] * panel_bytes;
            memset(job.sums[s], 0, sizeof job.sums[s]);
        }
        kernel->method.gemv(&job);
        for (size_t s = 0; s < job.streams; s++)
            write_sums(product, 0, panels[s] * QB_PANEL_ROWS, job.sums[s]);
    }
}

static void gemv_loose(const struct qb_product *product, const struct qb_scratch *scratch,
                       size_t row)
{
    const struct qb_method *method = &product->kernel->method;
    struct qb_gemv_job job = {.type = product->weights->type->id, .streams = 1};
    for (size_t first = 0; first < product->k; first += job.k) {
        job.k = loose_step(product, first);
        job.x[0] = scratch->x + first / QB_RUN * method->x_bytes;
        job.panels[0] = panel_of(product, scratch, (struct qb_slab){row, first, job.k}).at;
        job.lookahead =
            panel_address(product, row + QB_PANEL_ROWS, first) - (uintptr_t)job.panels[0];
        method->gemv(&job);
    }
    write_sums(product, 0, row, job.sums[0]);
}

/* How many panels from the first the micro-kernels can read where they are. */
static size_t panels_in_place(const struct qb_product *product)
{
    const struct qb_storage *storage = product->storage;
    return storage->ordered ||
                   (storage->in_panels && !qb_type_is_reordered(product->weights->type->id))
               ? product->n / QB_PANEL_ROWS
               : 0;
}

static void gemv(const struct qb_product *product, const struct qb_scratch *scratch,
                 struct qb_piece piece)
{
    const size_t end = piece.first_strip + piece.strips;
    const size_t loose = qb_min(qb_max(panels_in_place(product), piece.first_strip), end);
    gemv_stored(product, scratch, piece.first_strip, loose - piece.first_strip);
    for (size_t panel = loose; panel < end; panel++)
        gemv_loose(product, scratch, panel * QB_PANEL_ROWS);
}

/* ---- Several tokens ---- */

/* Runs `job` for the panels at `rows`, any of which may have to be prepared on the way. */
static void direct_loose(const struct qb_product *product, const struct qb_scratch *scratch,
                         const size_t *rows, struct qb_direct_job job)
{
    const struct qb_kernel *kernel = product->kernel;
    for (size_t first = 0; first < product->k; first += job.k) {
        job.k = loose_step(product, first);
        const size_t bytes = QB_PANEL_ROWS * row_bytes(product, job.k);
        for (size_t p = 0; p < kernel->method.direct_panels; p++) {
            uint8_t *room = scratch->strip + p * bytes;
            const struct panel panel =
                panel_of(product, scratch, (struct qb_slab){rows[p], first, job.k});
            if (!panel.ordered)
                kernel->tier->floats->order(kernel->type, panel.at, job.k, room);
            job.panels[p] = panel.ordered ? panel.at : room;
            job.ahead[p] = panel_address(product, rows[p] + QB_PANEL_ROWS, first);
        }
        kernel->method.direct(&job);
        job.x += job.k / QB_RUN * job.tokens * kernel->method.x_bytes;
    }
}

/* One tile of tokens against the panels at `rows`, in ascending order. */
static void direct_tile(const struct qb_product *product, const struct qb_scratch *scratch,
                        const size_t *rows, size_t tile)
{
    const struct qb_kernel *kernel = product->kernel;
    const size_t panels = kernel->method.direct_panels;
    const size_t token = qb_first_token(&product->blocking, tile);
    alignas(QB_CACHE_LINE) float sums[QB_MAX_DIRECT_TOKENS * QB_MAX_TILE_PANELS * QB_PANEL_ROWS];
    struct qb_direct_job job = {.type = kernel->type->id,
                                .tokens = qb_first_token(&product->blocking, tile + 1) - token,
                                .k = product->k,
                                .x = scratch->x + token * product->token_bytes,
                                .sums = sums};
    memset(sums, 0, job.tokens * panels * QB_PANEL_ROWS * sizeof(float));
    if (rows[panels - 1] / QB_PANEL_ROWS < panels_in_place(product)) {
        for (size_t p = 0; p < panels; p++) {
            job.panels[p] = panel_of(product, scratch, (struct qb_slab){rows[p], 0, job.k}).at;
            job.ahead[p] = (uintptr_t)job.panels[p] + kernel->fetch.direct_lead;
        }
        kernel->method.direct(&job);
    } else {
        direct_loose(product, scratch, rows, job);
    }
    for (size_t t = 0; t < job.tokens; t++)
        for (size_t p = 0; p < panels; p++)
            write_sums(product, token + t, rows[p], sums + (t * panels + p) * QB_PANEL_ROWS);
}

/* A job's panels are far apart, so that each goes on where the last job's ended. Where they run
 * out, the last is multiplied twice. */
static void direct(const struct qb_product *product, const struct qb_scratch *scratch,
                   struct qb_piece piece)
{
    const struct qb_blocking *blocking = &product->blocking;
    const size_t panels = product->kernel->method.direct_panels;
    const size_t last = qb_divide_up(product->n, QB_PANEL_ROWS) - 1;
    for (size_t i = 0; i < piece.strips; i++) {
        size_t rows[QB_MAX_TILE_PANELS] = {0};
        for (size_t p = 0; p < panels; p++)
            rows[p] =
                qb_min(piece.first_strip * panels + p * piece.strips + i, last) * QB_PANEL_ROWS;
        for (size_t tile = qb_split(blocking->tiles, blocking->batches, piece.batch);
             tile < qb_split(blocking->tiles, blocking->batches, piece.batch + 1); tile++)
            direct_tile(product, scratch, rows, tile);
    }
}

const struct qb_steps qb_panel_steps = {
    .pack = pack, .gemv = gemv, .direct = direct, .expand = expand, .row_bytes = row_bytes};
