/* The file is the header's length in 8 bytes, the header in JSON, then the arrays without gaps. */
#include "loaders/safetensors.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/memory.h"
#include "loaders/gguf.h"

struct key {
    char text[QB_GGUF_MAX_NAME + 64];
};

static struct key key_of(const char *name, const char *suffix)
{
    struct key key;
    snprintf(key.text, sizeof key.text, "%s%s", name, suffix);
    return key;
}

static bool begin(struct qb_safetensors *file, struct qb_error *error)
{
    if (!file->header) {
        file->header = json_pack("{s:{}}", "__metadata__");
        file->metadata = json_object_get(file->header, "__metadata__");
    }
    return file->header || qb_fail(error, "out of memory");
}

static bool set(json_t *object, const char *key, json_t *value, struct qb_error *error)
{
    return json_object_set_new(object, key, value) == 0 ||
           qb_fail(error, "safetensors cannot hold the name '%.200s': it is not UTF-8", key);
}

bool qb_safetensors_declare(struct qb_safetensors *file, const char *name, const char *suffix,
                            const struct qb_safetensors_array *array, struct qb_error *error)
{
    const struct key key = key_of(name, suffix);
    if (!begin(file, error))
        return false;
    if (json_object_get(file->header, key.text))
        return qb_fail(error, "the name '%.200s' would be used twice", key.text);
    json_t *shape = json_array();
    size_t bytes = array->item_bytes;
    for (size_t i = 0; i < array->rank; i++) {
        json_array_append_new(shape, json_integer((json_int_t)array->shape[i]));
        bytes *= array->shape[i];
    }
    /* Until the arrays are placed, the offsets hold an array's alignment and its size. */
    return set(file->header, key.text,
               json_pack("{s:s, s:o, s:[I,I]}", "dtype", array->dtype, "shape", shape,
                         "data_offsets", (json_int_t)array->item_bytes, (json_int_t)bytes),
               error);
}

bool qb_safetensors_note(struct qb_safetensors *file, const char *name, const char *suffix,
                         const char *value, struct qb_error *error)
{
    return begin(file, error) &&
           set(file->metadata, key_of(name, suffix).text, json_string(value), error);
}

static json_t *offset_of(const json_t *array, size_t which)
{
    return json_array_get(json_object_get(array, "data_offsets"), which);
}

/* The widest items come first, which aligns every array without a gap. Returns their size. */
static uint64_t place_arrays(json_t *header)
{
    json_int_t next[sizeof(uint64_t) + 1] = {0}, total = 0; /* by the size of an item */
    const char *name;
    json_t *array;
    json_object_foreach(header, name, array)
        next[json_integer_value(offset_of(array, 0))] += json_integer_value(offset_of(array, 1));
    for (size_t size = sizeof(uint64_t); size > 0; size--) {
        const json_int_t bytes = next[size];
        next[size] = total;
        total += bytes;
    }
    json_object_foreach(header, name, array) {
        json_int_t *place = &next[json_integer_value(offset_of(array, 0))];
        json_integer_set(offset_of(array, 0), *place);
        *place += json_integer_value(offset_of(array, 1));
        json_integer_set(offset_of(array, 1), *place);
    }
    return (uint64_t)total;
}

static bool write_at(struct qb_safetensors *file, uint64_t at, const void *bytes, size_t size,
                     struct qb_error *error)
{
    if (fseeko(file->output.stream, (off_t)at, SEEK_SET) != 0)
        return qb_fail(error, "cannot write %s: %s", file->output.path,
                       errno == ESPIPE ? "it must be a file, not a pipe" : strerror(errno));
    return qb_output_write(&file->output, bytes, size, error);
}

bool qb_safetensors_open(struct qb_safetensors *file, const char *path, struct qb_error *error)
{
    if (!begin(file, error))
        return false;
    const uint64_t data_bytes = place_arrays(file->header);
    file->header_bytes = qb_round_up(json_dumpb(file->header, NULL, 0, JSON_COMPACT), 8);
    if (file->header_bytes > QB_SAFETENSORS_MAX_HEADER)
        return qb_fail(error, "a header of %" PRIu64 " bytes is above safetensors' limit of %d",
                       file->header_bytes, QB_SAFETENSORS_MAX_HEADER);
    return qb_output_open(&file->output, path, error) &&
           qb_output_reserve(&file->output, 8 + file->header_bytes + data_bytes, error) &&
           write_at(file, 0, &file->header_bytes, 8, error);
}

bool qb_safetensors_write(struct qb_safetensors *file, const char *name, const char *suffix,
                          uint64_t at, const void *bytes, size_t size, struct qb_error *error)
{
    const json_t *array = json_object_get(file->header, key_of(name, suffix).text);
    const uint64_t start = (uint64_t)json_integer_value(offset_of(array, 0));
    return write_at(file, 8 + file->header_bytes + start + at, bytes, size, error);
}

bool qb_safetensors_commit(struct qb_safetensors *file, struct qb_error *error)
{
    char *text = malloc(file->header_bytes);
    if (!text)
        return qb_fail(error, "out of memory");
    memset(text, ' ', file->header_bytes);
    const size_t length = json_dumpb(file->header, text, file->header_bytes, JSON_COMPACT);
    const bool written = length > 0 && length <= file->header_bytes
                             ? write_at(file, 8, text, file->header_bytes, error)
                             : qb_fail(error, "the header outgrew its place");
    free(text);
    return written && qb_output_commit(&file->output, error);
}

void qb_safetensors_close(struct qb_safetensors *file)
{
    qb_output_discard(&file->output);
    json_decref(file->header);
}
