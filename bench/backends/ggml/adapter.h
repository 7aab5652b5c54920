/* What the products of adapter.c share with attention.c. */
#ifndef QB_BENCH_BACKENDS_GGML_ADAPTER_H
#define QB_BENCH_BACKENDS_GGML_ADAPTER_H

#include "bench/backends/ggml/flavour.h"

#ifndef QB_IK
#include <ggml-cpu.h>
#endif

struct context {
    const struct qb_host *host;
    bool may_repack;
    struct ggml_threadpool *pool;
    int pool_threads;
    void *work;
    size_t work_bytes;
};

/* What is made in a `buffer` of the caller's outlives the ggml_context. */
struct ggml_context *adapter_new_memory(void *buffer, size_t bytes);
struct ggml_cplan adapter_plan_graph(struct ggml_cgraph *graph, int threads);
/* The plan has its work buffer already. */
enum qb_status adapter_compute(struct context *context, struct ggml_cgraph *graph,
                               struct ggml_cplan *plan, int threads);

enum qb_status adapter_plan_attention(void *handle, const struct qb_attention *attention,
                                      int threads, struct qb_attention_plan *plan);
enum qb_status adapter_attend(void *handle, const struct qb_attention *attention, void *scratch,
                              int threads);

#endif
