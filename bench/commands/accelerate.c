/* `quantbench accelerate`: becomes a program, with our backend on its way into its ggml. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/backends/accelerator/preload/launch.h"
#include "bench/base/fail.h"
#include "bench/base/openmp.h"
#include "bench/base/paths.h"
#include "bench/cli/flags.h"
#include "bench/commands/commands.h"

/* Whether it is an executable that names no dynamic loader, so that nothing can be preloaded. */
static bool is_static(const char *program)
{
    g_autofree char *path = g_find_program_in_path(program);
    const int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    bool lacks_loader = pread(file, &header, sizeof header, 0) == sizeof header &&
                        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                        header.e_phentsize == sizeof segment;
    for (size_t i = 0; lacks_loader && i < header.e_phnum; i++)
        lacks_loader = pread(file, &segment, sizeof segment,
                             (off_t)(header.e_phoff + i * sizeof segment)) == sizeof segment &&
                       segment.p_type != PT_INTERP;
    close(file);
    return lacks_loader;
}

/* A path to a new descriptor, which the program inherits. */
static char *path_to(int file, const char *name)
{
    const int kept = file < 0 ? -1 : fcntl(file, F_DUPFD, FIRST_SPARE_DESCRIPTOR);
    if (kept < 0)
        die("cannot open %s: %s", name, strerror(errno));
    close(file);
    return g_strdup_printf("/proc/%d/fd/%d", getpid(), kept);
}

/* LD_PRELOAD has no way to quote its separators, so such a path is reached by a descriptor. */
static void preload(void)
{
    char path[PATH_MAX];
    program_path(PRELOAD_PATH, path);
    if (access(path, R_OK) != 0)
        die("cannot open %s: %s", path, strerror(errno));
    g_autofree char *library =
        strpbrk(path, " :$") ? path_to(open(path, O_RDONLY), path) : g_strdup(path);
    const char *others = getenv("LD_PRELOAD");
    g_autofree char *list = others && *others ? g_strjoin(":", others, library, NULL) : NULL;
    g_autofree char *launch = path_to(memfd_create(LAUNCH_FILE, 0), "a memory file");
    setenv("LD_PRELOAD", list ? list : library, true);
    setenv(LAUNCH_VARIABLE, launch, true);
}

/* No process of ours stays, so signals, the terminal and the exit status are the program's own. */
int command_accelerate(int argc, char **argv)
{
    if (argc < 2 || argv[1][0] == '-') /* or else every flag is the program's */
        argv[1 + flags_parse("accelerate", argc, argv)] = NULL;
    char **command = argv + 1;
    if (is_static(*command))
        tell("not used: %s is linked statically: build llama.cpp with BUILD_SHARED_LIBS=ON",
             *command);
    else
        preload();
    openmp_restore_environment();
    execvp(*command, command);
    die("cannot run %s: %s", *command, strerror(errno));
}
