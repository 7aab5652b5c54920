/* The files that compete: the user's, and those that are made when they are first needed. Ours have
 * no name until one is kept, so nothing else stays however a run ends. */
#ifndef QB_BENCH_MODEL_TUNE_SHELF_H
#define QB_BENCH_MODEL_TUNE_SHELF_H

#include "bench/model/engine/engine.h"
#include "bench/model/models.h"
#include "loaders/output.h"

struct ware {
    struct entrant entrant; /* whose `imatrix` is the name that it will have */
    const char *name;       /* its path, or the one that it gets if it is kept */
    const char *path;       /* for workers; NULL while it is not made */
    struct qb_output output;
};

struct shelf {
    const struct conditions *conditions;
    GPtrArray *wares;       /* the user's, then ours from the most bits to the fewest */
    struct ware *baseline;  /* a stock Q4_K_M, or the user's best file if that has no more bits */
    struct ware *likeliest; /* to be as accurate as that, and no larger */
    const char *imatrix;    /* for workers; NULL while it is not made */
    struct qb_output imatrix_output;
};

/* Plans, and exits if a file could not be kept in the folder. */
void shelf_open(struct shelf *shelf, const struct conditions *conditions,
                const struct models *models, const char *folder);
void shelf_close(struct shelf *shelf);

/* Sets the ware's `path`, and its entrant's `weight_bytes`. */
bool shelf_make(struct shelf *shelf, struct ware *ware, struct gate_verdict *verdict);
/* Frees its place on the disk. It can be made again. */
void shelf_drop(struct ware *ware);
/* Gives it its name, and its importance matrix too. */
void shelf_keep(struct shelf *shelf, struct ware *ware);

#endif
