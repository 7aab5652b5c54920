/* `random SEED` allocates, resizes, maps, touches, forks and frees at random, on several threads of
 * several processes, and prints what a simple model says that its heap was.
 *
 * In the model, a block, a touched page and a shared object are each a thing with a size, which is
 * live while any process holds it. The threads take turns, so the model knows the order. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernels/random.h"

enum { STEPS = 600, PROCESSES = 4, THREADS = 3, BLOCKS = 12, MAPPINGS = 6, PAGES = 128 };

/* ---- The model, which all processes share ---- */

static struct model {
    struct qb_random random;
    size_t steps, live, peak, thing_count;
    pid_t processes[PROCESSES], ending;
    sem_t turns[PROCESSES][THREADS];
    struct thing {
        size_t bytes, holders;
    } things[STEPS * PAGES];
    bool is_touched[STEPS][PAGES]; /* of the shared object that was made in that step */
} * model;

static size_t below(size_t limit)
{
    return qb_random_below(&model->random, limit);
}

static void grow(struct thing *thing, size_t bytes)
{
    thing->bytes += bytes;
    model->live += bytes;
    model->peak = model->live > model->peak ? model->live : model->peak;
}

static struct thing *new_thing(size_t bytes)
{
    struct thing *thing = &model->things[model->thing_count++];
    thing->holders = 1;
    grow(thing, bytes);
    return thing;
}

static void hold(struct thing **thing)
{
    if (*thing)
        (*thing)->holders++;
}

static void drop(struct thing **thing)
{
    if (*thing && --(*thing)->holders == 0)
        model->live -= (*thing)->bytes;
    *thing = NULL;
}

/* ---- One process ---- */

static size_t process, page_bytes;
static struct block {
    void *start;
    struct thing *thing;
} blocks[BLOCKS];
static struct mapping {
    char *start;
    size_t pages;
    bool *is_touched; /* NULL unless it is shared */
    struct thing *object, *of_page[PAGES];
} mappings[MAPPINGS];

static void for_all_things(void (*action)(struct thing **))
{
    for (size_t i = 0; i < BLOCKS; i++)
        action(&blocks[i].thing);
    for (struct mapping *mapping = mappings; mapping < mappings + MAPPINGS; mapping++) {
        action(&mapping->object);
        for (size_t i = 0; i < PAGES; i++)
            action(&mapping->of_page[i]);
    }
}

static void change_block(struct block *block)
{
    const size_t bytes = 1 + below((size_t)1 << (10 + below(10)));
    drop(&block->thing);
    if (block->start && below(2)) {
        free(block->start);
        block->start = NULL;
        return;
    }
    block->start = block->start ? reallocarray(block->start, bytes, 1)
                   : below(2)   ? malloc(bytes)
                   : below(2)   ? calloc(1, bytes)
                                : aligned_alloc(4096, bytes);
    block->thing = new_thing(bytes);
}

static void map(struct mapping *mapping)
{
    const bool is_shared = below(3) == 0, is_reserved = below(2);
    mapping->pages = 1 + below(PAGES);
    const size_t bytes = mapping->pages * page_bytes;
    mapping->start = mmap(NULL, bytes, is_reserved ? PROT_NONE : PROT_READ | PROT_WRITE,
                          MAP_ANONYMOUS | (is_shared ? MAP_SHARED : MAP_PRIVATE), -1, 0);
    mprotect(mapping->start, bytes, PROT_READ | PROT_WRITE);
    mapping->object = is_shared ? new_thing(0) : NULL;
    mapping->is_touched = is_shared ? model->is_touched[model->steps] : NULL;
}

static void touch(struct mapping *mapping, size_t first, size_t end)
{
    for (size_t i = first, stride = 1 + below(2); i < end; i += stride) {
        mapping->start[i * page_bytes] = 1;
        if (!mapping->object && !mapping->of_page[i])
            mapping->of_page[i] = new_thing(page_bytes);
        if (mapping->object && !mapping->is_touched[i])
            grow(mapping->object, page_bytes);
        if (mapping->object)
            mapping->is_touched[i] = true;
    }
}

static void drop_pages(struct mapping *mapping, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        drop(&mapping->of_page[i]);
}

