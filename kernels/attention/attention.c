/* Shares a schedule's tasks among threads. */
#include <omp.h>

#include "kernels/attention/task.h"
#include "kernels/shares.h"

static struct qb_shares shares_of(const struct qb_attention_schedule *schedule, void *scratch)
{
    const size_t skipped = -(uintptr_t)scratch % alignof(struct qb_share);
    return (struct qb_shares){(struct qb_share *)((uint8_t *)scratch + skipped), schedule->threads,
                              .strips = qb_task_count(schedule), .batches = 1, .least = 1};
}

void qb_attention_begin(const struct qb_attention_schedule *schedule, void *scratch)
{
    const struct qb_shares shares = shares_of(schedule, scratch);
    qb_shares_reset(&shares);
}

void qb_attention_work(const struct qb_attention_schedule *schedule, void *scratch, size_t share)
{
    const struct qb_shares shares = shares_of(schedule, scratch);
    uint8_t *memory = (uint8_t *)scratch + schedule->threads_at + share * schedule->thread_bytes;
    struct qb_piece taken;
    qb_task_prepare(schedule, memory);
    for (size_t visited = 0; qb_shares_take(&shares, share, &visited, &taken);)
        for (size_t i = 0; i < taken.strips; i++)
            qb_task_run(schedule, taken.first_strip + i, memory,
                        (uint8_t *)scratch + schedule->partials_at);
}

void qb_attention_merge(const struct qb_attention_schedule *schedule, void *scratch, size_t share)
{
    const struct qb_attention_job *job = &schedule->job;
    const size_t rows = qb_attention_merges(schedule) ? qb_result_rows(job) : 0;
    const uint8_t *partials = (const uint8_t *)scratch + schedule->partials_at;
    for (size_t row = qb_split(rows, schedule->threads, share);
         row < qb_split(rows, schedule->threads, share + 1); row++)
        qb_partials_merge(job, partials + row * schedule->pieces * qb_partial_bytes(job),
                          schedule->pieces, row);
}

void qb_attend(const struct qb_attention_schedule *schedule, void *scratch)
{
    qb_attention_begin(schedule, scratch);
    /* OpenMP allocates a team of one anew each time, so one thread goes without it. */
    if (schedule->threads == 1) {
        qb_attention_work(schedule, scratch, 0);
        qb_attention_merge(schedule, scratch, 0);
        return;
    }
#pragma omp parallel num_threads((int)schedule->threads)
    {
        qb_attention_work(schedule, scratch, (size_t)omp_get_thread_num());
        if (qb_attention_merges(schedule)) {
#pragma omp barrier
#pragma omp for schedule(static) nowait
            for (size_t share = 0; share < schedule->threads; share++)
                qb_attention_merge(schedule, scratch, share);
        }
    }
}
