#include "bench/backends/accelerator/trial.h"

#include <math.h>

#include "bench/backends/accelerator/buffer.h"
#include "kernels/types.h"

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
bool trial_product(struct ggml_backend_device *device, struct qb_error *error)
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
