/* The folder of a history: a result file for each run, called NUMBER-COMMIT.json. Other files there
 * are left alone. These functions exit if the folder cannot be written. */
#ifndef QB_BENCH_COMMANDS_GUARD_FOLDER_H
#define QB_BENCH_COMMANDS_GUARD_FOLDER_H

#include "bench/results/run.h"

struct guard_folder {
    const char *path;
    GPtrArray *runs;     /* oldest first, each with its file's name */
    GPtrArray *warnings; /* of the files that were set aside */

    int lock;
    guint64 last_number;
    GHashTable *checksums; /* of the files */
};

/* Waits until no other process has it open, and reads it. */
struct guard_folder guard_folder_open(const char *path);
void guard_folder_close(struct guard_folder *folder);

/* Adds the paths of its runs' files, oldest first, and changes nothing. Returns whether it has any.
 */
bool guard_folder_list(const char *path, GPtrArray *paths);

/* Adds the runs that it lacks, from any history in or below `other`. */
void guard_folder_merge(struct guard_folder *folder, const char *other);
/* Takes over a run, stores its file's text, and drops the oldest runs if there are too many. */
void guard_folder_add(struct guard_folder *folder, struct run *run, const char *text);

#endif
