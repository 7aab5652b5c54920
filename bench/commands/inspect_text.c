/* A model's listing for people, with the totals last so that they stay on the screen. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/text.h"
#include "bench/commands/inspect.h"
#include "bench/report/document/document.h"
#include "kernels/memory.h"

enum { SHOWN_STRING = 100 };

static void append_value(GString *text, const struct qb_gguf_entry *entry)
{
    if (entry->kind == QB_GGUF_STRING && strnlen(entry->text, SHOWN_STRING) < entry->length)
        g_string_append_printf(text, "%.*s... (%" PRIu64 " bytes)", SHOWN_STRING, entry->text,
                               entry->length);
    else if (entry->kind == QB_GGUF_STRING)
        g_string_append_printf(text, "%s", entry->text);
    else if (entry->kind == QB_GGUF_ARRAY)
        g_string_append_printf(text, "%" PRIu64 " x %s", entry->length,
                               qb_gguf_kind_names[entry->item_kind]);
    else if (entry->kind == QB_GGUF_BOOL)
        g_string_append_printf(text, "%s", entry->natural ? "true" : "false");
    else if (qb_gguf_is_real(entry->kind))
        g_string_append_printf(text, "%.*g", entry->kind == QB_GGUF_F32 ? 7 : 16, entry->real);
    else if (qb_gguf_is_signed(entry->kind))
        g_string_append_printf(text, "%" PRId64, entry->integer);
    else
        g_string_append_printf(text, "%" PRIu64, entry->natural);
}

static void add_entry(struct qb_block *table, const struct qb_gguf *model,
                      const struct qb_gguf_entry *entry)
{
    g_autoptr(GString) value = g_string_new("");
    append_value(value, entry);
    const size_t items = inspect_is_short_array(entry) ? entry->length : 0;
    size_t shown = 0;
    for (; shown < items && value->len < SHOWN_STRING; shown++) {
        const struct qb_gguf_entry item = inspect_item(model, entry, shown);
        g_string_append(value, shown ? ", " : ": [");
        append_value(value, &item);
        free(item.text);
    }
    qb_add_cells(table, "%s|%s|%s%s", entry->key, qb_gguf_kind_names[entry->kind], value->str,
                 shown < items ? ", ...]"
                 : items       ? "]"
                               : "");
}

static void add_tensor(struct qb_block *table, const struct qb_gguf_tensor *stored,
                       const struct tensor_part *part)
{
    const struct qb_tensor *tensor = &stored->tensor;
    if (qb_gguf_is_known(stored))
        qb_add_cells(table, "%s|%s|%zu", stored->name, tensor->type->name, tensor->bytes);
    else
        qb_add_cells(table, "%s|type %" PRIu32 "|unknown", stored->name, stored->stored_type);
    g_autoptr(GString) extents = g_string_new("");
    for (size_t i = 0; i < tensor->rank; i++)
        g_string_append_printf(extents, "%s%zu", i ? ", " : "", tensor->extents[i]);
    qb_add_cells(table, "[%s]|%s|%.3g", extents->str, tensor_role_names[part->role], part->use);
}

static void add_total(struct qb_block *table, const char *name, struct inspect_total total,
                      uint64_t all_bytes)
{
    qb_add_cells(table, "%s|%zu|%" PRIu64 "|%" PRIu64, name, total.tensors, total.elements,
                 total.bytes);
    qb_add_cells(table, "%.2f", 8.0 * (double)total.bytes / (double)qb_max(total.elements, 1));
    qb_add_cells(table, "%.1f%%", 100.0 * (double)total.bytes / (double)qb_max(all_bytes, 1));
}

static void add_totals(struct qb_document *document, const struct qb_gguf *model)
{
    const struct inspect_total all = inspect_total(model, NULL);
    struct qb_block *table = qb_add_block(document, QB_TABLE, "%s", "");
    qb_add_columns(table, "type|>tensors|>elements|>bytes|>bits|>share");
    size_t known = 0;
    for (const struct qb_type *type = qb_types; type < qb_types + qb_type_count; type++) {
        const struct inspect_total total = inspect_total(model, type);
        if (total.tensors > 0)
            add_total(table, type->name, total, all.bytes);
        known += total.tensors;
    }
    if (known < all.tensors) {
        qb_add_block(document, QB_PARAGRAPH, "Tensors of an unknown type: %zu",
                     all.tensors - known);
        return;
    }
    add_total(table, "all", all, all.bytes);
    const bool small = all.bytes < 1000000;
    const double unit = small ? 1e3 : 1e6;
    qb_add_block(document, QB_PARAGRAPH, "The tensors take %.1f %s as stored, and %.1f %s as f32.",
                 (double)all.bytes / unit, small ? "kB" : "MB", (double)all.elements * 4 / unit,
                 small ? "kB" : "MB");
    const struct inspect_total tencent = inspect_total(model, qb_type_by_id(QB_Q1_0_TENCENT));
    if (tencent.tensors > 0)
        qb_add_block(document, QB_PARAGRAPH,
                     "Type 41 has %" PRIu64
                     " bytes where Q1_0 needs %zu, so it is read as Tencent's 2-bit layout.",
                     tencent.bytes, qb_type_bytes(qb_type_by_id(QB_Q1_0), tencent.elements));
}

void inspect_print_text(const struct inspect_listing *listing)
{
    const struct qb_gguf *model = &listing->model;
    struct qb_document document = {0};
    for (size_t i = 0; i < model->shard_count; i++) {
        const struct qb_gguf_shard *shard = &model->shards[i];
        qb_add_block(&document, QB_PARAGRAPH,
                     "%s: GGUF version %" PRIu32 ", %s-endian, alignment %" PRIu32 ", %" PRIu64
                     " bytes",
                     shard->path, shard->version, shard->big_endian ? "big" : "little",
                     shard->alignment, shard->size);
    }
    if (listing->fingerprint[0])
        qb_add_block(&document, QB_PARAGRAPH, "Fingerprint: %s", listing->fingerprint);

    struct qb_block *table =
        qb_add_block(&document, QB_TABLE, "Metadata (%zu):", model->entry_count);
    qb_add_columns(table, "key|type|value");
    for (size_t i = 0; i < model->entry_count; i++)
        add_entry(table, model, &model->entries[i]);

    table =
        qb_add_block(&document, QB_TABLE, "Tensors (%zu), row length first:", model->tensor_count);
    qb_add_columns(table, "name|type|>bytes|extents|role|>use");
    for (size_t i = 0; i < model->tensor_count; i++)
        add_tensor(table, &model->tensors[i], &listing->anatomy.parts[i]);
    if (model->tensor_count)
        add_totals(&document, model);
    else
        qb_add_block(&document, QB_PARAGRAPH, "There are no tensors.");
    const enum model_kind kind = listing->anatomy.kind;
    qb_add_block(&document, QB_PARAGRAPH, "Kind: %s. It is %s.", model_kind_names[kind],
                 model_kind_phrases[kind]);
    qb_print_document(stdout, &document);
}

void inspect_print_check(const struct inspect_listing *listing)
{
    const struct qb_gguf *model = &listing->model;
    struct qb_document document = {0};
    size_t counts[FLAW_COUNT] = {0};
    for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
        for (size_t i = 0; i < model->tensor_count; i++) {
            if (!listing->scans[i].flawed[flaw].count)
                continue;
            qb_add_block(&document, QB_PARAGRAPH, "%s",
                         scan_describe(&model->tensors[i], &listing->scans[i], flaw));
            counts[flaw]++;
        }
    }
    qb_add_block(&document, QB_PARAGRAPH, "Tensors read: %zu. Not finite: %zu. All zero: %zu.",
                 model->tensor_count, counts[FLAW_NON_FINITE], counts[FLAW_ZERO]);
    qb_print_document(stdout, &document);
}
