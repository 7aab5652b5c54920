/* The example loader, with the fault that $QB_FAULT names. */
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define qb_loader_entry example_entry
#include "docs/examples/loader.c" /* NOLINT(bugprone-suspicious-include) */
#undef qb_loader_entry

static bool has_fault(const char *name)
{
    const char *fault = getenv("QB_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static void flip_last_bit(struct model *model)
{
    size_t last = model->request->tensor_count - 1;
    ((unsigned char *)model->tensors[last])[model->request->tensors[last]->bytes - 1] ^= 1;
}

static void misbehave(const struct qb_load_request *request)
{
    static void *volatile leak;
    if (has_fault("crash")) {
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (has_fault("hang"))
        pause();
    if (has_fault("exit"))
        _exit(0);
    if (has_fault("shrink") && truncate(request->paths[0], 1000) != 0)
        abort();
    if (has_fault("waste")) {
        puts("chatter");
        leak = realloc(leak, 1234);
        request->on_tensor(1);
        const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;
        munmap(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, flags, -1, 0), 1 << 20);
    }
}

static enum qb_load_status faulty_load(const struct qb_load_request *request, void **loaded)
{
    static int loads;
    enum qb_load_status status = load(request, loaded);
    misbehave(request);
    if (status == QB_LOAD_OK && (has_fault("flip") || (has_fault("flip-third") && ++loads == 3)))
        flip_last_bit(*loaded);
    return status;
}

/* As a lazy transpose does: a new label on blocks that have not moved. */
static enum qb_load_status faulty_view(void *loaded, size_t index, struct qb_tensor_view *tensor)
{
    if (has_fault("blocks") || has_fault("panels"))
        tensor->layout = getenv("QB_FAULT");
    return view(loaded, index, tensor);
}

__attribute__((visibility("default"))) const struct qb_loader *qb_loader_entry(void)
{
    static struct qb_loader loader;
    loader = *example_entry();
    loader.name = "faulty";
    loader.policies = "packed,repack,f32"; /* the last is true of a file that is all F32 */
    loader.load = faulty_load;
    loader.view = faulty_view;
    if (has_fault("incomplete"))
        loader.release = NULL;
    return &loader;
}
