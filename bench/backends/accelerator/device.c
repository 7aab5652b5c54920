#include "bench/backends/accelerator/device.h"

#include <stdio.h>
#include <string.h>

#include "bench/backends/accelerator/buffer.h"
#include "bench/backends/accelerator/choice.h"
#include "bench/backends/accelerator/matrices.h"
#include "bench/backends/accelerator/nodes.h"
#include "bench/backends/accelerator/plugin.h"
#include "bench/backends/accelerator/say.h"
#include "bench/backends/accelerator/stream.h"
#include "kernels/layout.h"

/* A device has one type of buffer, but weights and activations want two. llama.cpp asks the device
 * that is registered where to put weights, and a stream's own device where to put its results. So
 * each stream has a twin of this one, whose buffer is the CPU's and whose context is the stream. */
static struct ggml_backend_device registered;

static bool cpu_supports(const struct ggml_tensor *node)
{
    return ggml_backend_dev_supports_op(cpu_device(), node);
}

static bool touches_our_buffer(const struct ggml_tensor *node)
{
    for (size_t i = 0; i < GGML_MAX_SRC; i++)
        if (node->src[i] && buffer_has(node->src[i]))
            return true;
    return buffer_has(node);
}

/* llama.cpp asks where to load a tensor by showing one operation on it, as if it were there. The
 * token embedding is often the head too, and would be loaded twice if only the head were ours. Less
 * than a panel of rows has to be interleaved for each product, which is slower than ggml.
 *
 * Any other question comes from ggml's device for split tensors, which hands over whole graphs. */
static bool wants_weights(const struct ggml_tensor *node)
{
    const struct ggml_tensor *w = node->src[0];
    if (!touches_our_buffer(node))
        return cpu_supports(node);
    return w &&
           (is_product(node) || (is_lookup(node) && strcmp(w->name, "token_embd.weight") == 0)) &&
           w->ne[1] >= QB_PANEL_ROWS && matrices_are_accepted(w) && !choice_leaves_weights(w);
}

/* Glue that we take is computed by ggml all the same, but no longer splits the graph. Its lookups
 * are not among it, so llama.cpp's own CPU backend still gets a node of each graph, and with it the
 * chance to apply the user's CPU mask and priority to the threads. */
static bool is_glue(const struct ggml_tensor *node)
{
    return (operation_of(node) == OP_GLUE || is_hinted(node)) && buffer_any_exists() &&
           cpu_supports(node);
}

/* The scheduler asks this. No other backend can work on our buffer, short of copying a tensor for
 * each use. Weights in another's buffer stay that one's, and those that are in none yet will be in
 * the stream's, as in ggml's own tests. */
static bool computes(struct stream *stream, const struct ggml_tensor *node)
{
    const struct ggml_tensor *w = node->src[0];
    const bool attends = operation_of(node) == OP_ATTENTION && stream_takes_attention(stream, node);
    if (is_product(node) && buffer_holds_weights(w))
        buffer_expect_product(w);
    if (touches_our_buffer(node))
        return cpu_supports(node);
    return attends || is_glue(node) ||
           (is_product(node) && !whole_of(w)->buffer && is_loose(w) && matrices_are_accepted(w));
}

static bool supports_op(struct ggml_backend_device *device, const struct ggml_tensor *node)
{
    return is_view(node) ||
           (device->context ? computes(device->context, node) : wants_weights(node));
}

static bool supports_buffer_type(struct ggml_backend_device *device,
                                 struct ggml_backend_buffer_type *type)
{
    (void)device;
    return buffer_type_is_ours(type) || ggml_backend_buft_is_host(type);
}

static struct ggml_backend_buffer_type *get_buffer_type(struct ggml_backend_device *device)
{
    return device->context ? ggml_backend_cpu_buffer_type() : &offered_buffer_type;
}

static struct ggml_backend_buffer *wrap(struct ggml_backend_device *device, void *memory,
                                        size_t size)
{
    (void)device;
    return buffer_wrap(memory, size);
}

static const char *get_description(void)
{
    static char description[160];
    if (!*description)
        snprintf(description, sizeof description, "%s %s", our_name(), plugin.title);
    return description;
}

/* It has none of its own. */
static void get_memory(struct ggml_backend_device *device, size_t *free, size_t *total)
{
    (void)device;
    *free = *total = 0;
}

static int get_type(void)
{
    return layout.accelerator;
}

/* The capabilities, whose layout has changed, are the CPU's: we too take mapped files. */
static void get_properties(struct ggml_backend_device *device,
                           struct ggml_backend_dev_props *properties)
{
    (void)device;
    ggml_backend_dev_get_props(cpu_device(), properties);
    properties->name = our_name();
    properties->description = get_description();
    properties->memory_free = properties->memory_total = 0;
    properties->type = get_type();
}

struct ggml_backend_device *device_create(struct ggml_backend_reg *registry)
{
    registered =
        (struct ggml_backend_device){{[DEVICE_NAME] = our_name,
                                      [DEVICE_DESCRIPTION] = get_description,
                                      [DEVICE_MEMORY] = get_memory,
                                      [DEVICE_TYPE] = get_type,
                                      [DEVICE_PROPERTIES] = get_properties,
                                      [DEVICE_OPEN] = stream_open,
                                      [DEVICE_BUFFER_TYPE] = get_buffer_type,
                                      [DEVICE_WRAP] = wrap,
                                      [DEVICE_SUPPORTS_OP] = supports_op,
                                      [DEVICE_SUPPORTS_BUFFER_TYPE] = supports_buffer_type},
                                     .registry = registry};
    buffer_create_types(&registered);
    return &registered;
}
