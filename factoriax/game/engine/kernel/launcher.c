/* The handler that XLA calls on a card: it launches one of `card.cu`'s kernels on XLA's stream.
 * It finds the driver as it runs, so it needs no CUDA header and no CUDA library to build. */
#include <dlfcn.h>
#include <stdio.h>

#include "frame.h"

static_assert(WARPS_PER_BLOCK * QUICK_BYTES <= 48 * 1024, "No card gives a block more unasked.");
static_assert(QUICK_BYTES % ALIGNMENT == 0, "Each warp's part must begin at a whole word.");

/* The driver's functions, as `cuda.h` declares them. Each gives 0 or the number of an error. */
typedef int LoadData(void **library, const void *code, void *jit_options, void **jit_values,
                     unsigned jit_count, void *options, void **values, unsigned count);
typedef int GetKernel(void **kernel, void *library, const char *name);
typedef int LaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                         unsigned block_x, unsigned block_y, unsigned block_z,
                         unsigned shared_bytes, void *stream, void **parameters, void **extra);
typedef int GetErrorName(int error, const char **name);

static LaunchKernel *launch_kernel;
static GetErrorName *get_error_name;
static void *kernels[NUM_ENTRIES];

static const char *name_of(int error) {
    const char *name = 0;
    return get_error_name(error, &name) || !name ? "an unknown error of the driver" : name;
}

/* Loads the compiled code. Gives what went wrong, or null. A library's kernel belongs to no
 * context, so one serves every card. */
EXPORTED const char *factoriax_load(const char *driver_name, const void *code) {
    void *driver = dlopen(driver_name, RTLD_NOW), *library;
    if (!driver) return dlerror();
    LoadData *load_data = (LoadData *)dlsym(driver, "cuLibraryLoadData");
    GetKernel *get_kernel = (GetKernel *)dlsym(driver, "cuLibraryGetKernel");
    launch_kernel = (LaunchKernel *)dlsym(driver, "cuLaunchKernel");
    get_error_name = (GetErrorName *)dlsym(driver, "cuGetErrorName");
    if (!load_data || !get_kernel || !launch_kernel || !get_error_name)
        return "the driver is older than CUDA 12";
#define NAME(name) "factoriax_" #name,
    static const char *const NAMES[] = {FOR_EACH_ENTRY(NAME)};
    int error = load_data(&library, code, 0, 0, 0, 0, 0, 0);
    for (int entry = 0; entry < NUM_ENTRIES && !error; entry++)
        error = get_kernel(&kernels[entry], library, NAMES[entry]);
    return error ? name_of(error) : 0;
}

/* It only ever launches, so XLA may record it in a CUDA graph. */
EXPORTED XLA_FFI_Error *factoriax_launch(XLA_FFI_CallFrame *frame) {
    if (answered_metadata(frame, XLA_FFI_HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE)) return 0;
    Call call = {0};
    const char *problem = read_frame(frame, QUICK_BYTES, &call);
    if (problem) return error_for(frame, XLA_FFI_Error_Code_INVALID_ARGUMENT, problem);
    void *kernel = kernels[call.statics.entry], *parameters[] = {&call};
    if (!kernel) return error_for(frame, XLA_FFI_Error_Code_INTERNAL, "The kernel is not loaded.");

    XLA_FFI_Stream_Get_Args stream = {XLA_FFI_Stream_Get_Args_STRUCT_SIZE, 0, frame->ctx, 0};
    XLA_FFI_Error *failure = frame->api->XLA_FFI_Stream_Get(&stream);
    if (failure) return failure;
    unsigned blocks = ((unsigned)call.statics.workers + WARPS_PER_BLOCK - 1) / WARPS_PER_BLOCK;
    unsigned shared_bytes = WARPS_PER_BLOCK * (unsigned)call.quick_bytes;
    int error = launch_kernel(kernel, blocks, 1, 1, WARPS_PER_BLOCK * WARP_LANES, 1, 1,
                              shared_bytes, stream.stream, parameters, 0);
    if (!error) return 0;
    char message[160];
    snprintf(message, sizeof message, "The kernel's launch failed with %s.", name_of(error));
    return error_for(frame, XLA_FFI_Error_Code_INTERNAL, message);
}
