/* The tables of table.h, for people. */
#ifndef QB_BENCH_CLI_HELP_H
#define QB_BENCH_CLI_HELP_H

#include "bench/cli/table.h"

/* Each of these is to be freed: "quantbench gemm [FLAG...]", "-t, --threads LIST", and what a flag
 * does, with its default. */
char *help_usage(const struct command *command);
char *help_spelling(const struct flag *flag);
char *help_meaning(const struct flag *flag);

void help_print(const struct command *command);

#endif
