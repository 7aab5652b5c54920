#include "bench/anatomy/settings.h"

#include <stdio.h>

const char *settings_architecture(const struct qb_gguf *model)
{
    const char *name = qb_gguf_string(model, "general.architecture");
    return name ? name : "unknown";
}

const struct qb_gguf_entry *setting_entry(const struct qb_gguf *model, const char *key)
{
    char full[2 * QB_GGUF_SHORT_STRING];
    snprintf(full, sizeof full, "%s.%s", settings_architecture(model), key);
    return qb_gguf_entry(model, full);
}

static double number_in(const struct qb_gguf_entry *entry, double fallback)
{
    if (!entry || entry->kind == QB_GGUF_STRING || entry->kind == QB_GGUF_ARRAY)
        return fallback;
    if (qb_gguf_is_real(entry->kind))
        return entry->real;
    return qb_gguf_is_signed(entry->kind) ? (double)entry->integer : (double)entry->natural;
}

double setting_number(const struct qb_gguf *model, const char *key, double fallback)
{
    return number_in(setting_entry(model, key), fallback);
}

const char *setting_text(const struct qb_gguf *model, const char *key, const char *fallback)
{
    const struct qb_gguf_entry *entry = setting_entry(model, key);
    const char *text = entry ? qb_gguf_string(model, entry->key) : NULL;
    return text ? text : fallback;
}

double setting_of_layer(const struct qb_gguf *model, const char *key, size_t layer, double fallback)
{
    const struct qb_gguf_entry *entry = setting_entry(model, key);
    struct qb_gguf_entry item;
    struct qb_error error;
    if (!entry || entry->kind != QB_GGUF_ARRAY)
        return number_in(entry, fallback);
    if (entry->item_kind == QB_GGUF_STRING || !qb_gguf_item(model, entry, layer, &item, &error))
        return fallback;
    return number_in(&item, fallback);
}
