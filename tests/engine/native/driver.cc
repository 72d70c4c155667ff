/* A mock of `libcuda.so.1`. It holds each launch to the limits of the oldest card, and then runs
 * the card's own source on 32 lanes. */
#include "warp.h"

#include "card.cu"
#include "xla/ffi/api/c_api.h"

enum { INVALID_VALUE = 1, INVALID_IMAGE = 200, NOT_FOUND = 500, LAUNCH_FAILED = 719 };

struct Kernel {
    const char *name;
    void (*run)(const void *parameter);
};

#define MOCK(name)                                                                                 \
    {"factoriax_" #name, [](const void *call) { factoriax_##name(*(const Call *)call); }},
static const Kernel KERNELS[] = {FOR_EACH_ENTRY(MOCK)};
static char library, stream;

extern "C" {

/* For tests to read and to set. */
int launches, failing, corrupting;
unsigned last_grid, last_shared_bytes;
XLA_FFI_Handler *launcher;

int cuGetErrorName(int error, const char **name) {
    *name = error == INVALID_IMAGE   ? "CUDA_ERROR_INVALID_IMAGE"
            : error == LAUNCH_FAILED ? "CUDA_ERROR_LAUNCH_FAILED"
                                     : 0;
    return *name ? 0 : INVALID_VALUE;
}

int cuLibraryLoadData(void **loaded, const void *code, void *jit_options, void **jit_values,
                      unsigned jit_count, void *options, void **values, unsigned count) {
    REQUIRE(!jit_options && !jit_values && !jit_count && !options && !values && !count);
    *loaded = &library;
    return strncmp((const char *)code, "\177ELF", 4) ? INVALID_IMAGE : 0;
}

int cuLibraryGetKernel(const void **found, void *loaded, const char *name) {
    REQUIRE(loaded == &library);
    for (const Kernel &kernel : KERNELS)
        if (!strcmp(kernel.name, name)) return *found = &kernel, 0;
    return NOT_FOUND;
}

int cuLaunchKernel(const Kernel *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *on, void **parameters, void **extra) {
    REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX && grid_y == 1 && grid_z == 1);
    REQUIRE(block_x == WARPS_PER_BLOCK * WIDTH && block_x <= 1024 && block_y == 1 && block_z == 1);
    REQUIRE(shared_bytes <= 48 * 1024 && on == &stream && !extra);
    if (failing) return LAUNCH_FAILED;
    __atomic_fetch_add(&launches, 1, __ATOMIC_RELAXED);
    last_grid = grid_x, last_shared_bytes = shared_bytes;
    Lane *lanes = (Lane *)malloc(block_x * sizeof(Lane));
    for (unsigned block = 0; block < grid_x; block++) {
        void *shared = memset(malloc(shared_bytes + !shared_bytes), 0xA5, shared_bytes);
        Warp warps[WARPS_PER_BLOCK];
        for (unsigned i = 0; i < block_x; i++) {
            warps[i / WIDTH].turn = i / WIDTH % 2 ? -1 : 1;
            lanes[i].thread.x = i, lanes[i].block.x = block, lanes[i].syncs = 0;
            lanes[i].shared = (uint64_t (*)[])shared, lanes[i].warp = &warps[i / WIDTH];
            lanes[i].kernel = kernel->run, lanes[i].parameter = parameters[0];
        }
        run_block(lanes, block_x);
        ASAN_UNPOISON_MEMORY_REGION(shared, shared_bytes);
        free(shared);
    }
    free(lanes);
    const Call *call = (const Call *)parameters[0];
    if (corrupting == 1 + call->statics.entry) call->buffers[0].data[0] ^= 1;
    return 0;
}

/* A handler for XLA's CPU, which has no streams: it calls the launcher's with one of its own. */
XLA_FFI_Error *with_a_stream(XLA_FFI_CallFrame *frame) {
    XLA_FFI_Api api = *frame->api;
    api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args *asked) {
        return asked->stream = &stream, (XLA_FFI_Error *)0;
    };
    XLA_FFI_CallFrame own = *frame;
    own.api = &api;
    return launcher(&own);
}
}
