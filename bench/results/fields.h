/* The lists of keys.h as tables, for the code that treats all keys alike. */
#ifndef QB_BENCH_RESULTS_FIELDS_H
#define QB_BENCH_RESULTS_FIELDS_H

#include <stddef.h>

enum field_type {
    FIELD_TEXT,
    FIELD_FLAG,
    FIELD_WORD,
    FIELD_TIMELINE,
    FIELD_SITES,
    FIELD_JSON,
    /* The rest are doubles. */
    FIELD_NUMBER,
    FIELD_COUNT,
    FIELD_SECONDS,
    FIELD_RATE,
    FIELD_SHOWN,
};

struct field {
    const char *key;
    enum field_type type;
    size_t offset;
    const char *meaning;      /* "" if that of the field before covers it */
    const char *const *words; /* of a WORD, from 1 up to a NULL */
};

/* Each ends with a zeroed field. */
extern const struct field result_fields[], round_fields[], site_fields[], context_fields[];

/* Where a struct of the field's table has it. */
static inline void *field_in(const void *record, const struct field *field)
{
    return (char *)record + field->offset;
}

/* Makes each field of a zeroed struct unknown. */
void fields_clear(void *record, const struct field *fields);

#endif
