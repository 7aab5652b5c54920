/* A model's listing for programs. */
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "bench/base/text.h"
#include "bench/commands/inspect.h"
#include "kernels/memory.h"

/* JSON can hold a NUL, but no byte that is not UTF-8. */
static json_t *bytes_json(const char *text, size_t size)
{
    g_autoptr(GString) valid = g_string_new("");
    for (const char *part = text, *end = text + size; part <= end;) {
        const size_t length = strnlen(part, (size_t)(end - part));
        g_autofree char *repaired = g_utf8_make_valid(part, (gssize)length);
        g_string_append_len(valid, repaired, (gssize)strlen(repaired) + 1);
        part += length + 1;
    }
    return json_stringn(valid->str, valid->len - 1);
}

static json_t *text_json(const char *text)
{
    return bytes_json(text, strlen(text));
}

/* Beyond what JSON libraries take as an integer, the digits are a string. */
static json_t *natural_json(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_sprintf("%" PRIu64, value);
}

static json_t *number_json(const struct qb_gguf_entry *entry)
{
    if (entry->kind == QB_GGUF_BOOL)
        return json_boolean(entry->natural);
    if (qb_gguf_is_real(entry->kind))
        return isfinite(entry->real) ? json_real(entry->real) : json_sprintf("%g", entry->real);
    return qb_gguf_is_signed(entry->kind) ? json_integer(entry->integer)
                                          : natural_json(entry->natural);
}

/* NULL if the array holds a long string. */
static json_t *items_json(const struct qb_gguf *model, const struct qb_gguf_entry *array)
{
    json_t *items = json_array();
    for (size_t i = 0; items && i < array->length; i++) {
        const struct qb_gguf_entry item = inspect_item(model, array, i);
        if (item.text && item.length > QB_GGUF_SHORT_STRING) {
            json_decref(items);
            items = NULL;
        } else {
            json_array_append_new(items, item.text ? bytes_json(item.text, item.length)
                                                   : number_json(&item));
        }
        free(item.text);
    }
    return items;
}

static json_t *entry_json(const struct qb_gguf *model, const struct qb_gguf_entry *entry)
{
    json_t *object =
        json_pack("{so ss}", "key", text_json(entry->key), "type", qb_gguf_kind_names[entry->kind]);
    if (entry->kind == QB_GGUF_ARRAY) {
        json_object_set_new(object, "item_type", json_string(qb_gguf_kind_names[entry->item_kind]));
        json_object_set_new(object, "length", natural_json(entry->length));
        json_t *items = inspect_is_short_array(entry) ? items_json(model, entry) : NULL;
        if (items)
            json_object_set_new(object, "value", items);
    } else if (entry->kind != QB_GGUF_STRING) {
        json_object_set_new(object, "value", number_json(entry));
    } else if (entry->length <= QB_GGUF_SHORT_STRING) {
        json_object_set_new(object, "value", bytes_json(entry->text, entry->length));
    } else {
        json_object_set_new(object, "start", bytes_json(entry->text, QB_GGUF_SHORT_STRING));
        json_object_set_new(object, "length", natural_json(entry->length));
    }
    return object;
}

static json_t *tensor_json(const struct qb_gguf_tensor *stored, const struct tensor_part *part)
{
    const struct qb_tensor *tensor = &stored->tensor;
    json_t *shape = json_array();
    for (size_t i = 0; i < tensor->rank; i++)
        json_array_append_new(shape, natural_json(tensor->extents[i]));
    return json_pack("{so ss so so so so so so ss sf}", "name", text_json(stored->name), "type",
                     tensor->type->name, "type_id", natural_json(stored->stored_type), "shape",
                     shape, "elements", natural_json(tensor->elements), "bytes",
                     qb_gguf_is_known(stored) ? natural_json(tensor->bytes) : json_null(), "file",
                     natural_json(stored->shard), "offset", natural_json(stored->offset), "role",
                     tensor_role_names[part->role], "use", part->use);
}

static json_t *shard_json(const struct qb_gguf_shard *shard)
{
    return json_pack("{so so sb so so}", "path", text_json(shard->path), "version",
                     natural_json(shard->version), "big_endian", shard->big_endian, "alignment",
                     natural_json(shard->alignment), "bytes", natural_json(shard->size));
}

static json_t *types_json(const struct qb_gguf *model)
{
    json_t *types = json_object();
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        struct inspect_total total = inspect_total(model, type);
        if (total.tensors > 0)
            json_object_set_new(types, type->name,
                                json_pack("{so so so}", "tensors", natural_json(total.tensors),
                                          "elements", natural_json(total.elements), "bytes",
                                          natural_json(total.bytes)));
    }
    return types;
}

static json_t *flawed_json(const struct inspect_listing *listing, enum flaw flaw)
{
    json_t *tensors = json_array();
    for (size_t i = 0; i < listing->model.tensor_count; i++) {
        const struct tensor_scan *scan = &listing->scans[i];
        if (scan->flawed[flaw].count)
            json_array_append_new(
                tensors, json_pack("{so so so}", "name", text_json(listing->model.tensors[i].name),
                                   "matrices", natural_json(scan->flawed[flaw].count),
                                   "first_matrix", natural_json(scan->flawed[flaw].first)));
    }
    return tensors;
}

void inspect_print_json(const struct inspect_listing *listing)
{
    const struct qb_gguf *model = &listing->model;
    json_t *files = json_array(), *metadata = json_array(), *tensors = json_array();
    for (size_t i = 0; i < model->shard_count; i++)
        json_array_append_new(files, shard_json(&model->shards[i]));
    for (size_t i = 0; i < model->entry_count; i++)
        json_array_append_new(metadata, entry_json(model, &model->entries[i]));
    for (size_t i = 0; i < model->tensor_count; i++)
        json_array_append_new(tensors, tensor_json(&model->tensors[i], &listing->anatomy.parts[i]));

    bool readable = !listing->problem.message[0];
    uint64_t elements = inspect_total(model, NULL).elements;
    json_t *root =
        json_pack("{so ss ss? so? so so so so so}", "files", files, "kind",
                  model_kind_names[listing->anatomy.kind], "fingerprint",
                  readable ? listing->fingerprint : NULL, "problem",
                  readable ? NULL : text_json(listing->problem.message), "elements",
                  natural_json(elements), "floor_bytes", natural_json(elements * sizeof(float)),
                  "types", types_json(model), "metadata", metadata, "tensors", tensors);
    if (!root)
        die("out of memory for the listing");
    if (listing->scans) {
        json_object_set_new(root, "non_finite", flawed_json(listing, FLAW_NON_FINITE));
        json_object_set_new(root, "all_zero", flawed_json(listing, FLAW_ZERO));
    }
    json_dumpf(root, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII); /* main() checks the stream */
    putchar('\n');
    json_decref(root);
}
