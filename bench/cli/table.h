/* Every command and every flag. The parser, --help, the man page, the manual's reference and what
 * `bench` hands on to its programs all come from these two tables. */
#ifndef QB_BENCH_CLI_TABLE_H
#define QB_BENCH_CLI_TABLE_H

#include <stdbool.h>
#include <stddef.h>

enum { CLI_MAX_THREADS = 1024, CLI_MAX_TOKENS = 1 << 17, CLI_MAX_ROUNDS = 1000 };

struct command {
    const char *name;     /* "" for the program itself */
    const char *operands; /* as they follow the name in the usage */
    size_t min_operands, max_operands;
    const char *brief, *summary; /* a line for the list of commands, and a paragraph */
    const char *examples;        /* lines */
    bool takes_google_flags;
};

/* What a value must be. Every value is checked as the line is read. */
enum flag_type {
    FLAG_SWITCH,
    FLAG_TEXT,
    FLAG_INPUT,    /* a file, which no output may replace */
    FLAG_PAIR,     /* a text or KEY=VALUE; one key may not get two values */
    FLAG_INTEGER,  /* from `min` to `max`, where 0 is no limit */
    FLAG_NUMBER,   /* from `min` to `max`, as are the next two */
    FLAG_FRACTION, /* "0.03" or "3%" */
    FLAG_DURATION, /* "90" or "1m30s", in seconds */
    FLAG_SIZE,     /* "1.5GiB", in bytes */
};

enum flag_repeat {
    FLAG_ONCE, /* a repeat with another value is refused */
    FLAG_LIST, /* its values are separated by commas, and repeats are joined */
    FLAG_EACH, /* each repeat adds one value, which may hold commas */
};

/* A name has one row for each meaning, and at most one for a command. */
struct flag {
    const char *name;     /* "--threads" */
    const char *argument; /* its name in the help; NULL for a switch */
    const char *commands; /* that take it: "gemm load" */
    enum flag_type type;
    enum flag_repeat repeat;
    double min, max;
    const char *preset;  /* the default, as it would be typed */
    const char *usually; /* or in words, where the command works it out */
    const char *alias;   /* "-t" */
    const char *help;
};

/* Each ends with a zeroed row. */
extern const struct command command_table[];
extern const struct flag flag_table[];

/* In any letter case. A miss ends the process, and suggests the nearest. */
const struct command *command_find(const char *name);
/* The row of a word such as "-t" or "--threads=2" in a command, or with NULL in any; or NULL. */
const struct flag *flag_find(const char *command, const char *typed);
/* Hyphens and underscores are alike, since Google Benchmark's flags stand beside ours. */
bool flag_spells(const char *typed, const char *name);
bool flag_belongs_to(const struct flag *flag, const char *command);

#endif
