#include "kernels/gemm.h"

#include <assert.h>
#include <ctype.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kernels/product.h"

enum qb_activations qb_default_activations(const struct qb_type *type)
{
    return qb_type_is_packed(type) && qb_type_is_tuned(type) ? QB_ACT_INT8 : QB_ACT_F32;
}

const struct qb_type *qb_twin_type(const struct qb_type *type, enum qb_layout layout)
{
    return qb_storages[layout].reencoded && qb_type_is_packed(type)
               ? qb_type_by_id(qb_nbits_twin(qb_nbits_format_for(type)))
               : type;
}

/* The C library knows the sizes on x86 only. */
static size_t cache_bytes(int level, size_t otherwise)
{
    const long bytes = sysconf(level);
    return bytes > 0 ? (size_t)bytes : otherwise;
}

bool qb_kernel_init(struct qb_kernel *kernel, const struct qb_tier *tier,
                    const struct qb_type *type, enum qb_activations activations,
                    enum qb_layout layout, struct qb_error *error)
{
    const struct qb_type *twin = qb_twin_type(type, layout);
    if (activations == QB_ACT_INT8 && qb_default_activations(twin) != QB_ACT_INT8)
        return qb_fail(error, "%s has no kernel for int8 activations", type->name);
    *kernel = (struct qb_kernel){
        .tier = tier,
        .type = type,
        .twin = twin,
        .activations = activations,
        .layout = layout,
        .method = qb_tier_method(tier, twin, activations),
        .nbits = activations == QB_ACT_INT8 ? tier->int8->nbits : tier->floats->nbits,
        .numa_nodes = 1,
        .l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
        .l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
        .fetch = {.streams = 4, .lead = 512, .direct_lead = 2048},
    };
    return true;
}

static enum qb_route route_for(const struct qb_kernel *kernel, size_t m)
{
    if (m <= kernel->method.gemv_tokens)
        return QB_ROUTE_GEMV;
    return m <= kernel->method.direct_tokens && qb_storages[kernel->layout].steps->direct
               ? QB_ROUTE_DIRECT
               : QB_ROUTE_TILES;
}

/* What one call of a micro-kernel covers at most. */
struct shape {
    const char *operation;
    size_t tokens, rows;
};

static struct shape shape_of(const struct qb_method *method, enum qb_route route)
{
    const struct shape shapes[] = {
        [QB_ROUTE_GEMV] = {"gemv", 1, QB_PANEL_ROWS},
        [QB_ROUTE_DIRECT] = {"direct", method->direct_tokens,
                             QB_PANEL_ROWS * method->direct_panels},
        [QB_ROUTE_TILES] = {"gemm", method->tile_tokens, QB_PANEL_ROWS * method->tile_panels},
    };
    return shapes[route];
}

void qb_kernel_name(const struct qb_kernel *kernel, size_t m, char *name, size_t size)
{
    const struct shape shape = shape_of(&kernel->method, route_for(kernel, m));
    snprintf(name, size, "%s_%s_%s_%zux%zu_%s%s", shape.operation, kernel->type->name,
             qb_activation_names[kernel->activations], shape.tokens, shape.rows, kernel->tier->name,
             qb_type_is_tuned(kernel->twin) ? "" : "_scalar_decode");
    for (char *c = name; *c; c++)
        *c = (char)tolower((unsigned char)*c);
}

/* The size of equal parts of `total`, each a multiple of `step` and at most `most` if possible. */
static size_t even_part(size_t total, size_t most, size_t step)
{
    const size_t parts = qb_divide_up(total, qb_max(most / step, 1) * step);
    return qb_round_up(qb_divide_up(total, parts), step);
}

/* A small L2 comes with an L3 that is near enough to stream from, so blocks may outgrow both. */
static bool has_near_l3(const struct qb_kernel *kernel)
{
    return kernel->l2_bytes <= 512 << 10;
}

/* The values that a tile sums before it adds to y. This alone decides the order of the sums, so it
 * must not depend on the machine: a chain expands to about what the smallest L1 holds. */
enum { CHAIN_BYTES = 32 << 10 };

static size_t chain_of(const struct qb_product *product)
{
    const struct qb_method *method = &product->kernel->method;
    return even_part(product->k, CHAIN_BYTES / (method->tile_panels * method->w_bytes) * QB_RUN,
                     qb_max(QB_RUN, product->kernel->type->block_elements));
}

/* A slab fills L1, or overfills it: each further slab is another pass over y, which costs more than
 * some misses to L2. */
