/* What `quantbench accelerate` and the library that it preloads agree on. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_PRELOAD_LAUNCH_H
#define QB_BENCH_BACKENDS_ACCELERATOR_PRELOAD_LAUNCH_H

/* From the programs' folder. The backend lies one folder above it. */
#define PRELOAD_PATH "../lib/quantbench/accelerator/preload.so"

/* This variable is "/proc/PID/fd/N": an empty memory file of this name, in the launched process.
 * Whichever process finds ggml writes to it, as the backend speaks for itself from then on. */
#define LAUNCH_VARIABLE "QUANTBENCH_LAUNCH"
#define LAUNCH_FILE "quantbench-launch"

/* Above the standard streams, and those that shell scripts use. */
enum { FIRST_SPARE_DESCRIPTOR = 10 };

#endif
