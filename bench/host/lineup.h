/* The backends of a benchmark of kernels, and the roofline that they are held against. */
#ifndef QB_BENCH_HOST_LINEUP_H
#define QB_BENCH_HOST_LINEUP_H

#include "bench/host/session.h"
#include "bench/host/worker.h"
#include "kernels/tier.h"
#include "profiles/roofline.h"

/* A plug-in under one cap on the instruction set. Each has a worker, since libraries take a cap
 * once for a process. */
struct contender {
    struct worker worker, profiler;
    const struct qb_tier *cap; /* or NULL */
    bool is_native, has_warned;
};

struct lineup {
    struct session *session;
    GPtrArray *plugins;
    GPtrArray *contenders;
    const struct plugin *native; /* NULL unless it takes part */

    size_t ring_bytes; /* of the copies of each cold row */
    struct qb_roofline roofline;
    GPtrArray *limits; /* the latest for each tier and thread count */
    GPtrArray *memory; /* that the rows and their weights are in */
};

/* Those of --backends, under each cap of --isa. */
void lineup_open(struct lineup *lineup, struct session *session);
void lineup_close(struct lineup *lineup);
/* A copy that lasts until then. */
void *lineup_keep(struct lineup *lineup, const void *value, size_t size);

enum warmth { WARMTH_HOT, WARMTH_COLD, WARMTH_COUNT };
extern const char *const warmth_names[WARMTH_COUNT];

/* Cold calls take turns on more copies of their data than the caches hold. */
size_t lineup_copies(const struct lineup *lineup, enum warmth warmth, size_t bytes);

/* Of one call. */
struct effort {
    double flops, bytes;
    enum warmth warmth;
    enum qb_rounding operands; /* decides which arithmetic peak limits it */
    size_t threads;
};

/* Sets a turn's rates, and their shares of what the machine can do now, on the same cores. */
void lineup_count_rates(struct lineup *lineup, const struct contender *contender,
                        struct effort effort, struct turn *turn);
/* Flags a finished cold row that read faster than memory can. */
void row_flag_if_warm(const struct row *row);

/* Records why it is slower than it can be, unless that is "". The first is also printed. */
void contender_warn(struct contender *contender, const struct row *row, const char *warning);

#endif
