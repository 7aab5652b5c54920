/* For LD_PRELOAD: makes any program with a shared ggml load libggml-quantbench.so.
 *
 * Most never read $GGML_BACKEND_PATH, but all count ggml's backends or devices before they load a
 * model. It gets into every child too, so it needs only the C library. */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/backends/accelerator/preload/launch.h"
#include "bench/backends/accelerator/symbols.h"

#define EXPORTED __attribute__((visibility("default")))

static char backend_path[PATH_MAX], launch_path[64];
static void (*next_exit)(int status);
static bool has_found_ggml;

/* Many programs close their standard error before destructors run. */
static int spare_stderr = -1;
static struct stat stderr_file;

/* ---- Saying that nothing came of it ---- */

/* The program may have closed that descriptor, and opened a file of its own under the number. */
static int open_launch_file(void)
{
    static const char name[] = "/memfd:" LAUNCH_FILE;
    char target[sizeof name - 1];
    const bool is_ours = readlink(launch_path, target, sizeof target) == sizeof target &&
                         memcmp(target, name, sizeof target) == 0;
    return is_ours ? open(launch_path, O_WRONLY | O_CLOEXEC) : -1;
}

static bool is_launched_process(void)
{
    return *launch_path && strtol(launch_path + strlen("/proc/"), NULL, 10) == getpid();
}

__attribute__((destructor)) static void explain(void)
{
    static const char text[] =
        "quantbench: not used: the program never started a shared ggml. A llama.cpp that is linked "
        "statically is out of reach: build it with BUILD_SHARED_LIBS=ON\n";
    const int file = !has_found_ggml && is_launched_process() ? open_launch_file() : -1;
    struct stat now;
    if (file >= 0 && lseek(file, 0, SEEK_END) == 0 && fstat(spare_stderr, &now) == 0 &&
        now.st_dev == stderr_file.st_dev && now.st_ino == stderr_file.st_ino)
        (void)!write(spare_stderr, text, sizeof text - 1);
}

/* Shells end so, and run no destructor. */
EXPORTED void _exit(int status)
{
    explain();
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

/* ---- Loading the backend ---- */

/* The program may change its folder and its environment before it comes to ggml. */
__attribute__((constructor)) static void remember(void)
{
    const char *launch = getenv(LAUNCH_VARIABLE);
    if (launch && strncmp(launch, "/proc/", strlen("/proc/")) == 0)
        snprintf(launch_path, sizeof launch_path, "%s", launch);
    if (is_launched_process() && fstat(STDERR_FILENO, &stderr_file) == 0)
        spare_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, FIRST_SPARE_DESCRIPTOR);
    *(void **)&next_exit = dlsym(RTLD_NEXT, "_exit");
    Dl_info own;
    char path[PATH_MAX];
    if (dladdr(launch_path, &own) && realpath(own.dli_fname, path))
        snprintf(backend_path, sizeof backend_path, "%.*s/../libggml-quantbench.so",
                 (int)(strrchr(path, '/') - path), path);
}

/* A Python wheel brings a renamed copy of the OpenMP runtime. Once that is global, we use it too.
 */
static void share_openmp(const void *ggml)
{
    const void *function = symbol_near(ggml, "omp_get_thread_num");
    Dl_info runtime;
    if (function && dladdr(function, &runtime))
        dlopen(runtime.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
}

/* Not before the CPU's is there: a build with modules loads its own only into an empty registry. */
static void load_backend(const void *ggml)
{
    static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static bool is_busy; /* these functions count too */
    void *(*find)(const char *name), *(*load)(const char *path);
    pthread_mutex_lock(&lock);
    if (!has_found_ggml && !is_busy) {
        is_busy = true;
        *(void **)&find = symbol_near(ggml, "ggml_backend_dev_by_name");
        *(void **)&load = symbol_near(ggml, "ggml_backend_load");
        has_found_ggml = find && load && find("CPU");
        const int file = has_found_ggml ? open_launch_file() : -1;
        if (file >= 0) {
            (void)!write(file, "", 1);
            close(file);
        }
        if (has_found_ggml && !find("quantbench")) {
            share_openmp(ggml);
            load(backend_path);
        }
        is_busy = false;
    }
    pthread_mutex_unlock(&lock);
}

/* Python opens llama.cpp locally, and then only the caller's own library leads to ggml. */
static size_t count_after_loading(const char *name, const void *caller)
{
    size_t (*count)(void);
    if (!(*(void **)&count = dlsym(RTLD_NEXT, name)) &&
        !(*(void **)&count = symbol_near(caller, name)))
        return 0;
    load_backend((const void *)count);
    return count();
}

EXPORTED size_t ggml_backend_reg_count(void)
{
    return count_after_loading(__func__, __builtin_return_address(0));
}

EXPORTED size_t ggml_backend_dev_count(void)
{
    return count_after_loading(__func__, __builtin_return_address(0));
}
