#include "bench/backends/accelerator/probe.h"

#include <math.h>
#include <omp.h>
#include <string.h>

#include "bench/backends/accelerator/buffer.h"
#include "bench/backends/accelerator/symbols.h"
#include "kernels/types.h"

struct layout layout;

/* Those of ggml 1.0, of 0.10 to 0.21, of 0.9, and of llama.cpp in the summer of 2025. */
static const struct layout known_layouts[] = {
    {3, 3, .type = {3, 7, 8}, .buffer = {9, 14}, .backend = {12, 15, 16}},
    {2, 3, .type = {2, 5, 6}, .buffer = {9, 11}, .backend = {12, 15, 16}},
    {2, 3, .type = {2, 5, 6}, .buffer = {7, 9}, .backend = {10, 13, 14}},
    {1, 2, .type = {2, 5, 6}, .buffer = {7, 9}, .backend = {10, 0, 13}},
};

enum { MOST_SLOTS = sizeof(struct ggml_table) / sizeof(void *), BYTES = 192 };

/* ---- Tensors ---- */

static bool is_our_product(const struct ggml_tensor *y, const struct ggml_tensor *w,
                           const struct ggml_tensor *x, const struct ggml_tensor *view)
{
    return ggml_get_name(y) == y->name && w->type == QB_Q8_0 && w->ne[0] == 64 && w->ne[1] == 3 &&
           w->nb[0] == 34 && w->nb[1] == 68 && y->src[0] == w && y->src[1] == x &&
           view->view_src == y && strcmp(ggml_op_name(y->op), "MUL_MAT") == 0;
}

static bool check_tensors(struct ggml_context *context, struct qb_error *error)
{
    enum { HEADER_BYTES = 32 };
    struct ggml_tensor *w = ggml_new_tensor_2d(context, QB_Q8_0, 64, 3),
                       *x = ggml_new_tensor_2d(context, QB_F32, 64, 1),
                       *y = ggml_mul_mat(context, w, x);
    const struct ggml_type_traits *traits = ggml_get_type_traits(QB_Q8_0);
    if (ggml_tensor_overhead() != HEADER_BYTES + sizeof *y ||
        !is_our_product(y, w, x, ggml_view_tensor(context, y)) || traits->blck_size != 32 ||
        traits->type_size != 34)
        return qb_fail(error, "its tensors have another layout");
    ggml_build_forward_expand(ggml_new_graph_custom(context, 4, false), y);
    layout.marks_nodes = y->flags & GGML_TENSOR_FLAG_COMPUTE;
    return true;
}

/* ---- The lengths of the tables ---- */

/* It stops at that field, so it stays inside any object that has one. */
static size_t slots_before(const void *table, const void *field)
{
    size_t slots = 0;
    while (slots < MOST_SLOTS && ((const void *const *)table)[slots] != field)
        slots++;
    return slots;
}

static bool find_layout(struct qb_error *error)
{
    struct ggml_backend_device *cpu = cpu_device();
    const struct ggml_backend_reg *registry = ggml_backend_dev_backend_reg(cpu);
    struct ggml_backend *backend = ggml_backend_dev_init(cpu, NULL);
    struct ggml_backend_buffer *buffer =
        ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), BYTES);
    const size_t of_device = slots_before(cpu, registry),
                 of_backend = backend ? slots_before(&backend->table, cpu) : 0,
                 of_buffer = buffer ? slots_before(buffer, ggml_backend_cpu_buffer_type()) : 0;
    const bool has_size = buffer && of_buffer < MOST_SLOTS &&
                          ((size_t *)buffer)[of_buffer + AFTER_SLOTS_SIZE] == BYTES;
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(backend);
    for (size_t i = 0; has_size && i < QB_COUNT(known_layouts); i++) {
        layout = known_layouts[i];
        if (layout.interface == registry->interface && of_device == DEVICE_SLOTS &&
            layout.backend.slots == of_backend && layout.buffer.slots == of_buffer)
            return true;
    }
    return qb_fail(error,
                   "its interface for backends is unknown (number %d, with %zu functions for a "
                   "device, %zu for a backend and %zu for a buffer)",
                   registry->interface, of_device, of_backend, of_buffer);
}

/* ---- The order of the slots ----
 *
 * ggml's public functions are called on dummies, in which every slot is harmless and only the
 * expected one leaves a mark. */

static struct ggml_table spare; /* for whatever they write, or expect to get back */
static bool is_marked;

