/* A backend in a process of its own. It is started when first needed, and again if it dies. Between
 * requests it is stopped, so that no idle thread pool spins while another backend is timed. */
#ifndef QB_BENCH_HOST_WORKER_H
#define QB_BENCH_HOST_WORKER_H

#include "bench/anatomy/matrices.h"
#include "bench/host/child.h"
#include "bench/host/plugins.h"
#include "bench/worker/runtime/runtime_job.h"

/* The second takes runtimes too. */
extern const struct plugin_kind backend_kind, model_backend_kind;

/* Set `plugin`; zero the rest. */
struct worker {
    const struct plugin *plugin;
    struct child child;
    unsigned life;  /* counts processes: weights that an earlier one prepared are gone */
    size_t threads; /* of its last product */
};

/* Returns whether the request passed, and adds its verdict to `verdict`. A crash or a hang is a
 * rejection like any other. */
bool worker_ask(struct worker *worker, const struct worker_request *request,
                struct worker_reply *reply, struct gate_verdict *verdict);

/* What a product of m tokens costs before the backend computes anything; 0 for one written in C. */
double worker_time_empty_call(struct worker *worker, size_t m, const struct matrix *matrix,
                              size_t threads);

/* Of a worker that holds a runtime. The caller sets the job's `bytes`, and gives memory for each
 * part that has any. The results come back there, and in job->result. */
bool runtime_ask(struct worker *worker, struct runtime_job *job, const void *input, void *output,
                 void *hidden, struct gate_verdict *verdict);

/* Lets the backend clean up, and ends its process. The worker can be used again. */
void worker_close(struct worker *worker);

#endif
