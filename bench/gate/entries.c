#include "bench/gate/entries.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bench/base/fail.h"
#include "kernels/memory.h"

enum { THREADS = 2, ROWS = 48 };

/* A product that has passed the gate, ready to be made again in another way. */
struct known {
    size_t m;
    float *x, *right;
    struct guarded room, y;
    struct candidate_weights weights;
};

static void *copy_of(const void *data, size_t bytes)
{
    return memcpy(allocate(bytes, 1), data, bytes);
}

static bool open_known(struct trial *trial, size_t m, size_t n, struct known *known)
{
    struct candidate *candidate = trial->candidate;
    if (!trial_begin(trial, m, n, qb_max(trial->type->block_elements, 256)))
        return false;
    trial->threads = THREADS;
    if (!trial_run(trial))
        return false;
    known->m = m;
    known->x = copy_of(trial->x, candidate->x.bytes);
    known->right = copy_of(candidate->y.data, candidate->y.bytes);
    if (!guarded_open(&known->room, n * qb_type_bytes(trial->type, trial->k), 0) ||
        !guarded_open(&known->y, candidate->y.bytes, 0))
        return gate_skip(trial->verdict, "no memory for its room and output");
    candidate->room = known->room.data;
    const bool prepared = trial_prepare(trial, &known->weights, &(struct candidate_plan){0});
    candidate->room = NULL;
    return prepared && (guarded_is_intact(&known->room) ||
                        gate_reject(trial->verdict, "it wrote outside the room that it was lent"));
}

static void close_known(struct known *known)
{
    candidate_release(&known->weights);
    guarded_close(&known->room);
    guarded_close(&known->y);
    free(known->x);
    free(known->right);
}

static bool is_right(const struct known *known)
{
    return guarded_is_intact(&known->y) && memcmp(known->y.data, known->right, known->y.bytes) == 0;
}

/* Neighbours share x as a layer's projections do. There are as many as a mixture has experts. */
enum { JOBS = 19, SHARING = 3 };

struct batch {
    const struct candidate *candidate;
    struct qb_job jobs[JOBS];
};

static enum qb_status multiply_as_member(const void *user, const struct qb_team *team)
{
    const struct batch *batch = user;
    return batch->candidate->backend.multiply_in_team(batch->candidate->context, batch->jobs, JOBS,
                                                      team);
}

static bool multiply_batch(struct trial *trial, size_t m, bool in_team)
{
    struct candidate *candidate = trial->candidate;
    struct known known[JOBS] = {0};
    struct batch batch = {.candidate = candidate};
    struct qb_job *jobs = batch.jobs;
    bool passed = true;
    for (size_t i = 0; passed && i < JOBS; i++) {
        trial->seed += i % SHARING == 0;
        passed = open_known(trial, m + i / SHARING % 2, 16 + 8 * (i % 5), &known[i]);
        if (passed)
            jobs[i] = (struct qb_job){known[i].weights.copies[0], known[i - i % SHARING].x,
                                      known[i].m, known[i].y.data};
    }
    if (passed) {
        candidate_enter(candidate, THREADS, NULL);
        passed = candidate_leave(
            candidate, in_team ? "multiply_in_team" : "multiply_all",
            in_team ? candidate_in_team(candidate, THREADS, multiply_as_member, &batch)
                    : candidate->backend.multiply_all(candidate->context, jobs, JOBS, THREADS),
            trial->verdict);
    }
    for (size_t i = 0; i < JOBS; i++) {
        passed = passed && (is_right(&known[i]) ||
                            gate_reject(trial->verdict,
                                        "job %zu of %d, with M = %zu, lacks the bits of multiply",
                                        i, JOBS, known[i].m));
        close_known(&known[i]);
    }
    return passed;
}

bool entry_multiply_all(struct trial *trial, size_t m)
{
    return multiply_batch(trial, m, false);
}

