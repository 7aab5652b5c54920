/* Programs that resize, map, share and fork. See scenario.h. */
#include <fcntl.h>
#include <signal.h>
#include <sys/shm.h>
#include <sys/wait.h>

#include "tests/programs/scenario.h"

enum { READ_WRITE = PROT_READ | PROT_WRITE, PRIVATE = MAP_PRIVATE | MAP_ANONYMOUS };
static char **arguments;

static char *map(size_t bytes, int protection, int flags, int file)
{
    return mmap(NULL, bytes, protection, flags | MAP_NORESERVE, file, 0);
}

static void read_through(const volatile char *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += 4096)
        start[i];
}

static int memory_file(size_t bytes)
{
    int file = memfd_create("weights", 0);
    if (ftruncate(file, (off_t)bytes) != 0)
        abort();
    return file;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): what stays is part of each scenario. */

/* ---- Each of these peaks at 16 MiB ---- */

static void grow_block(void)
{
    char *block = NULL;
    for (size_t bytes = MIB; bytes <= 16 * MIB; bytes += MIB) {
        block = realloc(block, bytes); /* NOLINT(bugprone-suspicious-realloc-usage) */
        filled(block + bytes - MIB, MIB);
    }
}

static void grow_mapping(void)
{
    char *start = filled(map(MIB, READ_WRITE, PRIVATE, -1), MIB);
    for (size_t bytes = MIB; bytes < 16 * MIB; bytes += MIB) {
        start = mremap(start, bytes, bytes + MIB, MREMAP_MAYMOVE);
        filled(start + bytes, MIB);
    }
    munmap(start, 16 * MIB);
}

/* As a library that maps a buffer for each core. To read a page takes no memory either. */
static void untouched(void)
{
    read_through(map(64 * MIB, READ_WRITE, PRIVATE, -1), 8 * MIB);
    filled(map(1024 * MIB, READ_WRITE, PRIVATE, -1), 8 * MIB);
    free(used(malloc(8 * MIB)));
}

/* As a runtime that reserves all the heap that it may ever need. */
static void vast(void)
{
    char *start = map((size_t)256 << 30, READ_WRITE, PRIVATE, -1);
    for (size_t i = 0; i < 16; i++)
        filled(start + (i << 34), MIB);
    quick_exit(0);
}

/* As an allocator that is linked into the program. */
static void reserved(void)
{
    char *start = map(64 * 1024 * MIB, PROT_NONE, PRIVATE, -1);
    for (size_t i = 0; i < 3; i++, start += 32 * MIB) {
        mprotect(start, 32 * MIB, READ_WRITE);
        madvise(filled(start, 16 * MIB), 16 * MIB, MADV_DONTNEED);
    }
}

/* The file is the argument. Only the pages that are written become copies. */
static void written_file(void)
{
    int file = open(arguments[2], O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, (off_t)(24 * MIB)) == 0)
        read_through(filled(map(24 * MIB, READ_WRITE, MAP_PRIVATE, file), 16 * MIB), 24 * MIB);
}

static void replaced(void)
{
    filled(map(16 * MIB, READ_WRITE, PRIVATE, -1), 16 * MIB);
    execl(arguments[0], arguments[0], "nothing", NULL);
}

static void nothing(void)
{
}

/* Each of four children maps the object for itself, fills a quarter, and reads all of it. */
static void share_among_workers(char *(*attach)(int object), int object)
{
    for (size_t i = 0; i < 4; i++) {
        if (fork() == 0) {
            read_through((char *)filled(attach(object) + i * 4 * MIB, 4 * MIB) - i * 4 * MIB,
                         16 * MIB);
            usleep(50000);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

static char *attach_file(int file)
{
    return map(16 * MIB, READ_WRITE, MAP_SHARED, file);
}

static void shared_file(void)
{
    share_among_workers(attach_file, memory_file(16 * MIB));
}

static char *attach_segment(int segment)
{
    return shmat(segment, NULL, 0);
}

static void shared_segment(void)
{
    int segment = shmget(IPC_PRIVATE, 16 * MIB, 0600);
    const char *held = attach_segment(segment);
    shmctl(segment, IPC_RMID, NULL);
    share_among_workers(attach_segment, segment);
    shmdt(held);
    used(malloc(16 * MIB));
}

/* A ring buffer's two views. */
static void two_views(void)
{
    int file = memory_file(16 * MIB);
    char *first = filled(attach_file(file), 16 * MIB);
    read_through(attach_file(file), 16 * MIB);
    munmap(first, 16 * MIB);
}

/* The child never runs, or is killed at once, so it holds nothing afterwards. */
static void killed_child(void)
{
    void *block = used(malloc(16 * MIB));
    pid_t child = fork();
    if (child == 0)
        pause();
    kill(child, SIGKILL);
    wait(NULL);
    free(block);
    used(malloc(16 * MIB));
}

/* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
static void vforked(void)
{
    filled(map(16 * MIB, READ_WRITE, PRIVATE, -1), 16 * MIB);
    if (vfork() == 0)
        execl(arguments[0], arguments[0], "nothing", NULL);
    wait(NULL);
}
/* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */

/* ---- Each of these holds 32 MiB when it says "loaded" ---- */

static void daemonized(void)
{
    filled(malloc(8 * MIB), 8 * MIB);
    filled(map(4 * MIB, READ_WRITE, PRIVATE, -1), 4 * MIB);
    for (size_t i = 0; i < 4 * MIB / 256; i++)
        used(malloc(256));
    const pid_t parent = getpid();
    if (daemon(1, 1) != 0)
        abort();
    while (getppid() == parent)
        usleep(1000);
    filled(malloc(16 * MIB), 16 * MIB);
    stay_loaded();
}

/* The child still has the block that its parent frees. */
static void freed_by_parent(void)
{
    void *block = filled(malloc(16 * MIB), 16 * MIB);
    if (fork() == 0)
        pause();
    free(block);
    filled(map(16 * MIB, READ_WRITE, PRIVATE, -1), 16 * MIB);
    stay_loaded();
}

static void hasty(void)
{
    void *block = used(malloc(32 * MIB));
    if (write(STDOUT_FILENO, "loaded\n", 7) > 0)
        free(block);
}

/* ---- So many small mappings, half touched, as the argument says ---- */

static void countless(void)
{
    static char *starts[50000];
    const size_t count = strtoul(arguments[2], NULL, 10), page = (size_t)getpagesize();
    for (size_t i = 0; i < count; i++)
        starts[i] = filled(map(2 * page, READ_WRITE, PRIVATE, -1), 1);
    for (size_t i = 0; i < count; i++)
        munmap(starts[i], 2 * page);
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"grow_block", grow_block},
                                                {"grow_mapping", grow_mapping},
                                                {"untouched", untouched},
                                                {"vast", vast},
                                                {"reserved", reserved},
                                                {"written_file", written_file},
                                                {"replaced", replaced},
                                                {"nothing", nothing},
                                                {"shared_file", shared_file},
                                                {"shared_segment", shared_segment},
                                                {"two_views", two_views},
                                                {"killed_child", killed_child},
                                                {"vforked", vforked},
                                                {"daemonized", daemonized},
                                                {"freed_by_parent", freed_by_parent},
                                                {"hasty", hasty},
                                                {"countless", countless},
                                                {0}};
    arguments = argv;
    return run_scenario(scenarios, argc > 1 ? argv[1] : NULL);
}
