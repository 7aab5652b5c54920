/* What ggml calls a backend: the object that computes graphs, one for each llama.cpp context. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_STREAM_H
#define QB_BENCH_BACKENDS_ACCELERATOR_STREAM_H

#include "bench/backends/accelerator/tables.h"

struct stream;

/* Its device is a copy of this one, with the stream as context. NULL, after saying why, if the
 * plug-in does not open. */
struct ggml_backend *stream_open(const struct ggml_backend_device *device);
void stream_set_threads(struct ggml_backend *backend, int threads);
void stream_set_abort(struct ggml_backend *backend, bool (*aborts)(void *), void *argument);

/* The answer to the scheduler, for a node of FLASH_ATTN_EXT. */
bool stream_takes_attention(struct stream *stream, const struct ggml_tensor *node);

#endif
