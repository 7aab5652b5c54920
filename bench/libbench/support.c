/* Allocation, text and clocks. */
#include <stdlib.h>
#include <string.h>

#include "internal.h"

void *lb_must(void *allocated)
{
    if (!allocated) {
        fputs("libbench: out of memory\n", stderr);
        exit(LB_EXIT_BAD_INPUT);
    }
    return allocated;
}

void *lb_allocate(size_t count, size_t size)
{
    return lb_must(calloc(count ? count : 1, size));
}

void lb_replace(char **text, const char *with)
{
    char *copy = with ? lb_must(strdup(with)) : NULL;
    free(*text);
    *text = copy;
}

char *lb_vformat(const char *format, va_list args)
{
    char *text;
    return lb_must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

void lb_append(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *tail = lb_vformat(format, args);
    va_end(args);
    size_t length = *text ? strlen(*text) : 0, added = strlen(tail) + 1;
    *text = lb_must(realloc(*text, length + added));
    memcpy(*text + length, tail, added);
    free(tail);
}

void lb_cases_add(struct lb_cases *cases, struct lb_case *item)
{
    bool full = (cases->count & (cases->count - 1)) == 0; /* room doubles at powers of two */
    if (full)
        cases->items = lb_must(reallocarray(cases->items, 2 * cases->count + 1, sizeof(void *)));
    cases->items[cases->count++] = item;
}

double lb_read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Knuth's 64-bit congruential generator, with its good upper bits folded into the lower. */
uint64_t lb_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    uint64_t bits = (*state ^ *state >> 32) * 6364136223846793005U;
    return bits ^ bits >> 32;
}

/* The length of the UTF-8 character at `text`, or 0 if there is none. */
static size_t character_length(const char *text)
{
    unsigned char lead = (unsigned char)text[0];
    if (lead < 0x80)
        return 1;
    size_t length = strnlen(text, lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4);
    json_t *valid = json_stringn(text, length);
    json_decref(valid);
    return valid ? length : 0;
}

json_t *lb_json_text(const char *text)
{
    char *clean = lb_allocate(strlen(text) + 1, 3), *end = clean;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, "\uFFFD");
        text += length ? length : 1;
    }
    json_t *string = lb_must(json_string(clean));
    free(clean);
    return string;
}

void lb_json_set(json_t *object, const char *key, json_t *value)
{
    json_t *name = lb_json_text(key);
    if (value)
        json_object_set_new(object, json_string_value(name), value);
    else
        json_object_del(object, json_string_value(name));
    json_decref(name);
}

const char *lb_json_get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

json_t *lb_json_sorted(json_t *object)
{
    const char **names = lb_allocate(json_object_size(object), sizeof *names);
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        names[count++] = json_object_iter_key(at);
    qsort(names, count, sizeof *names, compare_names);
    json_t *sorted = lb_must(json_object());
    for (size_t i = 0; i < count; i++)
        json_object_set(sorted, names[i], json_object_get(object, names[i]));
    free(names);
    return sorted;
}

void lb_put_plain(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = character_length(text);
        unsigned char first = (unsigned char)text[0], second = (unsigned char)text[1];
        if (!length || first < 0x20 || first == 0x7F || (first == 0xC2 && second < 0xA0))
            fputc(first == '\n' || first == '\t' ? ' ' : '?', stream);
        else
            fwrite(text, 1, length, stream);
        text += length ? length : 1;
    }
}
