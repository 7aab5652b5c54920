/* Every stack is charged to its innermost frame that is no wrapper, by the symbol table. Only the
 * frames that come out largest are then looked up in the debugging information. */
#include "profiles/sites.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "profiles/symbols.h"

/* The measures by which a site can matter. */
enum measure { ALLOCATED, AT_PEAK, TRANSIENT, MEASURES };
/* How many of the largest by each measure are looked up, and how many are kept. */
enum { LOOKED_UP = 12, KEPT = QB_HEAP_MAX_SITES / MEASURES };
enum { NEGLIGIBLE = 10000 }; /* a site that has less than one part in so many */

/* Functions that allocate for their caller, and say nothing about why. */
static const char *const wrappers[] = {
    /* C */
    "*[Mm]alloc", "*[Cc]alloc", "*[Rr]ealloc", "*reallocarray", "*memalign", "*aligned_alloc",
    "*alloc_aligned", "alloc", "xalloc", "allocate", "qb_allocate", "*strdup", "*strndup",
    /* C++ and Rust */
    "operator new*", "std::*", "__gnu_cxx::*", "*::allocate", "alloc::*", "<alloc::*", "__rust_*",
    "__rdl_*",
    /* ggml and PyTorch */
    "ggml_backend_*alloc_buffer", "ggml_vbuffer_alloc", "c10::alloc_cpu", "at::detail::empty_*",
    /* Python and NumPy */
    "_PyObject_Arena*", "_PyMem_Arena*", "new_arena", "allocate_from_new_pool", "pymalloc_*",
    "PyDataMem_User*", "_npy_alloc_cache*", "PyArray_New*", "PyArray_Empty*", "PyArray_Zeros*"};
/* These run their caller's code, which the compiler often puts inside them. */
static const char *const not_wrappers[] = {"std::*_M_run", "std::*_M_invoke", "std::*_M_do_set"};

struct candidate {
    struct qb_frame frame, caller; /* the latter of its largest stack */
    uint64_t allocated, at_peak, live, allocations;
};

struct search {
    struct qb_books *books;
    struct library {
        uint32_t path;
        struct qb_symbols *symbols;
    } * libraries;
    size_t library_count;
    const struct candidate *chosen; /* to be looked up */
    size_t chosen_count;
};

static bool matches(const char *name, const char *const *patterns, size_t count)
{
    while (count > 0 && fnmatch(patterns[count - 1], name, 0) != 0)
        count--;
    return count > 0;
}

static bool is_wrapper(const char *name)
{
    return matches(name, wrappers, QB_COUNT(wrappers)) &&
           !matches(name, not_wrappers, QB_COUNT(not_wrappers));
}

static struct qb_symbols *symbols_of(struct search *search, struct qb_frame frame)
{
    for (size_t i = 0; i < search->library_count; i++)
        if (search->libraries[i].path == frame.path)
            return search->libraries[i].symbols;
    struct library *more = reallocarray(search->libraries, search->library_count + 1, sizeof *more);
    if (!more)
        return NULL;
    search->libraries = more;
    more[search->library_count] = (struct library){
        frame.path, qb_symbols_open(qb_record(search->books, QB_PATHS, frame.path))};
    return more[search->library_count++].symbols;
}

/* A return address lies after its call, and can belong to the next line or function. */
static uint64_t call_offset(struct qb_frame frame)
{
    return (uint64_t)frame.offset - 1;
}

static const char *function_of(struct search *search, struct qb_frame frame)
{
    return qb_function_at(symbols_of(search, frame), call_offset(frame));
}

/* ---- From stacks to frames ---- */

static uint32_t first_own_frame(struct search *search, const struct qb_stack *stack, uint32_t from)
{
    while (from < stack->depth && is_wrapper(function_of(search, stack->frames[from])))
        from++;
    return from;
}

static struct candidate candidate_of(struct search *search, const struct qb_stack *stack)
{
    struct candidate candidate = {
        .allocated = stack->allocated,
        .at_peak = stack->peak == search->books->front->peak ? stack->at_peak : stack->live,
        .live = stack->live,
        .allocations = stack->allocations,
    };
    if (stack->depth == 0)
        return candidate;
    uint32_t site = first_own_frame(search, stack, 0), caller = site + 1;
    candidate.frame = stack->frames[site < stack->depth ? site : stack->depth - 1];
    while ((caller = first_own_frame(search, stack, caller)) < stack->depth &&
           !function_of(search, stack->frames[caller])[0])
        caller++;
    if (caller < stack->depth)
        candidate.caller = stack->frames[caller];
    return candidate;
}

