/* The `quantbench` program, which hands its arguments to a subcommand. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "bench/cli/flags.h"
#include "bench/commands/commands.h"

static const struct runner {
    const char *name;
    int (*run)(int argc, char **argv);
} runners[] = {
    {"bench", command_bench},
    {"profile", command_profile},
    {"accelerate", command_accelerate},
    {"guard", command_guard},
    {"check", command_check},
    {"machine", command_machine},
    {"report", command_report},
    {"compare", command_compare},
    {"inspect", command_inspect},
    {"dequantize", command_dequantize},
    {"export-nbits", command_export_nbits},
    {"synth", command_synth},
};

/* A command that has no function here is a program of its own. */
static int run_command(int argc, char **argv)
{
    argv[0] = (char *)command_find(argv[0])->name;
    for (size_t i = 0; i < QB_COUNT(runners); i++)
        if (strcmp(runners[i].name, argv[0]) == 0)
            return runners[i].run(argc, argv);
    return command_sibling(argc, argv);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "help") == 0) {
        argv[1] = argc > 2 ? argv[2] : "--help";
        if (argc > 2)
            argv[2] = "--help";
    }
    if (argc < 2 || argv[1][0] == '-' || !argv[1][0]) {
        flags_parse("", argc, argv);
        die("a command is missing; --help lists the commands");
    }
    const int status = run_command(argc - 1, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        die("cannot write to standard output: %s", strerror(errno));
    return status;
}
