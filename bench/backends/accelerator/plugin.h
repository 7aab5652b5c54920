/* The quantbench backend that does the arithmetic. Every function here is thread-safe. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_PLUGIN_H
#define QB_BENCH_BACKENDS_ACCELERATOR_PLUGIN_H

#include "bench/abi/quantbench_backend.h"
#include "bench/backends/accelerator/crew.h"
#include "kernels/error.h"

/* Takes a path, or the name of a plug-in that lies beside this library. `most_isa` may be empty.
 * Call it before the rest, and from one thread. */
const struct qb_backend *plugin_load(const char *name, const char *most_isa,
                                     struct qb_error *error);

/* As plugin_load() found it. */
extern struct plugin {
    char title[128]; /* its name, and its instruction set if it tells one */
    /* If so, the crew must be standing by for such a call of a session; if not, it must not. */
    bool multiplies_in_team, attends_in_team;
    bool can_restore;
} plugin;

/* Whether it takes weights of this type and shape. Its `blocks` are not read. */
bool plugin_accepts(struct qb_weights weights, size_t row_bytes);

/* False if it declines them. */
bool plugin_prepare(const struct qb_weights *weights, void **prepared);
void plugin_describe(void *prepared, size_t m, struct qb_plan *plan);
/* Whether plugin_restore() works, and the blocks that were prepared may go. */
bool plugin_stands_alone(void *prepared);
void plugin_restore(void *prepared, size_t first, size_t rows, void *blocks);
void plugin_release(void *prepared);

/* One thread's way to compute. The sessions of a plug-in that is not reentrant take turns. */
struct session;

struct session *session_open(struct qb_error *error);
bool session_multiply(struct session *session, const struct qb_job *jobs, size_t count,
                      struct crew *crew, struct qb_error *error);
/* False if it declines. */
bool session_plan_attention(struct session *session, const struct qb_attention *attention,
                            int threads, struct qb_attention_plan *plan);
bool session_attend(struct session *session, const struct qb_attention *attention, void *scratch,
                    struct crew *crew, struct qb_error *error);
void session_close(struct session *session);

#endif
