#include "bench/host/sources.h"

#include <string.h>
#include <sys/stat.h>

#include "bench/base/interned.h"
#include "bench/base/outputs.h"

struct source {
    const char *path;
    struct stat status;
};

void sources_watch(struct sources *sources, const struct qb_gguf *model)
{
    for (size_t i = 0; i < model->shard_count; i++) {
        struct source source = {.path = intern(model->shards[i].path)};
        stat(source.path, &source.status);
        input_claim(source.path);
        sources->files = g_slist_append(sources->files, g_memdup2(&source, sizeof source));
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
    for (const GSList *file = sources->files; file && !*sources->loss.message; file = file->next) {
        const struct source *source = file->data;
        const char *change = what_happened(source);
        if (change)
            qb_error_set(&sources->loss, "%s was %s during the run", source->path, change);
    }
    return !*sources->loss.message;
}

void sources_free(struct sources *sources)
{
    g_clear_slist(&sources->files, g_free);
}
