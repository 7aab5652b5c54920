#include "bench/backends/numa.h"

#include <dirent.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/backends/support.h"
#include "kernels/shares.h"

/* A CPU's directory holds an entry "nodeN". -1 if it does not. */
static long node_of(const char *sys, int cpu)
{
    char path[PATH_MAX];
    long node = -1;
    snprintf(path, sizeof path, "%s/devices/system/cpu/cpu%d", sys, cpu);
    DIR *directory = opendir(path);
    if (!directory)
        return node;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (strncmp(entry->d_name, "node", 4) == 0)
            node = strtol(entry->d_name + 4, NULL, 10);
    closedir(directory);
    return node;
}

size_t numa_nodes_in_turn(const struct qb_host *host, const char *sys)
{
    size_t nodes = 1;
    while (nodes < host->cpu_count &&
           node_of(sys, host->cpus[nodes]) != node_of(sys, host->cpus[0]))
        nodes++;
    return nodes;
}

struct part {
    const struct qb_host *host;
    size_t index, bytes;
    uint8_t *start;
};

static void *touch(void *argument)
{
    const struct part *part = argument;
    backend_pin_thread(part->host, part->index);
    memset(part->start, 0, part->bytes);
    return NULL;
}

void numa_spread(const struct qb_host *host, size_t nodes, void *memory, size_t bytes)
{
    for (size_t i = 0; nodes > 1 && i < nodes; i++) {
        const size_t first = qb_split(bytes, nodes, i);
        struct part part = {host, i, qb_split(bytes, nodes, i + 1) - first,
                            (uint8_t *)memory + first};
        pthread_t thread;
        if (pthread_create(&thread, NULL, touch, &part) == 0)
            pthread_join(thread, NULL);
    }
}
