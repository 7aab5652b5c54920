/* Live bytes over time, in constant memory. Private to profiles/. */
#ifndef QB_PROFILES_TIMELINE_H
#define QB_PROFILES_TIMELINE_H

#include "profiles/heap.h"

/* Each span gives two points, and the two ends give one each. */
enum { QB_TIMELINE_SPANS = QB_HEAP_MAX_POINTS / 2 - 1 };

/* Zeroed, it is empty. Spans double in width whenever they run out. */
struct qb_timeline {
    unsigned doublings;
    struct qb_span {
        bool used;
        struct qb_heap_point highest, last;
    } spans[QB_TIMELINE_SPANS];
};

/* Points come in the order of their times. */
void qb_timeline_add(struct qb_timeline *timeline, struct qb_heap_point point);

/* Writes the points from time 0 to `end`, and returns their number. */
size_t qb_timeline_points(const struct qb_timeline *timeline, struct qb_heap_point end,
                          struct qb_heap_point points[QB_HEAP_MAX_POINTS]);

#endif
