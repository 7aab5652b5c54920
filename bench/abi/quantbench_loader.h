/* The interface through which quantbench-load checks, times and profiles a model loader.
 *
 * A loader is a shared library that exports qb_loader_entry(). This header is all that it needs:
 *
 *     cc -O2 -shared -fPIC -I bench/abi mine.c -o mine.so
 *     quantbench-load --backends native,./mine.so
 *
 * It runs in a process of its own, and is called from one thread. Each struct starts with its size
 * as its writer knew it, so that fields can be appended. */
#ifndef QUANTBENCH_LOADER_H
#define QUANTBENCH_LOADER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* UNSUPPORTED skips the row. FAILED rejects it, as a wrong tensor, a crash or a hang does. */
enum qb_load_status { QB_LOAD_OK, QB_LOAD_UNSUPPORTED, QB_LOAD_FAILED };

/* Where the host found a tensor. A loader with a GGUF parser of its own does not need this. */
struct qb_stored_tensor {
    uint32_t size;
    uint32_t type; /* GGUF's id; a foreign layout under a reused id gets one from 0x10000 up */
    const char *name;
    size_t shard;    /* an index into `paths` */
    uint64_t offset; /* from the start of that file */
    size_t bytes, elements;
};

/* Valid until release(). */
struct qb_load_request {
    uint32_t size;
    const char *const *paths; /* the file, or all of its shards in order */
    size_t path_count;
    const struct qb_stored_tensor *const *tensors; /* in the order of the files' tables */
    size_t tensor_count;
    int big_endian; /* whether the payloads are */

    const char *policy; /* one of the loader's `policies` */
    const char *target; /* "cpu", or "device" for one that reads blocks as GGUF has them */
    int threads;        /* the process is confined to as many CPUs */

    /* May be called from any thread, to say which of `tensors` it works on from now, so that the
     * profile can name the one at the peak. */
    void (*on_tensor)(size_t index);

    char *message; /* a call that does not return QB_LOAD_OK says why here */
    size_t message_size;
};

/* Preset by the host to what the policy calls for. Most loaders set only `data` and `bytes`. */
struct qb_tensor_view {
    uint32_t size;
    uint32_t type; /* the stored type, or F32, F16 or BF16 under the policy of that name */
    /* "rows"; under `repack` a loader may give "blocks", "panels" or "ordered". Under `nbits` a
     * packed tensor is "nbits": one block, as docs/files.md describes. */
    const char *layout;
    const void *data; /* at any alignment, and valid until release() */
    size_t bytes;
};

struct qb_loader {
    uint32_t size;
    const char *name, *version;
    const char *policies; /* those it offers, from "packed,mmap,repack,nbits,f32,f16,bf16" */

    /* Timed, and in another pass profiled: from the paths to tensors that are ready for use. */
    enum qb_load_status (*load)(const struct qb_load_request *request, void **model);
    /* Off the clock: shows the gate request->tensors[index] as it was loaded. */
    enum qb_load_status (*view)(void *model, size_t index, struct qb_tensor_view *view);
    /* After a load that succeeded. What this leaves allocated is reported as leaked. */
    void (*release)(void *model);
};

__attribute__((visibility("default"))) const struct qb_loader *qb_loader_entry(void);

#ifdef __cplusplus
}
#endif

#endif
