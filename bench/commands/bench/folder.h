/* The folder of `quantbench bench`. It may be anyone's, so only files that are ours are moved.
 * These functions exit on bad input. */
#ifndef QB_BENCH_COMMANDS_BENCH_FOLDER_H
#define QB_BENCH_COMMANDS_BENCH_FOLDER_H

#include <stddef.h>

#define RUN_LOG "bench.log"

/* A new run gathers in a folder of its own inside `folder`, so an earlier one stays as it is.
 * Returns that, and refuses if a file of the user's is where one of the run's would go. */
const char *run_begin(const char *folder, size_t models);
/* Files the earlier run under its date, and puts the new one in its place. */
void run_commit(const char *folder, const char *gathered);
/* Says where the results so far are, or removes `gathered` if there are none. */
void run_abandon(const char *gathered);

#endif
