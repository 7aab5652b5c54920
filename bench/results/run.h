/* Result files, read back. read.c is the only code that knows how they are written. */
#ifndef QB_BENCH_RESULTS_RUN_H
#define QB_BENCH_RESULTS_RUN_H

#include "bench/results/judge.h"
#include "kernels/error.h"

enum { RESULTS_FORMAT = 1, MAX_RESULT_BYTES = 512 << 20 };

struct version {
    const char *backend, *version;
};

/* One model on one machine at one commit: the files of a folder, say. Every text is UTF-8. */
struct run {
    const char *name;       /* beside other runs */
    bool is_current;        /* it was just measured, and the others are its history */
    struct context context; /* each key from the first file that has it */
    const char *model;      /* its name, or words that say there was none */
    const char *commit;     /* the user's, or else quantbench's own; "" if neither is known */
    const char *caches;     /* "L1 32 KiB, L2 512 KiB" */
    GArray *versions;
    GPtrArray *notes; /* what the figures of quality do not show */
    GPtrArray *results;
    GHashTable *by_name, *by_question;
    struct judgement *judgement;
};

/* NULL if they are no results of ours. A file may have a byte-order mark, CRLF or any indentation.
 */
struct run *run_from_json(const json_t *document, struct qb_error *error);
struct run *run_from_file(const char *path, struct qb_error *error);
/* With no results, for run_add() and then run_complete(). */
struct run *run_new(void);
void run_add(struct run *run, struct result *result);
void run_complete(struct run *run);
/* Moves all of `from` into `run`, and frees it. */
void run_merge(struct run *run, struct run *from);
void run_free(struct run *run);

/* NULL if there is no such case. */
const struct result *run_find(const struct run *run, const char *name);
size_t run_count(const struct run *run, enum outcome outcome);
/* Those of a peer that nobody asked for are shown, but decide no exit status. */
size_t run_deciding_rejections(const struct run *run);
/* Whether both are from one kind of CPU, and the same commits. */
bool run_same_origin(const struct run *a, const struct run *b);
/* By their fingerprints, or without those by their names. A run of no model is like any. */
bool run_models_differ(const struct run *a, const struct run *b);
/* Among the first program's cases, "native" if it has any, and else the first backend. */
const char *run_own_backend(const struct run *run);

/* The passed case of `backend` that `result` is held against, or NULL. Of those that differ from it
 * only in backend, activations and layout, it is one with the same activations if there is any;
 * then one whose name asks for the same layout; then the fastest. */
const struct result *run_counterpart(const struct run *run, const struct result *result,
                                     const char *backend);

#endif
