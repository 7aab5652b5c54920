/* quantbench inspect */
#include "bench/commands/inspect.h"

#include <stdio.h>
#include <stdlib.h>

#include "bench/cli/flags.h"
#include "bench/commands/commands.h"

enum { SHORT_ARRAY = 128 };

struct inspect_total inspect_total(const struct qb_gguf *model, const struct qb_type *type)
{
    struct inspect_total total = {0};
    for (size_t i = 0; i < model->tensor_count; i++) {
        const struct qb_tensor *tensor = &model->tensors[i].tensor;
        if (type && tensor->type != type)
            continue;
        total.tensors++;
        total.elements += tensor->elements;
        total.bytes += tensor->bytes;
    }
    return total;
}

bool inspect_is_short_array(const struct qb_gguf_entry *entry)
{
    return entry->kind == QB_GGUF_ARRAY && entry->item_kind != QB_GGUF_ARRAY &&
           entry->length <= SHORT_ARRAY;
}

struct qb_gguf_entry inspect_item(const struct qb_gguf *model, const struct qb_gguf_entry *array,
                                  size_t index)
{
    struct qb_gguf_entry item;
    struct qb_error error;
    if (!qb_gguf_item(model, array, index, &item, &error))
        die("%s: %s", model->shards[0].path, error.message);
    return item;
}

static bool has_non_finite(const struct inspect_listing *listing)
{
    for (size_t i = 0; listing->scans && i < listing->model.tensor_count; i++)
        if (listing->scans[i].flawed[FLAW_NON_FINITE].count)
            return true;
    return false;
}

static bool has_unknown_type(const struct qb_gguf *model)
{
    for (size_t i = 0; i < model->tensor_count; i++)
        if (!qb_gguf_is_known(&model->tensors[i]))
            return true;
    return false;
}

int command_inspect(int argc, char **argv)
{
    flags_parse("inspect", argc, argv);
    const bool json = flag_given("--json"), check = flag_given("--check");
    struct inspect_listing listing = {0};
    struct qb_error error;
    if (!qb_gguf_open_listing(&listing.model, argv[1], &listing.problem, &error))
        die("%s", error.message);
    bool readable = !listing.problem.message[0];
    if (readable && !qb_gguf_fingerprint(&listing.model, listing.fingerprint, &error))
        die("%s", error.message);
    if (check && !readable)
        die("%s", listing.problem.message);
    listing.anatomy = anatomy_of(&listing.model);
    listing.scans = check ? scan_model(&listing.model) : NULL;
    (json ? inspect_print_json : check ? inspect_print_check : inspect_print_text)(&listing);

    /* A type that this program does not know is no fault of the file's. */
    int status = readable || has_unknown_type(&listing.model) ? STATUS_OK : STATUS_BAD_INPUT;
    if (!readable) {
        fflush(stdout);
        tell("%s", listing.problem.message);
    }
    if (has_non_finite(&listing))
        status = STATUS_FAILED_CHECK;
    free(listing.scans);
    free(listing.anatomy.parts);
    qb_gguf_close(&listing.model);
    return status;
}
