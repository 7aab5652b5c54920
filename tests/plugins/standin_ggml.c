/* As much of a ggml of interface 3 as our backend asks for, and a program's use of it.
 *
 * $STANDIN names a way in which it differs: one more slot in the table of a "registry", "device",
 * "type", "buffer" or "backend"; two slots "swapped"; a later "interface"; larger "tensors"; no
 * "openmp"; another "product"; a "gpu"; "amx"; or being "idle". */
#include <dlfcn.h>
#include <omp.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

static bool has(const char *difference)
{
    const char *named = getenv("STANDIN");
    return named && strcmp(named, difference) == 0;
}

/* Slots are pointers, and this makes all that follow the first lie one further on. */
static void **at(void *table, const char *kind, size_t slot)
{
    return (void **)table + slot + (slot && has(kind));
}

#define REGISTRY(object, slot) (*at((void **)(object) + 1, "registry", slot))
#define DEVICE(object, slot) (*at(object, "device", slot))
#define TYPE(object, slot) (*at(object, "type", slot))
#define BUFFER(object, slot) (*at(object, "buffer", slot))
#define BACKEND(object, slot) (*at((void **)(object) + 1, "backend", slot))

enum { WORDS = 24, DEVICE_REGISTRY = 15, TYPE_DEVICE = 8, BACKEND_DEVICE = 16, COMPUTE = 12 };
enum { BUFFER_TYPE = 14, BUFFER_CONTEXT, BUFFER_SIZE, BUFFER_USAGE };

typedef void *anything;
typedef anything function(void *object, void *a, size_t b, size_t c);

#define FORWARD(name, KIND, slot)                                 \
    anything name(void *object, void *a, size_t b, size_t c)      \
    {                                                             \
        return ((function *)KIND(object, slot))(object, a, b, c); \
    }

FORWARD(ggml_backend_reg_name, REGISTRY, 0)
FORWARD(ggml_backend_reg_dev_count, REGISTRY, 1)
FORWARD(ggml_backend_reg_dev_get, REGISTRY, 2)
FORWARD(ggml_backend_reg_get_proc_address, REGISTRY, 3)
FORWARD(ggml_backend_dev_name, DEVICE, 0)
FORWARD(ggml_backend_dev_description, DEVICE, 1)
FORWARD(ggml_backend_dev_memory, DEVICE, 2)
FORWARD(ggml_backend_dev_type, DEVICE, 3)
FORWARD(ggml_backend_dev_get_props, DEVICE, 4)
FORWARD(ggml_backend_dev_init, DEVICE, 5)
FORWARD(ggml_backend_dev_buffer_type, DEVICE, 6)
FORWARD(ggml_backend_dev_buffer_from_host_ptr, DEVICE, 8)
FORWARD(ggml_backend_dev_supports_op, DEVICE, 9)
FORWARD(ggml_backend_dev_supports_buft, DEVICE, 10)
FORWARD(ggml_backend_buft_name, TYPE, 0)
FORWARD(ggml_backend_buft_alloc_buffer, TYPE, 1)
FORWARD(ggml_backend_buft_get_alignment, TYPE, 3)
FORWARD(ggml_backend_buft_is_host, TYPE, 7)
FORWARD(ggml_backend_buffer_get_base, BUFFER, 1)
FORWARD(ggml_backend_buffer_init_tensor, BUFFER, 2)
FORWARD(ggml_backend_buffer_clear, BUFFER, 9)
FORWARD(ggml_backend_name, BACKEND, 0)
FORWARD(ggml_backend_free, BACKEND, 1)
FORWARD(ggml_backend_graph_compute_async, BACKEND, COMPUTE)
FORWARD(ggml_backend_graph_compute, BACKEND, COMPUTE)

/* ---- Tensors and graphs ---- */

struct tensor {
    uint32_t type;
    void *buffer;
    size_t ne[4], nb[4];
    uint32_t op, parameters[16], flags;
    struct tensor *src[10], *whole;
    size_t offset;
    void *data;
    char name[64];
    void *extra, *padding;
};

struct graph {
    int count;
    struct tensor *nodes[32];
};

struct context {
    struct graph graph;
    size_t count;
    struct tensor tensors[4];
};

struct block {
    uint16_t scale; /* always 1 here */
    int8_t codes[32];
};

struct traits {
    const char *name;
    size_t block, interleave, bytes;
    bool is_quantized;
    void (*decode)(void);
};

struct parameters {
    size_t words[3];
};

