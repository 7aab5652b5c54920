/* The tables of table.h, for people. */
#ifndef QB_BENCH_CLI_HELP_H
#define QB_BENCH_CLI_HELP_H

#include "bench/cli/table.h"

/* "quantbench gemm [FLAG...]", "-t, --threads LIST", and what a flag does, with its default. */
const char *help_usage(const struct command *command);
const char *help_spelling(const struct flag *flag);
const char *help_meaning(const struct flag *flag);

void help_print(const struct command *command);
/* Wrapped, and with an empty line after it. */
void help_print_paragraph(const char *text);

#endif
