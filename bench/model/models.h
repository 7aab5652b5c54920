/* The files of a run: its models, and the reference among them. */
#ifndef QB_BENCH_MODEL_MODELS_H
#define QB_BENCH_MODEL_MODELS_H

#include "bench/model/network.h"
#include "bench/model/options.h"

struct models {
    struct network *networks; /* those that compete, then --reference if it is another file */
    size_t competing, count;
    const struct network *reference;
};

/* Exits unless they are all one model. */
struct models models_open(struct session *session, const struct model_options *options);
void models_close(struct models *models);

#endif
