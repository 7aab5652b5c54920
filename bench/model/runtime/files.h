/* The files that a runtime's quantizer makes. They have no name unless they are kept, so that
 * nothing is left behind however a run ends. */
#ifndef QB_BENCH_MODEL_RUNTIME_FILES_H
#define QB_BENCH_MODEL_RUNTIME_FILES_H

#include "bench/model/engine/engine.h"
#include "loaders/output.h"

/* "model" of "dir/model.gguf". */
const char *converted_stem(const struct network *network);
/* "model-Q8_0.gguf", in `folder` unless that is NULL. */
const char *converted_name(const struct entrant *entrant, const char *folder);

/* Starts the file, in the folder `keep` if that is not NULL. Exits if it cannot be written there.
 */
void converted_open(struct qb_output *output, const struct entrant *entrant, const char *keep);
/* Fills it, and sets the entrant's `weight_bytes`. Returns a path for workers, or NULL with the
 * entrant's verdict failed. */
const char *converted_make(struct qb_output *output, struct entrant *entrant, bool is_kept,
                           size_t threads);
/* The memory that this takes. */
size_t converting_bytes(const struct entrant *entrant);

#endif
