/* The model files that a run rests on, watched so that it never mixes two models. */
#ifndef QB_BENCH_HOST_SOURCES_H
#define QB_BENCH_HOST_SOURCES_H

#include <glib.h>

#include "loaders/gguf.h"

/* It starts zeroed. */
struct sources {
    GSList *files;
    struct qb_error loss; /* "" until one is found to be another than was opened */
};

void sources_watch(struct sources *sources, const struct qb_gguf *model);
bool sources_are_intact(struct sources *sources);
void sources_free(struct sources *sources);

#endif
