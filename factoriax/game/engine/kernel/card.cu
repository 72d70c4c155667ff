/* The entry points as a card's kernels. Each warp is a worker, and waits for no other warp. */
#define ON_A_CARD
#include "entries.h"

#if __CUDA_ARCH__ >= 700 /* without it, each thread may make a copy of the call */
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

static_assert((int)LANES == WARP_LANES, "The launcher counts threads by this.");

/* A multiprocessor's registers are to hold so many blocks, about as many as its shared memory. */
enum { THREADS_PER_BLOCK = WARPS_PER_BLOCK * WARP_LANES, LEAST_BLOCKS = 6 };

extern __shared__ uint64_t quick_memory[];

#define KERNEL(name)                                                                               \
    extern "C" __global__ void __launch_bounds__(THREADS_PER_BLOCK, LEAST_BLOCKS)                  \
        factoriax_##name(const IN_PLACE Call call) {                                               \
        uint32_t warp = threadIdx.x / LANES, worker = blockIdx.x * WARPS_PER_BLOCK + warp;         \
        if (worker < (uint32_t)call.statics.workers)                                               \
            work_on_##name(&call, worker, (char *)quick_memory + warp * call.quick_bytes);         \
    }

FOR_EACH_ENTRY(KERNEL)
