/* ggml's private interface for backends: five kinds of object, each with a table of functions.
 * Three of the tables have grown from release to release, in the middle too. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_TABLES_H
#define QB_BENCH_BACKENDS_ACCELERATOR_TABLES_H

#include "bench/backends/accelerator/imports.h"

/* The slots that we fill, where they are the same in every release. */
enum { REG_NAME, REG_DEVICE_COUNT, REG_DEVICE, REG_PROC_ADDRESS, REG_SLOTS };
enum {
    DEVICE_NAME,
    DEVICE_DESCRIPTION,
    DEVICE_MEMORY,
    DEVICE_TYPE,
    DEVICE_PROPERTIES,
    DEVICE_OPEN,
    DEVICE_BUFFER_TYPE,
    DEVICE_WRAP = 8,
    DEVICE_SUPPORTS_OP,
    DEVICE_SUPPORTS_BUFFER_TYPE,
    DEVICE_SLOTS = 15
};
enum { TYPE_NAME, TYPE_ALLOCATE };
enum { BUFFER_FREE, BUFFER_BASE, BUFFER_INIT_TENSOR, BUFFER_MEMSET, BUFFER_SET, BUFFER_GET };
enum { BACKEND_NAME, BACKEND_FREE };

/* The others, and the lengths of the tables. */
struct layout {
    int interface;   /* ggml's number for it, which more than one layout may have */
    int accelerator; /* the type of a device that works beside the CPU */
    struct {
        size_t alignment, is_host, slots;
    } type;
    struct {
        size_t clear, slots;
    } buffer;
    struct {
        size_t compute, optimize, slots; /* `optimize` is 0 where there is none */
    } backend;
    bool marks_nodes; /* only those with GGML_TENSOR_FLAG_COMPUTE are to be computed */
};

extern struct layout layout; /* as probe_ggml() found it */

struct ggml_backend_reg {
    int interface;
    const void *slots[REG_SLOTS];
    void *context;
};

struct ggml_backend_device {
    const void *slots[DEVICE_SLOTS];
    struct ggml_backend_reg *registry;
    void *context;
};

/* After its slots comes its device. */
struct ggml_backend_buffer_type {
    struct ggml_table table;
};

/* After its slots come its type, its context and its size. */
enum { AFTER_SLOTS_CONTEXT = 1, AFTER_SLOTS_SIZE };

static inline void *context_of(const struct ggml_backend_buffer *buffer)
{
    return ((void *const *)buffer)[layout.buffer.slots + AFTER_SLOTS_CONTEXT];
}

/* After its slots comes its device. */
struct ggml_backend {
    const uint8_t *guid;
    struct ggml_table table;
};

/* How a device's properties start. */
struct ggml_backend_dev_props {
    const char *name, *description;
    size_t memory_free, memory_total;
    int type;
};

#endif