// clang-format off
const char *ggml_version(void) { return "1.0.0"; }
const char *ggml_op_name(uint32_t op) { return op ? "MUL_MAT" : "NONE"; }
void *ggml_init(struct parameters unused) { (void)unused; return calloc(1, sizeof(struct context)); }
void ggml_free(void *context) { free(context); }
size_t ggml_tensor_overhead(void) { return sizeof(struct tensor) + (has("tensors") ? 96 : 32); }
const char *ggml_get_name(const struct tensor *tensor) { return tensor->name; }
size_t ggml_nbytes(const struct tensor *tensor) { return tensor->nb[2]; }
bool ggml_is_contiguous(void) { return true; }
size_t ggml_graph_overhead_custom(void) { return 0; }
struct graph *ggml_new_graph_custom(struct context *context) { return &context->graph; }
void ggml_graph_add_node(struct graph *graph, struct tensor *node) { graph->nodes[graph->count++] = node; }
void ggml_build_forward_expand(struct graph *graph, struct tensor *node) { ggml_graph_add_node(graph, node); }
void ggml_graph_clear(struct graph *graph) { graph->count = 0; }
int ggml_graph_n_nodes(const struct graph *graph) { return graph->count; }
struct tensor **ggml_graph_nodes(struct graph *graph) { return graph->nodes; }
void *ggml_backend_dev_backend_reg(void *device) { return DEVICE(device, DEVICE_REGISTRY); }
void *ggml_backend_buft_get_device(void *type) { return TYPE(type, TYPE_DEVICE); }
void *ggml_backend_buffer_get_type(void *buffer) { return BUFFER(buffer, BUFFER_TYPE); }
void *ggml_backend_buffer_get_size(void *buffer) { return BUFFER(buffer, BUFFER_SIZE); }
int ggml_backend_buffer_get_usage(void *buffer) { return BUFFER(buffer, BUFFER_USAGE) != NULL; }
void ggml_backend_buffer_set_usage(void *buffer) { BUFFER(buffer, BUFFER_USAGE) = buffer; }
// clang-format on

const struct traits *ggml_get_type_traits(uint32_t type)
{
    static const struct traits f32 = {.block = 1, .bytes = 4},
                               q8_0 = {.block = 32, .bytes = 34, .decode = abort};
    return type ? &q8_0 : &f32;
}

struct tensor *ggml_new_tensor_2d(struct context *context, uint32_t type, size_t k, size_t n)
{
    const struct traits *traits = ggml_get_type_traits(type);
    const size_t row = k / traits->block * traits->bytes;
    context->tensors[context->count] =
        (struct tensor){type, .ne = {k, n, 1, 1}, .nb = {traits->bytes, row, n * row, n * row}};
    return &context->tensors[context->count++];
}

struct tensor *ggml_view_tensor(struct context *context, struct tensor *whole)
{
    struct tensor *view = ggml_new_tensor_2d(context, whole->type, whole->ne[0], whole->ne[1]);
    view->whole = whole;
    return view;
}

struct tensor *ggml_mul_mat(struct context *context, struct tensor *w, struct tensor *x)
{
    struct tensor *y = ggml_new_tensor_2d(context, 0, w->ne[1], x->ne[1]);
    y->op = 1;
    y->src[0] = w;
    y->src[1] = x;
    return y;
}

/* ---- Buffers ---- */

typedef void transfer(void *buffer, struct tensor *tensor, void *data, size_t offset, size_t size);

#define TRANSFER(name, slot)                                                                    \
    void name(struct tensor *tensor, void *data, size_t offset, size_t size)                    \
    {                                                                                           \
        ((transfer *)BUFFER(tensor->buffer, slot))(tensor->buffer, tensor, data, offset, size); \
    }

TRANSFER(ggml_backend_tensor_memset, 3)
TRANSFER(ggml_backend_tensor_set, has("swapped") ? 5 : 4)
TRANSFER(ggml_backend_tensor_get, has("swapped") ? 4 : 5)

struct buffer_functions {
    void *slots[WORDS];
};

void *ggml_backend_buffer_init(void *type, struct buffer_functions functions, void *context,
                               size_t size)
{
    void *buffer = calloc(WORDS, sizeof(void *));
    for (size_t i = 0; i < BUFFER_TYPE; i++)
        BUFFER(buffer, i) = functions.slots[i];
    BUFFER(buffer, BUFFER_TYPE) = type;
    BUFFER(buffer, BUFFER_CONTEXT) = context;
    memcpy(&BUFFER(buffer, BUFFER_SIZE), &size, sizeof size);
    return buffer;
}

void ggml_backend_buffer_free(void *buffer)
{
    ((void (*)(void *))BUFFER(buffer, 0))(buffer);
    free(buffer);
}

/* ---- The CPU backend ---- */

static void *cpu[WORDS], *cpu_registry[WORDS], *cpu_type[WORDS], *gpu[WORDS], *amx_type[WORDS];
static void *added;

// clang-format off
static const char *amx_name(void) { return "AMX"; }
static size_t one(void) { return 1; }
static void **extra_types(void) { static void *types[] = {amx_type, NULL}; return types; }
static void *cpu_base(void *buffer) { return BUFFER(buffer, BUFFER_CONTEXT); }
static void cpu_free(void *buffer) { free(cpu_base(buffer)); }
static void *nothing(void) { return NULL; }
// clang-format on