static int descending(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int frame_order(struct qb_frame a, struct qb_frame b)
{
    return a.path != b.path ? descending(a.path, b.path) : descending(a.offset, b.offset);
}

static int by_frame(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;
    int order = frame_order(left->frame, right->frame);
    return order ? order : descending(left->allocated, right->allocated);
}

/* Leaves one candidate for each frame, and returns their number. */
static size_t merge_frames(struct candidate *candidates, size_t count)
{
    qsort(candidates, count, sizeof *candidates, by_frame);
    size_t kept = 0;
    for (const struct candidate *next = candidates; next < candidates + count; next++) {
        struct candidate *last = &candidates[kept ? kept - 1 : 0];
        if (kept == 0 || frame_order(last->frame, next->frame) != 0) {
            candidates[kept++] = *next;
            continue;
        }
        last->allocated += next->allocated;
        last->at_peak += next->at_peak;
        last->live += next->live;
        last->allocations += next->allocations;
    }
    return kept;
}

/* ---- From frames to sites ---- */

/* To unpack a library's debugging information can take longer than the program did. */
static bool library_matters(const struct search *search, struct qb_frame frame)
{
    const struct qb_heap_bytes *all = &search->books->front->totals.requested;
    for (const struct candidate *c = search->chosen; c < search->chosen + search->chosen_count; c++)
        if (c->frame.path == frame.path &&
            (c->allocated >= all->allocated / NEGLIGIBLE || c->at_peak >= all->peak / NEGLIGIBLE))
            return true;
    return false;
}

static void describe(struct search *search, const struct candidate *candidate,
                     struct qb_call_site *site)
{
    struct qb_frame frame = candidate->frame;
    struct qb_source_line lines[QB_MAX_INLINED];
    const size_t count = library_matters(search, frame)
                             ? qb_lines_at(symbols_of(search, frame), call_offset(frame), lines)
                             : 0;
    size_t own = 0;
    while (own + 1 < count && is_wrapper(lines[own].function))
        own++;
    size_t caller = own + 1;
    while (caller < count && is_wrapper(lines[caller].function))
        caller++;

    *site = (struct qb_call_site){0};
    snprintf(site->library, sizeof site->library, "%s",
             basename((char *)qb_record(search->books, QB_PATHS, frame.path)));
    snprintf(site->function, sizeof site->function, "%s",
             count ? lines[own].function : function_of(search, frame));
    snprintf(site->caller, sizeof site->caller, "%s",
             caller < count ? lines[caller].function : function_of(search, candidate->caller));
    if (count && lines[own].file)
        snprintf(site->location, sizeof site->location, "%s:%d", basename(lines[own].file),
                 lines[own].line);
    else if (frame.path)
        snprintf(site->location, sizeof site->location, "0x%" PRIx64, call_offset(frame));
}

/* A compiler can make several calls out of one line. */
static size_t add_site(struct search *search, const struct candidate *candidate,
                       struct qb_call_site *sites, size_t count)
{
    describe(search, candidate, &sites[count]);
    struct qb_call_site *site = sites;
    while (strcmp(site->location, sites[count].location) != 0 ||
           strcmp(site->function, sites[count].function) != 0 ||
           strcmp(site->library, sites[count].library) != 0)
        site++;
    site->allocated += candidate->allocated;
    site->at_peak += candidate->at_peak;
    site->live += candidate->live;
    site->allocations += candidate->allocations;
    return count + (site == &sites[count]);
}

/* ---- Choosing ---- */

static uint64_t measure_of(const void *measure, uint64_t allocated, uint64_t at_peak, uint64_t live)
{
    const uint64_t values[] = {allocated, at_peak, qb_excess(at_peak, live)};
    return values[*(const enum measure *)measure];
}

static int larger_candidate(const void *a, const void *b, void *measure)
{
    const struct candidate *left = a, *right = b;
    int order = descending(measure_of(measure, left->allocated, left->at_peak, left->live),
                           measure_of(measure, right->allocated, right->at_peak, right->live));
    return order ? order : descending(left->allocated, right->allocated);
}

static int larger_site(const void *a, const void *b, void *measure)
{
    const struct qb_call_site *left = a, *right = b;
    int order = descending(measure_of(measure, left->allocated, left->at_peak, left->live),
                           measure_of(measure, right->allocated, right->at_peak, right->live));
    return order ? order : descending(left->allocated, right->allocated);
}

/* Moves to the front the `each` largest by every measure in turn, and returns how many moved. */
static size_t choose(void *items, size_t count, size_t size, size_t each,
                     int (*larger)(const void *, const void *, void *))
{
    size_t chosen = 0;
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        qsort_r((char *)items + chosen * size, count - chosen, size, larger, &measure);
        chosen += count - chosen < each ? count - chosen : each;
    }
    return chosen;
}

void qb_find_sites(struct qb_books *books, struct qb_call_sites *sites)
{
    struct search search = {.books = books};
    const uint32_t last = books->front->pools[QB_STACKS].last;
    struct candidate *candidates = calloc(last + 1, sizeof *candidates);
    sites->count = 0;
    if (!candidates)
        return;
    size_t count = 0;
    for (uint32_t i = 1; i <= last; i++) {
        const struct qb_stack *stack = qb_record(books, QB_STACKS, i);
        if (stack->allocated > 0 || stack->live > 0 || stack->at_peak > 0)
            candidates[count++] = candidate_of(&search, stack);
    }
    count = merge_frames(candidates, count);
    search.chosen = candidates;
    search.chosen_count =
        choose(candidates, count, sizeof *candidates, LOOKED_UP, larger_candidate);

    struct qb_call_site found[LOOKED_UP * MEASURES];
    size_t found_count = 0;
    for (size_t i = 0; i < search.chosen_count; i++)
        found_count = add_site(&search, &candidates[i], found, found_count);
    sites->count = choose(found, found_count, sizeof *found, KEPT, larger_site);
    qsort_r(found, sites->count, sizeof *found, larger_site, &(enum measure){ALLOCATED});
    memcpy(sites->sites, found, sites->count * sizeof *found);

    for (size_t i = 0; i < search.library_count; i++)
        qb_symbols_close(search.libraries[i].symbols);
    free(search.libraries);
    free(candidates);
}
