#include "profiles/timeline.h"

static void extend(struct qb_span *span, struct qb_span later)
{
    if (!later.used)
        return;
    if (!span->used || later.highest.live > span->highest.live)
        span->highest = later.highest;
    span->last = later.last;
    span->used = true;
}

void qb_timeline_add(struct qb_timeline *timeline, struct qb_heap_point point)
{
    uint64_t microseconds = (uint64_t)(point.seconds * 1e6);
    for (; microseconds >> timeline->doublings >= QB_TIMELINE_SPANS; timeline->doublings++) {
        for (size_t i = 1; i < QB_TIMELINE_SPANS; i++) {
            extend(&timeline->spans[i / 2], timeline->spans[i]);
            timeline->spans[i].used = false;
        }
    }
    extend(&timeline->spans[microseconds >> timeline->doublings],
           (struct qb_span){true, point, point});
}

size_t qb_timeline_points(const struct qb_timeline *timeline, struct qb_heap_point end,
                          struct qb_heap_point points[QB_HEAP_MAX_POINTS])
{
    size_t count = 0;
    points[count++] = (struct qb_heap_point){0, 0};
    for (size_t i = 0; i < QB_TIMELINE_SPANS; i++) {
        const struct qb_span *span = &timeline->spans[i];
        if (span->used)
            points[count++] = span->highest;
        if (span->used && span->last.live != span->highest.live)
            points[count++] = span->last;
    }
    points[count++] = end;
    return count;
}