static size_t slab_chains(const struct qb_kernel *kernel)
{
    return qb_max(kernel->l1_bytes * (has_near_l3(kernel) ? 2 : 1) / CHAIN_BYTES, 1);
}

size_t qb_kernel_batch_bytes(const struct qb_kernel *kernel)
{
    if (kernel->fetch.batch_bytes)
        return kernel->fetch.batch_bytes;
    return has_near_l3(kernel) ? kernel->l2_bytes * 4 : kernel->l2_bytes / 2;
}

static struct qb_blocking choose_blocking(const struct qb_product *product, size_t threads,
                                          size_t strips)
{
    const struct qb_kernel *kernel = product->kernel;
    const struct qb_method *method = &kernel->method;
    const size_t batch_runs = qb_kernel_batch_bytes(kernel) / method->x_bytes;

    struct qb_blocking blocking = {
        .tiles = qb_divide_up(product->m, shape_of(method, product->route).tokens),
        .chain = chain_of(product)};
    blocking.tile_tokens = product->m / blocking.tiles;
    blocking.fuller_tiles = product->m % blocking.tiles;
    blocking.slab = even_part(product->k, slab_chains(kernel) * blocking.chain, blocking.chain);
    const size_t depth = product->route == QB_ROUTE_TILES ? blocking.slab : product->k;
    const size_t to_fit =
        qb_divide_up(product->m * qb_divide_up(depth, QB_RUN), qb_max(batch_runs, 1));
    /* With few strips, smaller batches give every thread several pieces. */
    const size_t to_share = threads > 1 ? qb_min(qb_divide_up(8 * threads, strips),
                                                 qb_divide_up(product->m, 8 * method->tile_tokens))
                                        : 1;
    blocking.batches = qb_min(qb_max(to_fit, to_share), blocking.tiles);
    blocking.section =
        even_part(product->k, batch_runs / qb_divide_up(product->m, blocking.batches) * QB_RUN,
                  blocking.slab);
    return blocking;
}

/* One product of a call. */
struct task {
    struct qb_product product;
    struct qb_shares shares;
    struct qb_shares packing; /* its strips are the tiles of x */
    const float *x;
    bool packs;        /* or else x is packed as for the task before */
    uint8_t *packed_x; /* unused if x is a single tile, which each thread packs for itself */
};

/* What the threads of one call share. */
struct team {
    struct task *tasks;
    size_t count, threads;
    uint8_t *scratch;
    size_t panel_bytes, strip_bytes, scratch_bytes;
};

static void pack_tile(const struct task *task, size_t tile, uint8_t *packed)
{
    const struct qb_product *product = &task->product;
    const struct qb_kernel *kernel = product->kernel;
    const size_t first = qb_first_token(&product->blocking, tile);
    const size_t tokens = qb_first_token(&product->blocking, tile + 1) - first;
    for (size_t t = 0; t < tokens; t++)
        product->storage->steps->pack(
            product, (struct qb_pack_job){
                         .type = kernel->twin->id,
                         .activations = kernel->activations,
                         .x = task->x + (first + t) * product->k,
                         .k = product->k,
                         .out = packed + first * product->token_bytes + t * kernel->method.x_bytes,
                         .stride = tokens * kernel->method.x_bytes,
                         .is_for_tiles = product->route == QB_ROUTE_TILES,
                     });
}

static bool is_single_tile(const struct task *task)
{
    return task->product.blocking.tiles == 1;
}

static size_t share_in(const struct task *task, size_t thread)
{
    return qb_share_of(thread, task->shares.threads, task->product.kernel->numa_nodes);
}

static void pack_together(const struct team *team, const struct qb_member *member)
{
    const size_t thread = member->thread;
    bool any = false;
    for (const struct task *task = team->tasks; task < team->tasks + team->count; task++) {
        if (!task->packs || is_single_tile(task))
            continue;
        any = true;
        /* Not `omp for`, which allocates on every call in Debian's LLVM runtime. */
        struct qb_piece piece;
        for (size_t visited = 0;
             qb_shares_take(&task->packing, share_in(task, thread), &visited, &piece);)
            for (size_t i = 0; i < piece.strips; i++)
                pack_tile(task, piece.first_strip + i, task->packed_x);
    }
    if (any && team->threads > 1)
        member->wait(member->barrier);
}

