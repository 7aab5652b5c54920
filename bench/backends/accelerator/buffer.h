/* The buffers in which llama.cpp keeps the weights that we multiply: memory of our own, or a range
 * of the file that it has mapped.
 *
 * They do not say that they are host memory, so ggml reads and writes them only through their
 * functions, and gives no other backend an address in them. Repacked bytes thus never reach code
 * that expects plain blocks. Every function here is thread-safe. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_BUFFER_H
#define QB_BENCH_BACKENDS_ACCELERATOR_BUFFER_H

#include "bench/backends/accelerator/tables.h"

/* The type to ask for. It does claim host memory, and the buffers that it makes have another. Only
 * the empty stand-ins of llama.cpp's --fit keep this one, which makes it count them as RAM. */
extern struct ggml_backend_buffer_type offered_buffer_type;

void buffer_create_types(struct ggml_backend_device *device);
bool buffer_type_is_ours(const struct ggml_backend_buffer_type *type);
struct ggml_backend_buffer *buffer_wrap(void *mapping, size_t size);
bool buffer_any_exists(void);

/* Whether a tensor or a view lies in a buffer of either type. */
bool buffer_has(const struct ggml_tensor *tensor);
/* Whether it is a whole tensor in a real buffer of weights. */
bool buffer_holds_weights(const struct ggml_tensor *tensor);

/* Mapped weights are repacked only if they will be multiplied, and together, once the context has
 * taken its memory. */
void buffer_expect_product(const struct ggml_tensor *tensor);
void buffer_repack_mapped(size_t bytes_to_come);

/* The matrices of weights as the plug-in prepared them, in order; NULL if it declined, or they are
 * paged. They last until the tensor is written. */
void *const *buffer_prepared(const struct ggml_tensor *tensor);

/* Copies plain bytes out of a tensor or a view in one of our buffers. */
void buffer_read(const struct ggml_tensor *tensor, void *out, size_t offset, size_t size);

/* Puts plain blocks at the `data` of any tensor or view, for code that reads or writes them. */
void buffer_expose(const struct ggml_tensor *tensor, bool for_writing);

struct holdings {
    size_t tensors, bytes; /* that are prepared */
    size_t paged_bytes;
};

struct holdings buffer_holdings(void);

#endif
