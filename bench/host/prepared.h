/* Weights as one backend holds them in its worker, and products with them. They are prepared when
 * first needed. If the worker has died since, they are prepared and gated again.
 *
 * A function that returns false has put the reason in its verdict. */
#ifndef QB_BENCH_HOST_PREPARED_H
#define QB_BENCH_HOST_PREPARED_H

#include "bench/host/weights.h"
#include "bench/host/worker.h"

/* What a backend is asked for. NULL leaves the choice to it. */
struct backend_request {
    const char *isa, *layout, *activations;
};

/* As qb_host.options has them. */
void backend_request_options(const struct backend_request *request,
                             char options[CANDIDATE_OPTIONS]);

/* Set the first six; zero the rest. */
struct prepared {
    struct worker *worker;
    struct weights *weights;
    struct backend_request request;
    size_t copies;      /* calls take turns on them, to keep them out of the caches; 0 for one */
    size_t most_tokens; /* that they will be multiplied by */
    bool is_only_held;  /* they are an attention's cache, which the backend does not prepare */

    unsigned preparations;
    bool ready;
    unsigned life;
    size_t number;  /* in the worker */
    double seconds; /* to prepare one copy */
    size_t users;   /* as for weights */
};

bool prepared_is_ready(const struct prepared *prepared);
bool prepared_make_ready(struct prepared *prepared, struct gate_verdict *verdict);
bool prepared_release(struct prepared *prepared, struct gate_verdict *verdict);

/* The heap that preparing takes, in a worker that does nothing else, since it has the profiler. */
bool prepared_profile(const struct prepared *prepared, struct worker *profiler,
                      struct qb_heap_bytes *heap, struct gate_verdict *verdict);

/* Set the first three; zero the rest. */
struct product {
    struct prepared *prepared;
    size_t m, threads;

    struct candidate_plan plan;
    unsigned gated;           /* the preparation that passed the gate; 0 for none */
    double cosine, magnitude; /* on the gate's realistic input */
    double gate_seconds;      /* spent on checking, so far */
};

/* Sets `plan`. A backend that would not do as requested is skipped. */
bool product_describe(struct product *product, struct gate_verdict *verdict);
/* Puts it through the gate, unless these very weights have passed it. */
bool product_gate(struct product *product, struct gate_verdict *verdict);
/* Gates it likewise, and then times it as gate_time() does. */
bool product_time(struct product *product, uint64_t seed, size_t warm_ups, uint64_t calls,
                  struct gate_timing *timing, struct gate_verdict *verdict);

#endif