static void work(const struct team *team, const struct qb_member *member)
{
    const size_t thread = member->thread;
    uint8_t *own = team->scratch + thread * team->scratch_bytes;
    uint8_t *own_x = own + team->strip_bytes + team->panel_bytes;
    pack_together(team, member);
    for (const struct task *task = team->tasks; task < team->tasks + team->count; task++) {
        const struct qb_product *product = &task->product;
        if (task->packs && is_single_tile(task))
            pack_tile(task, 0, own_x);
        const struct qb_scratch scratch = {.x = is_single_tile(task) ? own_x : task->packed_x,
                                           .strip = own,
                                           .panel = own + team->strip_bytes};
        qb_piece_multiplier *const multipliers[] = {[QB_ROUTE_GEMV] = product->storage->steps->gemv,
                                                    [QB_ROUTE_DIRECT] =
                                                        product->storage->steps->direct,
                                                    [QB_ROUTE_TILES] = qb_product_tiles};
        struct qb_piece piece;
        for (size_t visited = 0;
             qb_shares_take(&task->shares, share_in(task, thread), &visited, &piece);)
            multipliers[product->route](product, &scratch, piece);
    }
}

static size_t packed_bytes(const struct task *task)
{
    return qb_round_up(task->product.m * task->product.token_bytes, QB_CACHE_LINE);
}

enum { PAGE = 4096 };

/* Gives each thread, on pages of its own, the scratch memory that the neediest task takes. */
static void size_scratch(struct team *team)
{
    size_t own_x_bytes = 0;
    for (const struct task *task = team->tasks; task < team->tasks + team->count; task++) {
        const struct qb_kernel *kernel = task->product.kernel;
        const struct qb_method *method = &kernel->method;
        const size_t slab = qb_max(task->product.blocking.slab, QB_MAX_BLOCK_ELEMENTS);
        const size_t panel_bytes =
            qb_round_up(QB_PANEL_ROWS * qb_type_bytes(kernel->type, slab), QB_CACHE_LINE);
        const size_t strip_bytes = qb_max(slab / QB_RUN * method->w_bytes * method->tile_panels,
                                          panel_bytes * method->direct_panels);
        team->panel_bytes = qb_max(team->panel_bytes, panel_bytes);
        team->strip_bytes = qb_max(team->strip_bytes, strip_bytes);
        own_x_bytes = qb_max(own_x_bytes, is_single_tile(task) ? packed_bytes(task) : 0);
    }
    team->scratch_bytes = qb_round_up(team->strip_bytes + team->panel_bytes + own_x_bytes, PAGE);
}

/* Lays the team's memory out in the workspace. */
static bool reserve(struct team *team, struct qb_workspace *workspace, struct qb_error *error)
{
    const size_t threads = team->threads;
    size_scratch(team);
    const size_t share_bytes =
        qb_round_up(team->count * 2 * threads * sizeof(struct qb_share), PAGE);
    size_t bytes = PAGE + share_bytes + threads * team->scratch_bytes;
    for (size_t i = 0; i < team->count; i++)
        bytes += team->tasks[i].packs ? packed_bytes(&team->tasks[i]) : 0;
    if (bytes > workspace->bytes) {
        free(workspace->memory);
        workspace->memory = qb_allocate(bytes);
        workspace->bytes = workspace->memory ? bytes : 0;
        if (!workspace->memory)
            return qb_fail(error, "out of memory for %zu bytes of scratch space", bytes);
    }
    uint8_t *start = (uint8_t *)workspace->memory + -(uintptr_t)workspace->memory % PAGE;
    team->scratch = start + share_bytes;
    uint8_t *unused = team->scratch + threads * team->scratch_bytes;
    for (size_t i = 0; i < team->count; i++) {
        struct task *task = &team->tasks[i];
        task->shares.of = (struct qb_share *)start + i * 2 * threads;
        task->packing.of = task->shares.of + threads;
        qb_shares_reset(&task->shares);
        qb_shares_reset(&task->packing);
        task->packed_x = task->packs ? unused : task[-1].packed_x;
        unused += task->packs ? packed_bytes(task) : 0;
    }
    return true;
}

static bool check_job(const struct qb_gemm_job *job, struct qb_error *error)
{
    const struct qb_kernel *kernel = job->kernel;
    const struct qb_tensor *weights = job->weights;
    if (weights->type != kernel->type || weights->layout != kernel->layout) {
        char name[64];
        qb_kernel_name(kernel, job->m, name, sizeof name);
        return qb_tensor_require_layout(weights, kernel->layout, name, error) &&
               qb_fail(error, "%s cannot multiply %s weights", name, weights->type->name);
    }
    if (weights->elements != weights->extents[0] * weights->extents[1])
        return qb_fail(error, "the weights are a stack of matrices: multiply one at a time");
    return (kernel->fetch.streams >= 1 && kernel->fetch.streams <= QB_MAX_STREAMS) ||
           qb_fail(error, "cannot read %zu streams: the limits are 1 and %d", kernel->fetch.streams,
                   QB_MAX_STREAMS);
}