static void *harmless(void)
{
    return &spare;
}

static void *mark(void)
{
    is_marked = true;
    return &spare;
}

enum object { REGISTRY, DEVICE, TYPE, BACKEND, BUFFER, TENSOR /* in a buffer */ };

static bool calls_slot(const char *name, enum object object, size_t slot)
{
    const void *words[1 + MOST_SLOTS], **slots = words + (object == REGISTRY || object == BACKEND);
    for (size_t i = 0; i < QB_COUNT(words); i++)
        words[i] = (const void *)harmless;
    slots[slot] = (const void *)mark;
    if (object >= BUFFER)
        slots[layout.buffer.slots] = ggml_backend_cpu_buffer_type();
    struct ggml_tensor tensor = {QB_F32, (struct ggml_backend_buffer *)words, .ne = {1, 1, 1, 1},
                                 .nb = {4, 4, 4, 4}, .data = &spare};
    void (*function)(void *object, void *anything, size_t offset, size_t size);
    *(void **)&function = imports_find(name);
    is_marked = false;
    if (function)
        function(object == TENSOR ? (void *)&tensor : (void *)words, &spare, 0, sizeof(float));
    return is_marked;
}

static bool check_slots(struct qb_error *error)
{
    const struct {
        const char *function;
        enum object object;
        size_t slot;
    } calls[] = {
        {"ggml_backend_reg_name", REGISTRY, REG_NAME},
        {"ggml_backend_reg_dev_count", REGISTRY, REG_DEVICE_COUNT},
        {"ggml_backend_reg_dev_get", REGISTRY, REG_DEVICE},
        {"ggml_backend_reg_get_proc_address", REGISTRY, REG_PROC_ADDRESS},
        {"ggml_backend_dev_name", DEVICE, DEVICE_NAME},
        {"ggml_backend_dev_description", DEVICE, DEVICE_DESCRIPTION},
        {"ggml_backend_dev_memory", DEVICE, DEVICE_MEMORY},
        {"ggml_backend_dev_type", DEVICE, DEVICE_TYPE},
        {"ggml_backend_dev_get_props", DEVICE, DEVICE_PROPERTIES},
        {"ggml_backend_dev_init", DEVICE, DEVICE_OPEN},
        {"ggml_backend_dev_buffer_type", DEVICE, DEVICE_BUFFER_TYPE},
        {"ggml_backend_dev_buffer_from_host_ptr", DEVICE, DEVICE_WRAP},
        {"ggml_backend_dev_supports_op", DEVICE, DEVICE_SUPPORTS_OP},
        {"ggml_backend_dev_supports_buft", DEVICE, DEVICE_SUPPORTS_BUFFER_TYPE},
        {"ggml_backend_buft_name", TYPE, TYPE_NAME},
        {"ggml_backend_buft_alloc_buffer", TYPE, TYPE_ALLOCATE},
        {"ggml_backend_buft_get_alignment", TYPE, layout.type.alignment},
        {"ggml_backend_buft_is_host", TYPE, layout.type.is_host},
        {"ggml_backend_name", BACKEND, BACKEND_NAME},
        {"ggml_backend_free", BACKEND, BACKEND_FREE},
        {"ggml_backend_graph_compute_async", BACKEND, layout.backend.compute},
        {"ggml_backend_buffer_get_base", BUFFER, BUFFER_BASE},
        {"ggml_backend_buffer_init_tensor", BUFFER, BUFFER_INIT_TENSOR},
        {"ggml_backend_buffer_clear", BUFFER, layout.buffer.clear},
        {"ggml_backend_tensor_memset", TENSOR, BUFFER_MEMSET},
        {"ggml_backend_tensor_set", TENSOR, BUFFER_SET},
        {"ggml_backend_tensor_get", TENSOR, BUFFER_GET},
    };
    for (size_t i = 0; i < QB_COUNT(calls); i++)
        if (!calls_slot(calls[i].function, calls[i].object, calls[i].slot))
            return qb_fail(error, "its %s calls another slot than number %zu", calls[i].function,
                           calls[i].slot);
    struct ggml_backend_buffer_type type = {0};
    type.table.slots[layout.type.slots] = cpu_device();
    return ggml_backend_buft_get_device(&type) == cpu_device() ||
           qb_fail(error, "its types of buffer have another layout");
}

/* ---- Threads ---- */

