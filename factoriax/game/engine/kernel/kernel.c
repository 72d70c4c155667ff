/* The handler that XLA calls on a CPU. Everything else is included, and compiles as one unit. */
#include "entries.h"
#include "frame.h"

static void work_on(Call *call) {
#define WORK(name) work_on_##name,
    static void (*const WORKS[])(const Call *, uint32_t, char *) = {FOR_EACH_ENTRY(WORK)};
    call->statics.workers = 1;
    WORKS[call->statics.entry](call, 0, 0);
}

EXPORTED XLA_FFI_Error *factoriax_kernel(XLA_FFI_CallFrame *frame) {
    if (answered_metadata(frame, 0)) return 0;
    Call call;
    const char *problem = read_frame(frame, 0, &call);
    if (problem) return error_for(frame, XLA_FFI_Error_Code_INVALID_ARGUMENT, problem);
    work_on(&call);
    return 0;
}

/* One episode with no XLA, for the check of a card: JAX may have been told to leave the CPU alone.
 * It trusts its caller. */
EXPORTED void factoriax_episode(const Statics *statics, int count, uint8_t *const *rows,
                                const uint64_t *bytes, char *room, uint64_t room_bytes) {
    Call call = {.statics = *statics, .slow = room, .slow_bytes = room_bytes};
    call.statics.episodes = 1;
    for (int i = 0; i < count; i++) call.buffers[i] = (Buffer){rows[i], bytes[i], 0};
    work_on(&call);
}
