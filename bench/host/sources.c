#include "bench/host/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "bench/base/outputs.h"

struct source {
    struct stat status;
    char path[];
};

void sources_watch(struct sources *sources, const struct qb_gguf *model)
{
    for (size_t i = 0; i < model->shard_count; i++) {
        const char *path = model->shards[i].path;
        struct source *source = list_add(&sources->files, sizeof *source + strlen(path) + 1);
        memcpy(source->path, path, strlen(path));
        stat(path, &source->status);
        input_claim(path);
    }
}

/* NULL if nothing did. */
static const char *what_happened(const struct source *source)
{
    struct stat now;
    if (stat(source->path, &now) != 0)
        return "removed";
    if (now.st_ino != source->status.st_ino)
        return "replaced";
    if (now.st_size < source->status.st_size)
        return "truncated";
    return memcmp(&now.st_mtim, &source->status.st_mtim, sizeof now.st_mtim) ? "changed" : NULL;
}

bool sources_are_intact(struct sources *sources)
{
    for (size_t i = 0; i < sources->files.count && !*sources->loss.message; i++) {
        const struct source *source = sources->files.items[i];
        const char *change = what_happened(source);
        if (change)
            qb_error_set(&sources->loss, "%s was %s during the run", source->path, change);
    }
    return !*sources->loss.message;
}