/* Our threads are ggml's own only if both come from one OpenMP runtime: because both were linked to
 * it, or because ggml's stands in for ours. Two pools would each spin while the other works. */
static bool check_threads(struct qb_error *error)
{
    const void *theirs = symbol_near(cpu_device()->slots[DEVICE_NAME], "omp_get_thread_num");
    if (!theirs)
        return qb_fail(error, "it was built without OpenMP, so its threads would spin against "
                              "ours: build llama.cpp with GGML_OPENMP=ON");
    return theirs == (const void *)omp_get_thread_num ||
           theirs == symbol_near((const void *)check_threads, "omp_get_thread_num") ||
           qb_fail(error, "it has an OpenMP runtime of its own, whose threads would spin against "
                          "ours: start the program with `quantbench accelerate`");
}

bool probe_ggml(struct qb_error *error)
{
    if (!cpu_device())
        return qb_fail(error, "this program has not loaded ggml's CPU backend");
    struct ggml_context *context = ggml_init((struct ggml_init_params){1 << 14, NULL, true});
    const bool fits = (context || qb_fail(error, "out of memory")) && find_layout(error) &&
                      check_tensors(context, error) && check_slots(error) && check_threads(error);
    ggml_free(context);
    return fits || qb_fail(error, "ggml %s does not fit: %s", ggml_version(), error->message);
}

/* ---- A trial product ---- */

enum { K = 256, N = 32, RUN = 32 };

/* Rows of Q8_0, and activations that int8 holds exactly. */
struct operands {
    struct {
        uint16_t scale;
        int8_t codes[RUN];
    } blocks[N * K / RUN];
    float x[K];
};

static void fill(struct operands *operands)
{
    for (size_t i = 0; i < (size_t)N * K; i++) {
        operands->blocks[i / RUN].scale = 0x3C00; /* 1 */
        operands->blocks[i / RUN].codes[i % RUN] = (int8_t)((int)(i * i % 251) - 125);
    }
    for (size_t i = 0; i < K; i++)
        operands->x[i] = i % RUN ? (float)(i * 37 % 255) - 127 : 127;
}

static bool multiply(struct ggml_backend_device *device, struct ggml_backend_buffer_type *place,
                     struct operands *operands, float y[N])
{
    struct ggml_context *context = ggml_init((struct ggml_init_params){1 << 14, NULL, true});
    struct ggml_backend *backend = ggml_backend_dev_init(device, NULL);
    struct ggml_backend_buffer *buffer =
        ggml_backend_buft_alloc_buffer(place, sizeof operands->blocks);
    void (*set_threads)(struct ggml_backend *, int);
    *(void **)&set_threads = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device),
                                                               "ggml_backend_set_n_threads");
    bool computed = context && backend && buffer && set_threads;
    if (computed) {
        struct ggml_tensor *w = ggml_new_tensor_2d(context, QB_Q8_0, K, N),
                           *x = ggml_new_tensor_2d(context, QB_F32, K, 1),
                           *product = ggml_mul_mat(context, w, x);
        ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
        w->buffer = buffer;
        w->data = ggml_backend_buffer_get_base(buffer);
        x->data = operands->x;
        product->data = y;
        ggml_backend_tensor_set(w, operands->blocks, 0, sizeof operands->blocks);
        struct ggml_cgraph *graph = ggml_new_graph_custom(context, 4, false);
        ggml_build_forward_expand(graph, product);
        set_threads(backend, 1);
        computed = ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
    }
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(backend);
    ggml_free(context);
    return computed;
}

/* The tolerance leaves a plug-in room to round; holding it to its declared rounding is the gate's
 * job. */
bool probe_product(struct ggml_backend_device *device, struct qb_error *error)
{
    struct operands operands;
    float ours[N] = {0}, theirs[N] = {0};
    fill(&operands);
    if (!multiply(cpu_device(), ggml_backend_cpu_buffer_type(), &operands, theirs) ||
        !multiply(device, &offered_buffer_type, &operands, ours))
        return qb_fail(error, "a trial product cannot be computed");
    float distance = 0, length = 0;
    for (size_t i = 0; i < N; i++) {
        distance = hypotf(distance, ours[i] - theirs[i]);
        length = hypotf(length, theirs[i]);
    }
    return distance < 0.25F * length ||
           qb_fail(error, "a trial product differs from that of ggml %s by %.0f%%", ggml_version(),
                   100.0 * distance / length);
}
