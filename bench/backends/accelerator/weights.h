/* The forms of a tensor of weights in our buffer: GGUF's plain blocks, and the plug-in's matrices.
 *
 * Only one of them takes memory, unless both are needed. They have different addresses, so repacked
 * bytes never lie where a tensor points. Hold `weights_lock` for all of this. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_WEIGHTS_H
#define QB_BENCH_BACKENDS_ACCELERATOR_WEIGHTS_H

#include <pthread.h>

#include "bench/backends/accelerator/matrices.h"

/* The `extra` of a tensor. Without one, a tensor is plain blocks and nothing else. */
struct weights {
    struct weights *next;      /* in `all_weights` */
    struct ggml_tensor tensor; /* a copy, as the buffer may outlive it */
    void *room;                /* for the matrices; NULL while mapped ones have none */
    struct matrices matrices;
    bool is_mapped;     /* the plain blocks are llama.cpp's mapping of the file, and always there */
    bool is_awaited;    /* they are to be multiplied, and have yet to be given room */
    bool is_paged;      /* there was none */
    bool stands_alone;  /* the matrices can give the blocks back, whose memory has been returned */
    bool is_multiplied; /* so another thread may be using the matrices */
    bool is_exposed;    /* likewise, the plain blocks */
    bool is_declined;
};

extern pthread_mutex_t weights_lock;
extern struct weights *all_weights;

/* From the tensor's own plain blocks or from others. Those of its own go, if they can. */
void weights_prepare(struct weights *weights, const void *blocks);
/* The plain blocks must be in place, or about to be overwritten. */
void weights_unprepare(struct weights *weights);
/* Replaces all of them. */
void weights_overwrite(struct weights *weights, const void *blocks);

/* Copies plain bytes out of whichever form has them. */
void weights_read(const struct weights *weights, size_t offset, size_t size, uint8_t *out);
/* Puts the plain blocks where the tensor points. */
void weights_make_plain(struct weights *weights);

/* Prepares those that are awaited, as far as memory holds them beside `bytes_to_come`. */
void weights_repack_awaited(size_t bytes_to_come);

#endif
