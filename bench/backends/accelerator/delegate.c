#include "bench/backends/accelerator/delegate.h"

#include "bench/backends/accelerator/nodes.h"

bool delegate_open(struct delegate *delegate, struct qb_error *error)
{
    const size_t bytes = ggml_graph_overhead_custom(DELEGATE_CAPACITY, false);
    *delegate =
        (struct delegate){.cpu = ggml_backend_dev_init(cpu_device(), NULL),
                          .context = ggml_init((struct ggml_init_params){bytes, NULL, true})};
    *(void **)&delegate->set_threads = cpu_function("ggml_backend_set_n_threads");
    if (!delegate->cpu || !delegate->context || !delegate->set_threads)
        return qb_fail(error, "ggml's CPU backend does not open");
    delegate->queue = ggml_new_graph_custom(delegate->context, DELEGATE_CAPACITY, false);
    return true;
}

void delegate_close(struct delegate *delegate)
{
    ggml_backend_free(delegate->cpu);
    ggml_free(delegate->context);
}

/* A node that writes into a cache has the whole cache's shape, so its source tells its work. */
bool is_heavy(const struct ggml_tensor *node)
{
    enum { LIGHT_ELEMENTS = 1 << 15 };
    const enum operation operation = operation_of(node);
    if (operation != OP_GLUE && operation != OP_GET_ROWS && !is_hinted(node))
        return true;
    return elements_of(node->view_src ? node->src[0] : node) > LIGHT_ELEMENTS;
}

void delegate_add(struct delegate *delegate, struct ggml_tensor *node)
{
    ggml_graph_add_node(delegate->queue, node);
    delegate->queued++;
    delegate->needs_threads |= is_heavy(node);
}

bool delegate_flush(struct delegate *delegate, int threads, struct qb_error *error)
{
    if (!delegate->queued)
        return true;
    delegate->set_threads(delegate->cpu, delegate->needs_threads ? threads : 1);
    const bool computed =
        ggml_backend_graph_compute(delegate->cpu, delegate->queue) == GGML_STATUS_SUCCESS ||
        qb_fail(error, "ggml's CPU backend cannot compute %s",
                ggml_graph_nodes(delegate->queue)[0]->name);
    ggml_graph_clear(delegate->queue);
    delegate->queued = 0;
    delegate->needs_threads = false;
    return computed;
}
