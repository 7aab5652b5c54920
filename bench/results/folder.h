/* Runs from the paths that users give: result files, and folders of them. */
#ifndef QB_BENCH_RESULTS_FOLDER_H
#define QB_BENCH_RESULTS_FOLDER_H

#include "bench/results/run.h"

enum { MAX_RUNS = 2000 };

/* "gemm" and the like: quantbench-NAME writes NAME.json. `bench` runs those before RUN_TUNE. */
enum run_program { RUN_GEMM, RUN_ATTENTION, RUN_LOAD, RUN_MODEL, RUN_TUNE, RUN_FILE_COUNT };
#define RUN_PROGRAM_COUNT RUN_TUNE
extern const char *const run_programs[RUN_FILE_COUNT];

/* Of a run with several models, the first has the run's folder, and the others model-2/ and so on
 * inside it. Both paths last until the program ends. */
const char *folder_of_model(const char *folder, size_t index);
const char *folder_result_file(const char *folder, enum run_program program);

/* An array that owns its runs, or NULL. Each model of a folder is a run. So is a file, unless it
 * continues the run before it, as load.json does after gemm.json. */
GPtrArray *runs_read(const char *const *paths, size_t count, struct qb_error *error);

#endif
