/* The command line of this process, read by the tables of table.h. A mistake on it ends the process
 * with one line that names the flag. */
#ifndef QB_BENCH_CLI_FLAGS_H
#define QB_BENCH_CLI_FLAGS_H

#include <stdnoreturn.h>

#include "bench/cli/table.h"
#include "bench/cli/values.h"

/* Reads `--flag value` and `--flag=value`, and answers --help and --version. Moves the operands to
 * argv[1] onwards, and returns their number. */
size_t flags_parse(const char *name, int argc, char **argv);

/* These give what was typed, or else the flag's preset. A flag that only other commands take has
 * neither, and a name that is not in the table is a bug, which aborts. */
bool flag_given(const char *name);
const char *flag_text(const char *name); /* NULL without a value; a list is joined by commas */
uint64_t flag_integer(const char *name); /* also a size; 0 without a value */
double flag_number(const char *name);    /* also a fraction or a duration; NaN without a value */
/* Of a flag that may repeat. Each is empty without a value. */
const struct cli_list *flag_list(const char *name);
struct cli_values flag_integers(const char *name);
struct cli_values flag_choices(const char *name, const char *const *choices, size_t count);

/* Ends the process over an unknown flag, naming the nearest of these commands', such as "a b". */
noreturn void flag_refuse(const char *commands, const char *typed);

/* Whether any of these words is the flag that `word` is, whatever their values and spellings. */
bool flag_is_among(const char *command, const char *word, char *const *words, size_t count);

#endif
