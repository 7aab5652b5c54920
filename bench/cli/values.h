/* The values of flags: choices, numbers, sizes and lists of them. */
#ifndef QB_BENCH_CLI_VALUES_H
#define QB_BENCH_CLI_VALUES_H

#include <stddef.h>
#include <stdint.h>

#include "bench/base/fail.h"

enum { CLI_MAX_ITEMS = 64 };

/* The choice that `text` most likely misspells or abbreviates, or NULL if none is close. */
const char *cli_nearest(const char *text, const char *const *choices, size_t count);

/* The parsers below exit on bad text, naming `flag`. */

/* Items of a comma-separated list, without surrounding spaces or repeats. */
struct cli_list {
    size_t count;
    const char *items[CLI_MAX_ITEMS];
    char text[8192];
};
void cli_split(const char *flag, const char *text, struct cli_list *list);

/* The index of `text` among `choices`, in any letter case. A miss suggests the nearest. */
size_t cli_choice(const char *flag, const char *text, const char *const *choices, size_t count);
uint64_t cli_integer(const char *flag, const char *text, uint64_t min, uint64_t max);
double cli_number(const char *flag, const char *text, double min, double max);
/* "0.03" or "3%". */
double cli_fraction(const char *flag, const char *text, double min, double max);
/* "90", "90s", "5m" or "1h30m", in seconds. */
double cli_duration(const char *flag, const char *text);
/* "4096", "512K", "1.5GiB": K, M, G and T are powers of 1024, and KB, MB, GB and TB of 1000. */
uint64_t cli_bytes(const char *flag, const char *text);

/* Lists of choices or of integers, without repeats. */
struct cli_values {
    size_t count;
    size_t values[CLI_MAX_ITEMS];
};
struct cli_values cli_choices(const char *flag, const char *text, const char *const *choices,
                              size_t count);
struct cli_values cli_integers(const char *flag, const char *text, uint64_t min, uint64_t max);

#endif
