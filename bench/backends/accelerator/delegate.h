/* A CPU backend of our own, for the nodes of our graphs that ggml is to compute. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_DELEGATE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_DELEGATE_H

#include "bench/backends/accelerator/imports.h"

struct delegate {
    struct ggml_backend *cpu;
    void (*set_threads)(struct ggml_backend *cpu, int threads);
    struct ggml_context *context;
    struct ggml_cgraph *queue;
    size_t queued;
    bool needs_threads; /* a node in the queue is heavy */
};

enum { DELEGATE_CAPACITY = 32 };

/* Whether it failed or not, it is to be closed. */
bool delegate_open(struct delegate *delegate, struct qb_error *error);
void delegate_close(struct delegate *delegate);

/* Whether a node is worth starting threads for. */
bool is_heavy(const struct ggml_tensor *node);

/* The queue must not be full. */
void delegate_add(struct delegate *delegate, struct ggml_tensor *node);
/* Computes what is queued: on this thread alone and without OpenMP, unless a node is heavy. */
bool delegate_flush(struct delegate *delegate, int threads, struct qb_error *error);

#endif
