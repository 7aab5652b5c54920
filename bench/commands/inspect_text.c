/* A model's listing for people, with the totals last so that they stay on the screen. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "bench/commands/inspect.h"
#include "kernels/memory.h"

enum { NAME_COLUMNS = 42, SHOWN_STRING = 100 };

/* Prints the characters that start within `shown` bytes, escaping those that a terminal would act
 * on and bytes that are not UTF-8. Returns about how many columns that took. */
static int print_escaped(const char *text, size_t size, size_t shown)
{
    int columns = 0;
    for (size_t at = 0, length; at < qb_min(size, shown); at += length) {
        unsigned char first = (unsigned char)text[at];
        length = inspect_character(text + at, size - at);
        bool c1 = length == 2 && first == 0xC2 && (unsigned char)text[at + 1] < 0xA0;
        if (first == '\n' || first == '\t' || first == '\\') {
            columns += printf("\\%c", first == '\n' ? 'n' : first == '\t' ? 't' : '\\');
        } else if (length == 0 || c1 || first < 0x20 || first == 0x7F) {
            columns += printf("\\x%02X", first);
            length = 1;
        } else {
            fwrite(text + at, 1, length, stdout);
            columns++;
        }
    }
    return columns;
}

static void print_name(const char *name)
{
    fputs("  ", stdout);
    int columns = print_escaped(name, strlen(name), SIZE_MAX);
    printf("%*s ", columns < NAME_COLUMNS ? NAME_COLUMNS - columns : 0, "");
}

static void print_entry(const struct qb_gguf_entry *entry)
{
    print_name(entry->key);
    printf("%-7s", qb_gguf_kind_names[entry->kind]);
    if (entry->kind == QB_GGUF_STRING) {
        print_escaped(entry->text, qb_min(entry->length, QB_GGUF_SHORT_STRING), SHOWN_STRING);
        if (entry->length > SHOWN_STRING)
            printf("... (%" PRIu64 " bytes)", entry->length);
    } else if (entry->kind == QB_GGUF_ARRAY) {
        printf("%" PRIu64 " x %s", entry->length, qb_gguf_kind_names[entry->item_kind]);
    } else if (entry->kind == QB_GGUF_BOOL) {
        fputs(entry->natural ? "true" : "false", stdout);
    } else if (qb_gguf_is_real(entry->kind)) {
        printf("%.*g", entry->kind == QB_GGUF_F32 ? 7 : 16, entry->real);
    } else if (qb_gguf_is_signed(entry->kind)) {
        printf("%" PRId64, entry->integer);
    } else {
        printf("%" PRIu64, entry->natural);
    }
    putchar('\n');
}

static void print_tensor(const struct qb_gguf_tensor *stored)
{
    const struct qb_tensor *tensor = &stored->tensor;
    print_name(stored->name);
    if (qb_gguf_is_known(stored))
        printf("%-12s %12zu B  [", tensor->type->name, tensor->bytes);
    else
        printf("type %-7" PRIu32 " %14s  [", stored->stored_type, "unknown");
    for (size_t i = 0; i < tensor->rank; i++)
        printf("%s%zu", i ? ", " : "", tensor->extents[i]);
    puts("]");
}

static void print_total(const char *name, struct inspect_total total, uint64_t all_bytes)
{
    printf("  %-12s %8zu %15" PRIu64 " %15" PRIu64 " %6.2f %6.1f%%\n", name, total.tensors,
           total.elements, total.bytes,
           8.0 * (double)total.bytes / (double)qb_max(total.elements, 1),
           100.0 * (double)total.bytes / (double)qb_max(all_bytes, 1));
}

static void print_totals(const struct qb_gguf *model)
{
    struct inspect_total all = inspect_total(model, NULL);
    size_t known = 0;
    printf("\n  %-12s %8s %15s %15s %6s %7s\n", "type", "tensors", "elements", "bytes", "bits",
           "share");
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        struct inspect_total total = inspect_total(model, type);
        if (total.tensors > 0)
            print_total(type->name, total, all.bytes);
        known += total.tensors;
    }
    if (known < all.tensors) {
        printf("  %-12s %8zu\n", "unknown", all.tensors - known);
        return;
    }
    print_total("all", all, all.bytes);
    bool small = all.bytes < 1000000;
    double unit = small ? 1e3 : 1e6;
    printf("\nThe tensors take %.1f %s as stored, and %.1f %s as f32.\n", (double)all.bytes / unit,
           small ? "kB" : "MB", (double)all.elements * 4 / unit, small ? "kB" : "MB");
    struct inspect_total tencent = inspect_total(model, qb_type_by_id(QB_Q1_0_TENCENT));
    if (tencent.tensors > 0)
        printf("Type 41 has %" PRIu64
               " bytes where Q1_0 needs %zu, so it is read as Tencent's 2-bit layout.\n",
               tencent.bytes, qb_type_bytes(qb_type_by_id(QB_Q1_0), tencent.elements));
}

void inspect_print_text(const struct inspect_listing *listing)
{
    const struct qb_gguf *model = &listing->model;
    for (size_t i = 0; i < model->shard_count; i++) {
        const struct qb_gguf_shard *shard = &model->shards[i];
        print_escaped(shard->path, strlen(shard->path), SIZE_MAX);
        printf(": GGUF version %" PRIu32 ", %s-endian, alignment %" PRIu32 ", %" PRIu64 " bytes\n",
               shard->version, shard->big_endian ? "big" : "little", shard->alignment, shard->size);
    }
    if (listing->fingerprint[0])
        printf("Fingerprint: %s\n", listing->fingerprint);

    printf("\nMetadata (%zu):\n", model->entry_count);
    for (size_t i = 0; i < model->entry_count; i++)
        print_entry(&model->entries[i]);

    if (model->tensor_count == 0) {
        puts("\nThere are no tensors.");
        return;
    }
    printf("\nTensors (%zu), row length first:\n", model->tensor_count);
    for (size_t i = 0; i < model->tensor_count; i++)
        print_tensor(&model->tensors[i]);
    print_totals(model);
}
