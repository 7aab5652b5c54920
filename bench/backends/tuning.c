#include "bench/backends/tuning.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "kernels/memory.h"

/* Where a setting holds for all families. */
#define ALL TUNING_FAMILIES
/* In a tuning, what is not yet chosen. */
#define OPEN SIZE_MAX

static const struct setting {
    const char *name;
    size_t offset, least, most;
    enum tuning_family family;
} settings[] = {
    {"streams", offsetof(struct qb_fetch, streams), 1, QB_MAX_STREAMS, ALL},
    {"lead", offsetof(struct qb_fetch, lead), 0, 1 << 20, ALL},
    {"direct_lead", offsetof(struct qb_fetch, direct_lead), 0, 1 << 20, ALL},
    {"batch_bytes", offsetof(struct qb_fetch, batch_bytes), 1, 1 << 30, ALL},
    {"k_streams", offsetof(struct qb_fetch, streams), 1, QB_MAX_STREAMS, TUNING_LONG_BLOCKS},
    {"k_lead", offsetof(struct qb_fetch, lead), 0, 1 << 20, TUNING_LONG_BLOCKS},
    {"float_streams", offsetof(struct qb_fetch, streams), 1, QB_MAX_STREAMS, TUNING_FLOATS},
    {"float_lead", offsetof(struct qb_fetch, lead), 0, 1 << 20, TUNING_FLOATS},
};

/* `text` is one NAME=VALUE, `length` characters long. */
static bool force_one(struct tuning *tuning, const char *text, size_t length,
                      struct qb_error *error)
{
    for (const struct setting *s = settings; s < settings + QB_COUNT(settings); s++) {
        const size_t name_length = strlen(s->name);
        if (strncasecmp(text, s->name, name_length) != 0 || text[name_length] != '=')
            continue;
        char *end;
        const size_t value = strtoul(text + name_length + 1, &end, 10);
        if (!isdigit((unsigned char)text[name_length + 1]) || end != text + length ||
            value < s->least || value > s->most)
            return qb_fail(error, "'%.*s': %s is a whole number from %zu to %zu", (int)length, text,
                           s->name, s->least, s->most);
        for (enum tuning_family family = 0; family < TUNING_FAMILIES; family++)
            if (s->family == ALL || s->family == family)
                memcpy((char *)&tuning->of[family] + s->offset, &value, sizeof value);
        return true;
    }
    return qb_fail(error,
                   "'%.*s' is none of streams=N, lead=N, direct_lead=N, batch_bytes=N, "
                   "k_streams=N, k_lead=N, float_streams=N and float_lead=N",
                   (int)length, text);
}

static const char *forced(void)
{
    const char *text = getenv(TUNING_VARIABLE);
    return text ? text : "";
}

static bool force(struct tuning *tuning, struct qb_error *error)
{
    const char *text = forced();
    for (text += strspn(text, ", "); *text; text += strspn(text, ", ")) {
        const size_t length = strcspn(text, ", ");
        if (!force_one(tuning, text, length, error))
            return qb_fail(error, TUNING_VARIABLE ": %s", error->message);
        text += length;
    }
    return true;
}

static bool is_open(const struct tuning *tuning)
{
    bool any = false;
    for (const struct qb_fetch *fetch = tuning->of; fetch < tuning->of + TUNING_FAMILIES; fetch++)
        any |= fetch->streams == OPEN || fetch->lead == OPEN || fetch->direct_lead == OPEN;
    return any;
}

bool tuning_choose(struct tuning *tuning, const struct qb_tier *tier, struct qb_error *error)
{
    static struct tuning measured[QB_MAX_TIERS];
    struct tuning *known = &measured[tier - qb_tiers];
    for (size_t i = 0; i < TUNING_FAMILIES; i++)
        tuning->of[i] = (struct qb_fetch){OPEN, OPEN, .direct_lead = OPEN};
    if (!force(tuning, error))
        return false;
    if (!is_open(tuning))
        return true;
    if (!known->of->streams)
        trials_run(tier, known->of);
    *tuning = *known;
    return force(tuning, error);
}

void tuning_hand_down(const struct qb_tier *tier)
{
    struct tuning tuning;
    const struct qb_fetch *of = tuning.of;
    char *text;
    if (!tuning_choose(&tuning, tier, &(struct qb_error){""}) ||
        asprintf(&text,
                 "streams=%zu,lead=%zu,direct_lead=%zu,k_streams=%zu,k_lead=%zu,float_streams=%zu,"
                 "float_lead=%zu,%s",
                 of->streams, of->lead, of->direct_lead, of[TUNING_LONG_BLOCKS].streams,
                 of[TUNING_LONG_BLOCKS].lead, of[TUNING_FLOATS].streams, of[TUNING_FLOATS].lead,
                 forced()) < 0)
        return;
    setenv(TUNING_VARIABLE, text, true);
    free(text);
}

void tuning_describe(const struct qb_fetch *fetch, char *text, size_t size)
{
    snprintf(text, size, "streams=%zu,lead=%zu,direct_lead=%zu,batch_bytes=%zu", fetch->streams,
             fetch->lead, fetch->direct_lead, fetch->batch_bytes);
}
