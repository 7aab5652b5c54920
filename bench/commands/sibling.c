#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench/cli/flags.h"
#include "bench/cli/paths.h"
#include "bench/commands/commands.h"

int command_sibling(int argc, char **argv)
{
    (void)argc;
    char name[NAME_MAX], path[PATH_MAX];
    snprintf(name, sizeof name, "quantbench-%s", argv[0]);
    cli_program_path(name, path);
    argv[0] = path;
    execv(path, argv);
    cli_die("cannot run %s: %s", path, strerror(errno));
}
