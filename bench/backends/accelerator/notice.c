#include "bench/backends/accelerator/notice.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "bench/backends/accelerator/buffer.h"
#include "bench/backends/accelerator/choice.h"
#include "bench/backends/accelerator/plugin.h"
#include "bench/backends/accelerator/say.h"

static _Atomic pid_t owed_by; /* so that a forked child says nothing; or 0 */

void notice_expect(void)
{
    owed_by = getpid();
}

void notice_give(bool attends)
{
    if (!owed_by)
        return;
    const struct holdings held = buffer_holdings();
    if ((!held.tensors && !attends) || !atomic_exchange(&owed_by, 0))
        return;
    const double mib = 1 << 20;
    char paged[128] = "", left[128] = "";
    if (held.paged_bytes)
        snprintf(paged, sizeof paged, "; %.0f MiB more do not fit in memory, and ggml pages them",
                 (double)held.paged_bytes / mib);
    if (choice_reason())
        snprintf(left, sizeof left, "; ggml keeps a part because %s", choice_reason());
    say("took %zu weight tensor%s (%.0f MiB) %s attention from ggml %s, for the kernels of %s%s%s",
        held.tensors, held.tensors == 1 ? "" : "s", (double)held.bytes / mib,
        attends ? "and" : "but not", ggml_version(), plugin.title, paged, left);
}

__attribute__((destructor)) static void explain_idleness(void)
{
    if (owed_by != getpid())
        return;
    if (choice_reason())
        say("not used: ggml keeps everything because %s", choice_reason());
    else
        say("not used: the program computed nothing that %s has kernels for", plugin.title);
}