bool entry_multiply_in_team(struct trial *trial, size_t m)
{
    return multiply_batch(trial, m, true);
}

static bool restores(const struct trial *trial, const struct known *known, size_t first,
                     size_t rows)
{
    const size_t row_bytes = qb_type_bytes(trial->type, trial->k);
    struct guarded blocks;
    if (!guarded_open(&blocks, rows * row_bytes, 0))
        return gate_skip(trial->verdict, "no memory for %zu rows", rows);
    const struct watched buffers[] = {WATCHED(&blocks, "the rows that it was asked for"), {0}};
    candidate_enter(trial->candidate, 0, buffers);
    trial->candidate->backend.restore(known->weights.copies[0], first, rows, blocks.data);
    candidate_leave(trial->candidate, "restore", QB_OK, trial->verdict);
    const bool is_same = guarded_is_intact(&blocks) &&
                         memcmp(blocks.data, trial->blocks + first * row_bytes, blocks.bytes) == 0;
    guarded_close(&blocks);
    return is_same ||
           gate_reject(trial->verdict, "rows %zu to %zu of %zu are not as prepare got them", first,
                       first + rows - 1, trial->n);
}

bool entry_restore(struct trial *trial, size_t m)
{
    const size_t n = m == 1 ? ROWS : ROWS + 5; /* whole tiles, and a part of one */
    const size_t ranges[][2] = {{0, n}, {0, 1}, {7, 27}, {n - 1, 1}};
    struct known known = {0};
    bool passed = open_known(trial, m, n, &known);
    for (size_t i = 0; passed && i < QB_COUNT(ranges); i++)
        passed = restores(trial, &known, ranges[i][0], ranges[i][1]);
    close_known(&known);
    return passed;
}

struct rival {
    const struct candidate *candidate;
    const struct known *known;
    atomic_int *unfinished;
    bool is_right;
};

/* It goes on until the other has had its calls too, however late that one starts. */
static void *multiply_often(void *argument)
{
    enum { CALLS = 100 };
    struct rival *rival = argument;
    const struct candidate *candidate = rival->candidate;
    const struct known *known = rival->known;
    for (size_t calls = 1; atomic_load(rival->unfinished) > 0; calls++) {
        rival->is_right &=
            candidate->backend.multiply(candidate->context, known->weights.copies[0], known->x,
                                        known->m, known->y.data, THREADS) == QB_OK &&
            is_right(known);
        if (calls == CALLS)
            atomic_fetch_sub(rival->unfinished, 1);
    }
    return NULL;
}

static bool race(const struct trial *trial, struct candidate *second, const struct known known[2])
{
    atomic_int unfinished = 2;
    struct rival rivals[] = {{trial->candidate, &known[0], &unfinished, true},
                             {second, &known[1], &unfinished, true}};
    pthread_t thread;
    candidate_enter(trial->candidate, THREADS, NULL);
    if (pthread_create(&thread, NULL, multiply_often, &rivals[1]) != 0)
        return gate_skip(trial->verdict, "cannot start a thread");
    multiply_often(&rivals[0]);
    pthread_join(thread, NULL);
    return (rivals[0].is_right && rivals[1].is_right) ||
           gate_reject(
               trial->verdict,
               "with M = %zu, two contexts that multiply at once lack the bits of one alone",
               known->m);
}

bool entry_is_reentrant(struct trial *trial, size_t m)
{
    const struct candidate *first = trial->candidate;
    struct candidate second = {.host = first->host, .before_call = first->before_call};
    if (!candidate_open(&second, &first->backend, first->options, trial->verdict))
        return false;
    struct known known[2] = {0};
    bool passed = open_known(trial, m, ROWS, &known[0]);
    trial->seed++;
    passed = passed && open_known(trial, m, ROWS, &known[1]) && race(trial, &second, known);
    close_known(&known[0]);
    close_known(&known[1]);
    candidate_close(&second);
    return passed;
}
