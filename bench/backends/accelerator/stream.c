#include "bench/backends/accelerator/stream.h"

#include <stdlib.h>

#include "bench/backends/accelerator/attention.h"
#include "bench/backends/accelerator/buffer.h"
#include "bench/backends/accelerator/nodes.h"
#include "bench/backends/accelerator/notice.h"
#include "bench/backends/accelerator/say.h"
#include "bench/backends/accelerator/walk.h"

struct stream {
    struct ggml_backend backend; /* first, so that it leads back to its stream */
    struct ggml_backend_device twin;
    struct trials trials;
    bool attends; /* it has agreed to */
    struct walker walker;
};

static struct stream *stream_of(struct ggml_backend *backend)
{
    return (struct stream *)backend;
}

bool stream_takes_attention(struct stream *stream, const struct ggml_tensor *node)
{
    struct qb_attention attention;
    struct qb_attention_plan plan;
    const bool takes = !may_be_trial(&stream->trials, node) && is_in_host_memory(node->src[1]) &&
                       is_in_host_memory(node->src[2]) &&
                       walk_plans_attention(&stream->walker, node, &attention, &plan);
    stream->attends |= takes;
    return takes;
}

/* The graph's own buffer takes memory only as it is used, which it has yet to be. */
static size_t bytes_to_come(struct ggml_tensor *const *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (nodes[i]->buffer && !nodes[i]->view_src)
            return ggml_backend_buffer_get_size(nodes[i]->buffer);
    return 0;
}

static enum ggml_status compute(struct ggml_backend *backend, struct ggml_cgraph *graph)
{
    struct stream *stream = stream_of(backend);
    struct ggml_tensor *const *nodes = ggml_graph_nodes(graph);
    const size_t count = (size_t)ggml_graph_n_nodes(graph);
    stream->trials.are_over = true;
    buffer_repack_mapped(bytes_to_come(nodes, count));
    notice_give(stream->attends);
    struct qb_error error;
    const enum ggml_status status = walk_graph(&stream->walker, nodes, count, &error);
    if (status == GGML_STATUS_FAILED)
        say("%s", error.message);
    return status;
}

static void optimize(struct ggml_backend *backend, struct ggml_cgraph *graph)
{
    (void)backend;
    join_siblings(ggml_graph_nodes(graph), (size_t)ggml_graph_n_nodes(graph));
}

static void close_stream(struct ggml_backend *backend)
{
    walker_close(&stream_of(backend)->walker);
    free(backend);
}

struct ggml_backend *stream_open(const struct ggml_backend_device *device)
{
    static const uint8_t guid[] = {0x71, 0x62, 0x5e, 0x0c, 0x93, 0xd4, 0x4a, 0x17,
                                   0xb8, 0x2f, 0x6a, 0xe1, 0x35, 0xc9, 0x70, 0x8d};
    struct qb_error error = {"out of memory"};
    struct stream *stream = aligned_alloc(alignof(struct stream), sizeof *stream);
    if (stream)
        *stream = (struct stream){
            {guid, {{[BACKEND_NAME] = our_name, [BACKEND_FREE] = close_stream}}}, .twin = *device};
    if (!stream || !walker_open(&stream->walker, &error)) {
        say("%s", error.message);
        free(stream);
        return NULL;
    }
    const void **slots = stream->backend.table.slots;
    slots[layout.backend.compute] = compute;
    if (layout.backend.optimize)
        slots[layout.backend.optimize] = optimize;
    slots[layout.backend.slots] = &stream->twin;
    stream->twin.context = stream;
    stream_set_threads(&stream->backend, 0);
    return &stream->backend;
}

void stream_set_threads(struct ggml_backend *backend, int threads)
{
    stream_of(backend)->walker.crew.threads = threads > 0 ? threads : GGML_DEFAULT_N_THREADS;
}

void stream_set_abort(struct ggml_backend *backend, bool (*aborts)(void *), void *argument)
{
    stream_of(backend)->walker.aborts = aborts;
    stream_of(backend)->walker.abort_argument = argument;
}
