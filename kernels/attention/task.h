/* One task of a schedule: some queries, through some columns, on one thread. */
#ifndef QB_KERNELS_ATTENTION_TASK_H
#define QB_KERNELS_ATTENTION_TASK_H

#include "kernels/attention/band.h"
#include "kernels/attention/partials.h"

static inline size_t qb_result_rows(const struct qb_attention_job *job)
{
    return job->q.streams * job->q.rows * job->q.heads;
}

static inline size_t qb_row_bytes(const struct qb_heads *heads)
{
    return qb_type_bytes(qb_type_by_id(heads->type), heads->width);
}

/* Of a schedule's largest band: its queries, and the memory that it takes. */
size_t qb_band_queries(const struct qb_attention_schedule *schedule);
size_t qb_band_bytes(const struct qb_attention_schedule *schedule);

/* The working memory of its largest task: whole cache lines. */
size_t qb_task_bytes(const struct qb_attention_schedule *schedule);

static inline size_t qb_task_count(const struct qb_attention_schedule *schedule)
{
    return schedule->job.q.streams * schedule->spans * schedule->chunks * schedule->pieces;
}

/* Readies a thread's working memory for its first task. */
void qb_task_prepare(const struct qb_attention_schedule *schedule, void *memory);

/* Writes the task's rows of y, or, if the schedule merges, its `partials`: [row of y][piece].
 * Neighbouring tasks share their part of the mask, or else have neighbouring pieces. */
void qb_task_run(const struct qb_attention_schedule *schedule, size_t index, void *memory,
                 void *partials);

#endif
