#include "bench/backends/accelerator/buffer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/accelerator/nodes.h"
#include "bench/backends/accelerator/pages.h"
#include "bench/backends/accelerator/say.h"
#include "bench/backends/accelerator/weights.h"
#include "kernels/memory.h"

/* A buffer's context. Both places are as large as it is, and take memory only where they are used.
 */
struct store {
    uint8_t *plain;
    uint8_t *room; /* NULL if `plain` is llama.cpp's mapping */
    size_t size;
    bool is_written;
};

struct ggml_backend_buffer_type offered_buffer_type;
static struct ggml_backend_buffer_type real_buffer_type;
static atomic_size_t buffer_count;
static atomic_bool any_is_awaited;

static const struct ggml_backend_buffer_type *type_of(const struct ggml_tensor *whole)
{
    return whole->buffer ? ggml_backend_buffer_get_type(whole->buffer) : NULL;
}

static struct weights *find_weights(const struct ggml_tensor *view)
{
    return type_of(whole_of(view)) == &real_buffer_type ? whole_of(view)->extra : NULL;
}

/* The lock is held. */
static struct weights *make_weights(const struct ggml_tensor *tensor)
{
    if (tensor->extra)
        return tensor->extra;
    const struct store *store = context_of(tensor->buffer);
    struct weights *weights = or_abort(malloc(sizeof *weights));
    *weights = (struct weights){all_weights, *tensor, .is_mapped = !store->room};
    if (store->room)
        weights->room = store->room + ((uint8_t *)tensor->data - store->plain);
    ((struct ggml_tensor *)tensor)->extra = all_weights = weights;
    return weights;
}

/* ---- For the rest of the backend ---- */

bool buffer_type_is_ours(const struct ggml_backend_buffer_type *type)
{
    return type == &real_buffer_type || type == &offered_buffer_type;
}

bool buffer_any_exists(void)
{
    return buffer_count > 0;
}

bool buffer_has(const struct ggml_tensor *tensor)
{
    return buffer_type_is_ours(type_of(whole_of(tensor)));
}

bool buffer_holds_weights(const struct ggml_tensor *tensor)
{
    return !tensor->view_src && type_of(tensor) == &real_buffer_type &&
           ggml_backend_buffer_get_usage(tensor->buffer) == GGML_BACKEND_BUFFER_USAGE_WEIGHTS &&
           ggml_is_contiguous(tensor);
}

void buffer_expect_product(const struct ggml_tensor *tensor)
{
    pthread_mutex_lock(&weights_lock);
    struct weights *weights = make_weights(tensor);
    if (!weights->room && !weights->is_declined)
        any_is_awaited = weights->is_awaited = true;
    pthread_mutex_unlock(&weights_lock);
}

void buffer_repack_mapped(size_t bytes_to_come)
{
    if (!any_is_awaited)
        return;
    pthread_mutex_lock(&weights_lock);
    weights_repack_awaited(bytes_to_come);
    any_is_awaited = false;
    pthread_mutex_unlock(&weights_lock);
}

void *const *buffer_prepared(const struct ggml_tensor *tensor)
{
    pthread_mutex_lock(&weights_lock);
    struct weights *weights = make_weights(tensor);
    if (!weights->matrices.count && !weights->is_declined) {
        weights->is_awaited = !weights->room;
        if (weights->is_awaited) /* no scheduler has announced it */
            weights_repack_awaited(0);
        else
            weights_prepare(weights, tensor->data);
    }
    weights->is_multiplied = true;
    void *const *prepared = weights->matrices.prepared;
    pthread_mutex_unlock(&weights_lock);
    return prepared;
}

void buffer_read(const struct ggml_tensor *tensor, void *out, size_t offset, size_t size)
{
    const uint8_t *from = (const uint8_t *)tensor->data + offset;
    pthread_mutex_lock(&weights_lock);
    const struct weights *weights = find_weights(tensor);
    if (weights)
        weights_read(weights, (size_t)(from - (uint8_t *)weights->tensor.data), size, out);
    else
        memcpy(out, from, size);
    pthread_mutex_unlock(&weights_lock);
}

/* What was prepared in vain is released, so that it is not kept twice. */
void buffer_expose(const struct ggml_tensor *tensor, bool for_writing)
{
    if (!buffer_holds_weights(whole_of(tensor)) && !find_weights(tensor))
        return;
    pthread_mutex_lock(&weights_lock);
    struct weights *weights = make_weights(whole_of(tensor));
    if (for_writing || !weights->is_mapped) {
        weights_make_plain(weights);
        if (for_writing || !weights->is_multiplied)
            weights_unprepare(weights);
        weights->is_exposed = !for_writing;
    }
    pthread_mutex_unlock(&weights_lock);
}