/* It fails where the kernel has the mapping in several pieces. */
static void resize(struct mapping *mapping, size_t pages)
{
    char *moved =
        mremap(mapping->start, mapping->pages * page_bytes, pages * page_bytes, MREMAP_MAYMOVE);
    if (moved == MAP_FAILED)
        return;
    drop_pages(mapping, pages, PAGES);
    mapping->start = moved;
    mapping->pages = pages;
}

static void change_mapping(struct mapping *mapping)
{
    if (!mapping->pages) {
        map(mapping);
        return;
    }
    const size_t first = below(mapping->pages), end = first + 1 + below(mapping->pages - first);
    char *start = mapping->start + first * page_bytes;
    const size_t choice = below(mapping->object ? 6 : 10);
    if (choice < 5) {
        touch(mapping, first, end);
    } else if (choice == 5 || choice == 6) { /* all of it, or its tail */
        const size_t kept = choice == 5 ? 0 : first;
        munmap(mapping->start + kept * page_bytes, (mapping->pages - kept) * page_bytes);
        drop_pages(mapping, kept, PAGES);
        drop(&mapping->object);
        mapping->pages = kept;
    } else if (choice == 7) {
        resize(mapping, 1 + below(PAGES));
    } else {
        if (choice == 8)
            madvise(start, (end - first) * page_bytes, MADV_DONTNEED);
        else if (mmap(start, (end - first) * page_bytes, PROT_READ | PROT_WRITE,
                      MAP_ANONYMOUS | MAP_PRIVATE | MAP_FIXED, -1, 0) != start)
            abort();
        drop_pages(mapping, first, end);
    }
}

/* ---- Turns ---- */

static void pass_turn(void)
{
    size_t next = below(PROCESSES);
    while (!model->processes[next])
        next = below(PROCESSES);
    sem_post(&model->turns[next][below(THREADS)]);
}

static _Noreturn void begin_process(size_t index);

/* The process in that place is forked if there is none. If it is this one, it may end. */
static void change_process(size_t index)
{
    size_t count = 0;
    for (size_t i = 0; i < PROCESSES; i++)
        count += model->processes[i] != 0;
    if (!model->processes[index]) {
        for_all_things(hold);
        const pid_t child = fork();
        if (child == 0)
            begin_process(index);
        model->processes[index] = child;
    } else if (index == process && count > 1) {
        for_all_things(drop);
        model->processes[index] = 0;
        model->ending = getpid();
        pass_turn();
        _exit(0);
    }
}

static void *take_turns(void *turn)
{
    while (sem_wait(turn) == 0 && ++model->steps < STEPS) {
        while (model->ending && kill(model->ending, 0) == 0)
            usleep(100);
        model->ending = 0;
        const size_t choice = below(20);
        if (choice < 8)
            change_block(&blocks[below(BLOCKS)]);
        else if (choice < 18)
            change_mapping(&mappings[below(MAPPINGS)]);
        else
            change_process(below(PROCESSES));
        pass_turn();
    }
    while (model->ending && kill(model->ending, 0) == 0)
        usleep(100);
    char line[80]; /* since printf() would allocate */
    int length =
        snprintf(line, sizeof line, "%zu at the peak, and %zu live\n", model->peak, model->live);
    if (write(STDOUT_FILENO, line, (size_t)length) != length)
        abort();
    return NULL;
}

/* This thread takes no turns. It allocates all the while, too little to matter. */
static _Noreturn void begin_process(size_t index)
{
    process = index;
    pthread_t thread;
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&thread, NULL, take_turns, &model->turns[index][i]);
    for (;; usleep(200)) {
        void *volatile block = malloc(16);
        free(block);
    }
}

int main(int argc, char **argv)
{
    /* Past the profiler, so that the model is no part of what it models. */
    model = (struct model *)syscall(SYS_mmap, NULL, sizeof *model, /* NOLINT(performance-no-int*) */
                                    PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0L);
    model->random = qb_random_stream(argc > 1 ? strtoull(argv[1], NULL, 10) : 0, 0);
    page_bytes = (size_t)getpagesize();
    signal(SIGCHLD, SIG_IGN);
    for (size_t i = 0; i < PROCESSES * THREADS; i++)
        sem_init(&model->turns[i / THREADS][i % THREADS], true, i == 0);
    model->processes[0] = getpid();
    begin_process(0);
}