static void *cpu_function(void *registry, const char *name)
{
    if (has("amx") && strcmp(name, "ggml_backend_dev_get_extra_bufts") == 0)
        return extra_types;
    return registry && strcmp(name, "ggml_backend_set_n_threads") == 0 ? (void *)nothing : NULL;
}

static void cpu_set(void *buffer, struct tensor *tensor, void *data, size_t offset, size_t size)
{
    (void)buffer;
    memcpy((char *)tensor->data + offset, data, size);
}

static void *cpu_allocate(void *type, size_t size)
{
    return ggml_backend_buffer_init(
        type, (struct buffer_functions){{cpu_free, cpu_base, [4] = cpu_set}}, malloc(size), size);
}

static int cpu_compute(void *backend, const struct graph *graph)
{
    (void)backend;
    const struct tensor *y = graph->nodes[0], *w = y->src[0];
    const struct block *blocks = w->data;
    const float *x = y->src[1]->data;
    for (size_t row = 0, k = w->ne[0]; row < w->ne[1]; row++) {
        float sum = 0;
        for (size_t i = 0; i < k; i++)
            sum += (float)blocks[(row * k + i) >> 5].codes[i % 32] * x[i];
        ((float *)y->data)[row] = has("product") ? -sum : sum;
    }
    return omp_get_thread_num(); /* 0, and a reason to be linked to OpenMP */
}

static void *cpu_open(void *device)
{
    void *backend = calloc(WORDS, sizeof(void *));
    BACKEND(backend, 1) = free;
    BACKEND(backend, COMPUTE) = cpu_compute;
    BACKEND(backend, BACKEND_DEVICE) = device;
    return backend;
}

__attribute__((constructor)) static void make_cpu(void)
{
    memcpy(cpu_registry, &(int){has("interface") ? 4 : 3}, sizeof(int));
    REGISTRY(cpu_registry, 3) = cpu_function;
    DEVICE(cpu, 0) = has("openmp") ? dlsym(RTLD_DEFAULT, "gnu_get_libc_version") : (void *)nothing;
    DEVICE(cpu, 3) = nothing;
    DEVICE(gpu, 3) = DEVICE(cpu, 9) = one;
    DEVICE(cpu, 5) = cpu_open;
    DEVICE(cpu, DEVICE_REGISTRY) = cpu_registry;
    TYPE(amx_type, 0) = amx_name;
    TYPE(amx_type, 1) = TYPE(cpu_type, 1) = cpu_allocate;
}

/* ---- The registry ---- */

// clang-format off
void *ggml_backend_cpu_buffer_type(void) { return cpu_type; }
__attribute__((weak)) size_t ggml_backend_dev_count(void) { return (added ? 2U : 1U) + has("gpu"); }
void *ggml_backend_dev_get(size_t index) { return index == 0 ? cpu : index == 1 && added ? added : gpu; }
void *ggml_backend_dev_by_name(const char *name) { return strcmp(name, "CPU") == 0 ? cpu : added; }
// clang-format on

void *ggml_backend_load(const char *path)
{
    void *registry = ((void *(*)(void))dlsym(dlopen(path, RTLD_NOW), "ggml_backend_init"))();
    added = registry ? ggml_backend_reg_dev_get(registry, NULL, 0, 0) : NULL;
    return registry;
}

/* Multiplies weights as llama.cpp would from a mapped file, on the added device if that wants them.
 */
void standin_run(void)
{
    enum { N = 16, K = 32 };
    static struct block blocks[N];
    float x[K] = {127}, y[N] = {0};
    for (size_t i = 0; i < N; i++)
        blocks[i] = (struct block){0x3C00, {2}};
    if (ggml_backend_dev_count() == 0 || has("idle"))
        return;
    struct context context = {0};
    struct tensor *w = ggml_new_tensor_2d(&context, 8, K, N),
                  *product = ggml_mul_mat(&context, w, ggml_new_tensor_2d(&context, 0, K, 1));
    strcpy(w->name, "blk.0.ffn_up.weight");
    w->data = blocks;
    product->src[1]->data = x;
    product->data = y;
    ggml_graph_add_node(&context.graph, product);
    w->buffer = added ? ggml_backend_dev_buffer_from_host_ptr(added, blocks, sizeof blocks, 0)
                      : cpu_allocate(cpu_type, 1);
    ggml_backend_buffer_set_usage(w->buffer);
    const bool is_wanted =
        added && (uint8_t)(uintptr_t)ggml_backend_dev_supports_op(added, product, 0, 0);
    void *backend = ggml_backend_dev_init(is_wanted ? added : cpu, NULL, 0, 0);
    ggml_backend_dev_supports_op(BACKEND(backend, BACKEND_DEVICE), product, 0, 0);
    for (int pass = 0; pass < 2; pass++)
        ggml_backend_graph_compute(backend, &context.graph, 0, 0);
    printf("%g on %s\n", (double)y[N - 1], is_wanted ? "ours" : "the CPU");
    ggml_backend_free(backend, NULL, 0, 0);
    ggml_backend_buffer_free(w->buffer);
}
