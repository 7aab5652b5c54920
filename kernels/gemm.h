/* The GEMM driver: loops, blocking, threads and scratch memory, for every type and tier. */
#ifndef QB_KERNELS_GEMM_H
#define QB_KERNELS_GEMM_H

#include "kernels/tier.h"

/* How weights are fetched from memory. What is fastest depends on the CPU; the bits of the result
 * do not depend on it. qb_kernel_init() sets what suits most CPUs. */
struct qb_fetch {
    size_t streams;     /* distant panels that one token reads in step: 1 to QB_MAX_STREAMS */
    size_t lead;        /* how many bytes ahead of them it prefetches; 0 leaves that to the CPU */
    size_t direct_lead; /* the same for a few tokens, which always prefetch */
    size_t batch_bytes; /* of packed x, that meet each strip of weights; 0 to go by the caches */
};

/* Everything that decides how a product is computed. Its bits depend neither on the thread count
 * nor on the members from `l1_bytes` on, which the caller may set after qb_kernel_init(). */
struct qb_kernel {
    const struct qb_tier *tier;
    const struct qb_type *type;
    const struct qb_type *twin; /* whose method it uses: `type`, unless the layout is `nbits` */
    enum qb_activations activations;
    enum qb_layout layout;
    struct qb_method method;
    const struct qb_nbits_kernels *nbits;
    size_t l1_bytes, l2_bytes; /* of one core */
    size_t numa_nodes; /* that the threads take turns on; 1 unless the caller knows better */
    struct qb_fetch fetch;
};

/* Scratch memory that grows to fit. Zero it before its first use, and free() `memory` at the end.
 */
struct qb_workspace {
    void *memory;
    size_t bytes;
    const void *plan; /* during qb_gemm_in_team() */
};

/* int8 for a tuned packed type, else f32. */
enum qb_activations qb_default_activations(const struct qb_type *type);

/* The type whose micro-kernels multiply `type` in `layout`. */
const struct qb_type *qb_twin_type(const struct qb_type *type, enum qb_layout layout);

/* Fails only for int8 activations with a type that has no integer kernel. */
bool qb_kernel_init(struct qb_kernel *kernel, const struct qb_tier *tier,
                    const struct qb_type *type, enum qb_activations activations,
                    enum qb_layout layout, struct qb_error *error);

/* What the kernel takes for `fetch.batch_bytes`. */
size_t qb_kernel_batch_bytes(const struct qb_kernel *kernel);

/* The micro-kernel that m tokens run on, such as "gemm_q4_0_int8_4x16_avx2". */
void qb_kernel_name(const struct qb_kernel *kernel, size_t m, char *name, size_t size);

/* y[m][n] = x[m][k] * weights^T, both dense. Refuses weights of another type or layout than the
 * kernel's. Allocates only when the workspace has to grow. */
bool qb_gemm(const struct qb_kernel *kernel, const struct qb_tensor *weights, const float *x,
             size_t m, float *y, size_t threads, struct qb_workspace *workspace,
             struct qb_error *error);

/* The arguments of one qb_gemm(). */
struct qb_gemm_job {
    const struct qb_kernel *kernel;
    const struct qb_tensor *weights;
    const float *x;
    size_t m;
    float *y;
};

enum { QB_MAX_GEMM_JOBS = 16 };

/* Up to that many products, with the bits that each has alone. No y may overlap an x or another y.
 * The threads start once, and neighbours with the same x and type pack it once. */
bool qb_gemm_all(const struct qb_gemm_job *jobs, size_t count, size_t threads,
                 struct qb_workspace *workspace, struct qb_error *error);

/* One of the threads that the caller has running. */
struct qb_member {
    size_t thread, threads;
    void (*wait)(void *barrier); /* returns once every thread has called it */
    void *barrier;
};

/* The same on those threads, which all call it with one workspace. Only thread 0 reads the jobs,
 * and only it can fail. */
bool qb_gemm_in_team(const struct qb_gemm_job *jobs, size_t count, const struct qb_member *member,
                     struct qb_workspace *workspace, struct qb_error *error);

#endif