struct holdings buffer_holdings(void)
{
    struct holdings held = {0};
    pthread_mutex_lock(&weights_lock);
    for (const struct weights *weights = all_weights; weights; weights = weights->next) {
        held.tensors += weights->matrices.count > 0;
        held.bytes += weights->matrices.count ? ggml_nbytes(&weights->tensor) : 0;
        held.paged_bytes += weights->is_paged ? ggml_nbytes(&weights->tensor) : 0;
    }
    pthread_mutex_unlock(&weights_lock);
    return held;
}

/* ---- For ggml ---- */

/* After a write of a part, the tensor is prepared when it is next multiplied. llama.cpp locks only
 * host buffers, and has done so by now if it was asked to. */
static void set_tensor(struct ggml_backend_buffer *buffer, struct ggml_tensor *tensor,
                       const void *data, size_t offset, size_t size)
{
    struct store *store = context_of(buffer);
    if (!store->room || !buffer_holds_weights(tensor) || size != ggml_nbytes(tensor)) {
        buffer_expose(tensor, true);
        memcpy((uint8_t *)tensor->data + offset, data, size);
        return;
    }
    pthread_mutex_lock(&weights_lock);
    if (!store->is_written && pages_locked_bytes())
        pages_lock(store->room, store->size);
    store->is_written = true;
    weights_overwrite(make_weights(tensor), data);
    pthread_mutex_unlock(&weights_lock);
}

static void memset_tensor(struct ggml_backend_buffer *buffer, struct ggml_tensor *tensor,
                          uint8_t value, size_t offset, size_t size)
{
    (void)buffer;
    buffer_expose(tensor, true);
    memset((uint8_t *)tensor->data + offset, value, size);
}

static void get_tensor(struct ggml_backend_buffer *buffer, const struct ggml_tensor *tensor,
                       void *data, size_t offset, size_t size)
{
    (void)buffer;
    buffer_read(tensor, data, offset, size);
}

static enum ggml_status init_tensor(struct ggml_backend_buffer *buffer, struct ggml_tensor *tensor)
{
    (void)buffer;
    tensor->extra = NULL;
    return GGML_STATUS_SUCCESS;
}

static void *get_base(struct ggml_backend_buffer *buffer)
{
    return ((struct store *)context_of(buffer))->plain;
}

static void clear(struct ggml_backend_buffer *buffer, uint8_t value)
{
    const struct store *store = context_of(buffer);
    pthread_mutex_lock(&weights_lock);
    for (struct weights *weights = all_weights; weights; weights = weights->next)
        if (weights->tensor.buffer == buffer)
            weights_unprepare(weights);
    memset(store->plain, value, store->size);
    pthread_mutex_unlock(&weights_lock);
}

static void free_buffer(struct ggml_backend_buffer *buffer)
{
    struct store *store = context_of(buffer);
    pthread_mutex_lock(&weights_lock);
    for (struct weights **link = &all_weights, *weights; (weights = *link);) {
        if (weights->tensor.buffer != buffer) {
            link = &weights->next;
            continue;
        }
        *link = weights->next;
        matrices_release(&weights->matrices);
        if (weights->is_mapped)
            pages_free(weights->room, ggml_nbytes(&weights->tensor));
        free(weights);
    }
    pthread_mutex_unlock(&weights_lock);
    if (store->room) {
        pages_free(store->plain, store->size);
        pages_free(store->room, store->size);
    }
    free(store);
    buffer_count--;
}

static struct ggml_backend_buffer *make_buffer(struct store store)
{
    struct ggml_table functions = {{[BUFFER_FREE] = free_buffer,
                                    [BUFFER_BASE] = get_base,
                                    [BUFFER_INIT_TENSOR] = init_tensor,
                                    [BUFFER_MEMSET] = memset_tensor,
                                    [BUFFER_SET] = set_tensor,
                                    [BUFFER_GET] = get_tensor}};
    functions.slots[layout.buffer.clear] = clear;
    struct store *kept = or_abort(malloc(sizeof *kept));
    *kept = store;
    buffer_count++;
    return ggml_backend_buffer_init(&real_buffer_type, functions, kept, store.size);
}

struct ggml_backend_buffer *buffer_wrap(void *mapping, size_t size)
{
    return make_buffer((struct store){mapping, .size = size});
}

static struct ggml_backend_buffer *allocate(struct ggml_backend_buffer_type *type, size_t size)
{
    (void)type;
    const struct store store = {pages_reserve(size), pages_reserve_room(size), .size = size};
    if (store.plain && store.room)
        return make_buffer(store);
    pages_free(store.plain, size);
    pages_free(store.room, size);
    return NULL;
}

static size_t get_alignment(void)
{
    return QB_CACHE_LINE;
}

static bool is_host(const struct ggml_backend_buffer_type *type)
{
    return type == &offered_buffer_type;
}

void buffer_create_types(struct ggml_backend_device *device)
{
    struct ggml_table table = {{[TYPE_NAME] = our_name, [TYPE_ALLOCATE] = allocate}};
    table.slots[layout.type.alignment] = get_alignment;
    table.slots[layout.type.is_host] = is_host;
    table.slots[layout.type.slots] = device;
    offered_buffer_type.table = real_buffer_type.table = table;
}
