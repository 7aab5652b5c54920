/* The ggml device: which operations and buffers are ours. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_DEVICE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_DEVICE_H

#include "bench/backends/accelerator/tables.h"

/* Sets the device up, and returns it. */
struct ggml_backend_device *device_create(struct ggml_backend_reg *registry);

#endif
