/* The operations on 128-bit vectors, which every CPU of both architectures has. */
#include "bench/worker/forward/ops_body.h"

extern const struct ops ops_avx2, ops_avx512;

const struct ops *ops_for(unsigned features)
{
    static const struct ops portable = OPS(0);
    static const struct ops *const fastest_first[] = {
#if defined(__x86_64__)
        &ops_avx512,
        &ops_avx2,
#endif
        &portable,
    };
    const struct ops *const *ops = fastest_first;
    while (((*ops)->needs & features) != (*ops)->needs)
        ops++;
    return *ops;
}