static bool packs_alike(const struct task *a, const struct task *b)
{
    const struct qb_kernel *first = a->product.kernel, *second = b->product.kernel;
    return a->x == b->x && a->product.m == b->product.m && a->product.k == b->product.k &&
           first->tier == second->tier && first->type == second->type &&
           first->activations == second->activations && first->layout == second->layout;
}

static void add_task(struct team *team, const struct qb_gemm_job *job)
{
    const struct qb_kernel *kernel = job->kernel;
    const size_t k = job->weights->extents[0], n = job->weights->extents[1];
    const enum qb_route route = route_for(kernel, job->m);
    const size_t strips = qb_divide_up(n, shape_of(&kernel->method, route).rows);
    struct task *task = &team->tasks[team->count++];
    struct qb_product *product = &task->product;
    *product = (struct qb_product){.kernel = kernel,
                                   .weights = job->weights,
                                   .storage = qb_storage_of(job->weights),
                                   .route = route,
                                   .m = job->m,
                                   .n = n,
                                   .k = k,
                                   .token_bytes = qb_divide_up(k, QB_RUN) * kernel->method.x_bytes,
                                   .y = job->y};
    if (product->storage->steps->init)
        product->storage->steps->init(product);
    product->blocking = choose_blocking(product, team->threads, strips);
    task->shares =
        (struct qb_shares){NULL, team->threads, strips, product->blocking.batches,
                           route == QB_ROUTE_GEMV ? qb_max(kernel->fetch.streams, 4) : 1};
    task->packing = (struct qb_shares){NULL, team->threads, product->blocking.tiles, 1, 1};
    task->x = job->x;
    task->packs = task == team->tasks || !packs_alike(task, task - 1);
}

/* `team` comes with room for its tasks, and its count of threads. */
static bool plan(struct team *team, const struct qb_gemm_job *jobs, size_t count,
                 struct qb_workspace *workspace, struct qb_error *error)
{
    assert(count <= QB_MAX_GEMM_JOBS);
    for (const struct qb_gemm_job *job = jobs; job < jobs + count; job++) {
        if (!check_job(job, error))
            return false;
        const size_t outputs = job->m * job->weights->extents[1];
        if (outputs && job->weights->extents[0] == 0)
            memset(job->y, 0, outputs * sizeof(float));
        else if (outputs)
            add_task(team, job);
    }
    return team->count == 0 || reserve(team, workspace, error);
}

static void wait_in_openmp(void *unused)
{
    (void)unused;
#pragma omp barrier
}

bool qb_gemm_all(const struct qb_gemm_job *jobs, size_t count, size_t threads,
                 struct qb_workspace *workspace, struct qb_error *error)
{
    struct task tasks[QB_MAX_GEMM_JOBS];
    struct team team = {.tasks = tasks, .threads = qb_max(threads, 1)};
    if (!plan(&team, jobs, count, workspace, error))
        return false;
    if (team.count == 0)
        return true;

    /* OpenMP allocates a team of one anew each time, so one thread goes without it. */
    if (threads <= 1) {
        work(&team, &(struct qb_member){0, 1, wait_in_openmp, NULL});
        return true;
    }
#pragma omp parallel num_threads((int)threads)
    work(&team, &(struct qb_member){(size_t)omp_get_thread_num(), threads, wait_in_openmp, NULL});
    return true;
}

bool qb_gemm_in_team(const struct qb_gemm_job *jobs, size_t count, const struct qb_member *member,
                     struct qb_workspace *workspace, struct qb_error *error)
{
    struct task tasks[QB_MAX_GEMM_JOBS];
    struct team own = {.tasks = tasks, .threads = member->threads};
    const bool planned = member->thread > 0 || plan(&own, jobs, count, workspace, error);
    if (member->thread == 0)
        workspace->plan = planned && own.count ? &own : NULL;
    member->wait(member->barrier);
    if (workspace->plan)
        work(workspace->plan, member);
    member->wait(member->barrier);
    if (member->thread == 0)
        workspace->plan = NULL;
    return planned;
}

bool qb_gemm(const struct qb_kernel *kernel, const struct qb_tensor *weights, const float *x,
             size_t m, float *y, size_t threads, struct qb_workspace *workspace,
             struct qb_error *error)
{
    return qb_gemm_all(&(struct qb_gemm_job){kernel, weights, x, m, y}, 1, threads, workspace,
                       error);
}
