/* The part of ggml's public interface that we use. It is declared here and found at run time, so
 * that one build serves whichever ggml a program has. probe.c holds that ggml to these lines. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_IMPORTS_H
#define QB_BENCH_BACKENDS_ACCELERATOR_IMPORTS_H

#include <stddef.h>
#include <stdint.h>

#include "kernels/error.h"

struct ggml_backend;
struct ggml_backend_buffer;
struct ggml_backend_buffer_type;
struct ggml_backend_dev_props;
struct ggml_backend_device;
struct ggml_backend_reg;
struct ggml_cgraph;
struct ggml_context;

enum { GGML_MAX_SRC = 10, GGML_OP_PARAMS = 16, GGML_DEFAULT_N_THREADS = 4 };
enum { GGML_TENSOR_FLAG_INPUT = 1, GGML_TENSOR_FLAG_COMPUTE = 16 };
enum { GGML_BACKEND_BUFFER_USAGE_WEIGHTS = 1 };
enum ggml_status { GGML_STATUS_FAILED = -1, GGML_STATUS_SUCCESS, GGML_STATUS_ABORTED };

struct ggml_tensor {
    uint32_t type; /* GGUF's id */
    struct ggml_backend_buffer *buffer;
    int64_t ne[4]; /* extents */
    size_t nb[4];  /* strides, in bytes */
    uint32_t op;   /* numbered differently from release to release */
    int32_t op_params[GGML_OP_PARAMS];
    int32_t flags;
    struct ggml_tensor *src[GGML_MAX_SRC];
    struct ggml_tensor *view_src;
    size_t view_offs;
    void *data;
    char name[64];
    void *extra;
    char padding[8];
};

struct ggml_init_params {
    size_t mem_size;
    void *mem_buffer;
    bool no_alloc;
};

struct ggml_type_traits {
    const char *type_name;
    int64_t blck_size, blck_size_interleave;
    size_t type_size;
    bool is_quantized;
    void (*to_float)(const void *blocks, float *values, int64_t count);
};

/* A table of functions of any release, with room to spare. ggml takes one by value, and reads as
 * much of it as it knows. */
struct ggml_table {
    const void *slots[32];
};

// clang-format off
#define GGML_IMPORTS(F) \
    F(const char *, ggml_version, void) \
    F(const char *, ggml_op_name, uint32_t op) \
    F(const struct ggml_type_traits *, ggml_get_type_traits, uint32_t type) \
    F(struct ggml_context *, ggml_init, struct ggml_init_params parameters) \
    F(void, ggml_free, struct ggml_context *context) \
    F(size_t, ggml_tensor_overhead, void) \
    F(struct ggml_tensor *, ggml_new_tensor_2d, struct ggml_context *context, uint32_t type, int64_t k, int64_t n) \
    F(struct ggml_tensor *, ggml_view_tensor, struct ggml_context *context, struct ggml_tensor *whole) \
    F(struct ggml_tensor *, ggml_mul_mat, struct ggml_context *context, struct ggml_tensor *w, struct ggml_tensor *x) \
    F(const char *, ggml_get_name, const struct ggml_tensor *tensor) \
    F(size_t, ggml_nbytes, const struct ggml_tensor *tensor) \
    F(bool, ggml_is_contiguous, const struct ggml_tensor *tensor) \
    F(size_t, ggml_graph_overhead_custom, size_t nodes, bool gradients) \
    F(struct ggml_cgraph *, ggml_new_graph_custom, struct ggml_context *context, size_t nodes, bool gradients) \
    F(void, ggml_build_forward_expand, struct ggml_cgraph *graph, struct ggml_tensor *node) \
    F(void, ggml_graph_add_node, struct ggml_cgraph *graph, struct ggml_tensor *node) \
    F(void, ggml_graph_clear, struct ggml_cgraph *graph) \
    F(int, ggml_graph_n_nodes, struct ggml_cgraph *graph) \
    F(struct ggml_tensor **, ggml_graph_nodes, struct ggml_cgraph *graph) \
    F(size_t, ggml_backend_dev_count, void) \
    F(struct ggml_backend_device *, ggml_backend_dev_get, size_t index) \
    F(struct ggml_backend_device *, ggml_backend_dev_by_name, const char *name) \
    F(int, ggml_backend_dev_type, struct ggml_backend_device *device) \
    F(void, ggml_backend_dev_get_props, struct ggml_backend_device *device, struct ggml_backend_dev_props *properties) \
    F(struct ggml_backend_reg *, ggml_backend_dev_backend_reg, struct ggml_backend_device *device) \
    F(void *, ggml_backend_reg_get_proc_address, struct ggml_backend_reg *registry, const char *name) \
    F(bool, ggml_backend_dev_supports_op, struct ggml_backend_device *device, const struct ggml_tensor *node) \
    F(struct ggml_backend *, ggml_backend_dev_init, struct ggml_backend_device *device, const char *parameters) \
    F(enum ggml_status, ggml_backend_graph_compute, struct ggml_backend *backend, struct ggml_cgraph *graph) \
    F(void, ggml_backend_free, struct ggml_backend *backend) \
    F(struct ggml_backend_buffer_type *, ggml_backend_cpu_buffer_type, void) \
    F(const char *, ggml_backend_buft_name, struct ggml_backend_buffer_type *type) \
    F(bool, ggml_backend_buft_is_host, struct ggml_backend_buffer_type *type) \
    F(struct ggml_backend_device *, ggml_backend_buft_get_device, struct ggml_backend_buffer_type *type) \
    F(struct ggml_backend_buffer *, ggml_backend_buft_alloc_buffer, struct ggml_backend_buffer_type *type, size_t size) \
    F(struct ggml_backend_buffer *, ggml_backend_buffer_init, struct ggml_backend_buffer_type *type, struct ggml_table functions, void *context, size_t size) \
    F(struct ggml_backend_buffer_type *, ggml_backend_buffer_get_type, struct ggml_backend_buffer *buffer) \
    F(size_t, ggml_backend_buffer_get_size, struct ggml_backend_buffer *buffer) \
    F(void *, ggml_backend_buffer_get_base, struct ggml_backend_buffer *buffer) \
    F(int, ggml_backend_buffer_get_usage, struct ggml_backend_buffer *buffer) \
    F(void, ggml_backend_buffer_set_usage, struct ggml_backend_buffer *buffer, int usage) \
    F(void, ggml_backend_buffer_free, struct ggml_backend_buffer *buffer) \
    F(void, ggml_backend_tensor_set, struct ggml_tensor *tensor, const void *data, size_t offset, size_t size)
// clang-format on

#define GGML_DECLARE(result, name, ...) extern result (*name)(__VA_ARGS__);
GGML_IMPORTS(GGML_DECLARE)

/* Sets those pointers to the functions of the ggml that the code at `caller` uses. */
bool imports_bind(const void *caller, struct qb_error *error);
/* Any other function of that ggml, or NULL. */
void *imports_find(const char *name);

struct ggml_backend_device *cpu_device(void);
/* One that the CPU backend offers by name, or NULL. */
void *cpu_function(const char *name);

#endif
