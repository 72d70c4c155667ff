/* The host's side of a call from XLA: its buffers, checked against the entry point's signature. */
#pragma once

#include "signatures.h"
#include "xla/ffi/api/c_api.h"

#define EXPORTED __attribute__((visibility("default")))

static const char *const MALFORMED = "The kernel was called with other arguments than it takes.";

static uint64_t bytes_of(const XLA_FFI_Buffer *buffer) {
    uint64_t bytes;
    switch (buffer->dtype) {
    case XLA_FFI_DataType_PRED:
    case XLA_FFI_DataType_S8:
    case XLA_FFI_DataType_U8: bytes = 1; break;
    case XLA_FFI_DataType_S16:
    case XLA_FFI_DataType_U16:
    case XLA_FFI_DataType_F16:
    case XLA_FFI_DataType_BF16: bytes = 2; break;
    case XLA_FFI_DataType_S32:
    case XLA_FFI_DataType_U32:
    case XLA_FFI_DataType_F32: bytes = 4; break;
    case XLA_FFI_DataType_S64:
    case XLA_FFI_DataType_U64:
    case XLA_FFI_DataType_F64: bytes = 8; break;
    default: return 0;
    }
    for (int64_t axis = 0; axis < buffer->rank; axis++) bytes *= (uint64_t)buffer->dims[axis];
    return bytes;
}

/* The one attribute is the statics, and then each buffer's readers. Gives those, or null. */
static const int32_t *read_statics(const XLA_FFI_CallFrame *frame, Statics *statics, int *count) {
    enum { NUMBERS = sizeof(Statics) / sizeof(int32_t) };
    if (frame->attrs.size != 1 || frame->attrs.types[0] != XLA_FFI_AttrType_ARRAY) return 0;
    const XLA_FFI_Array *array = frame->attrs.attrs[0];
    if (array->dtype != XLA_FFI_DataType_S32 || array->size < NUMBERS) return 0;
    if (array->size > NUMBERS + MAX_BUFFERS) return 0;
    const int32_t *numbers = array->data;
    for (size_t i = 0; i < array->size; i++)
        if (numbers[i] < 0) return 0;
    memcpy(statics, numbers, sizeof *statics);
    *count = (int)(array->size - NUMBERS);
    return numbers + NUMBERS;
}

/* Gives what is wrong, or null. The last result is the slow memory. */
static const char *read_frame(const XLA_FFI_CallFrame *frame, uint64_t most_quick, Call *call) {
    const Statics *statics = &call->statics;
    int count;
    const int32_t *readers = read_statics(frame, &call->statics, &count);
    if (!readers || statics->entry >= NUM_ENTRIES || !statics->episodes || !statics->workers)
        return MALFORMED;
    if (!statics->height || !statics->width || !is_within_limits(statics))
        return "The map or the view has a size that the kernel does not take.";
    if (statics->entry == ENTRY_DECODE && !statics->centred &&
        larger(statics->height, statics->width) >= MAX_VIEW_SIDE - 1)
        return "The map is too large to be decoded whole.";
    int64_t in_place = statics->in_place, results = frame->rets.size - 1, given = frame->args.size;
    if (in_place > results || in_place > given || results + given - in_place != count)
        return MALFORMED;

    Signature wanted = signature_of(statics);
    if (wanted.buffers != count || wanted.results != results) return MALFORMED;
    if (statics->entry == ENTRY_TAKE_ROWS) wanted.rows[in_place] = sizeof(int32_t);
    for (int i = 0; i < count; i++) {
        const XLA_FFI_Buffer *buffer =
            i < results ? frame->rets.rets[i] : frame->args.args[i - results + in_place];
        /* The first results are their own arguments, which XLA has put in the same memory. */
        if (i < in_place && ((const XLA_FFI_Buffer *)frame->args.args[i])->data != buffer->data)
            return MALFORMED;
        if (!readers[i] || statics->episodes % readers[i] || (i < results && readers[i] != 1))
            return MALFORMED;
        uint64_t rows = (uint64_t)(statics->episodes / readers[i]), row = bytes_of(buffer) / rows;
        if (!row || (wanted.rows[i] && row != wanted.rows[i]))
            return "An array of the state has the wrong shape or type.";
        if (statics->entry == ENTRY_TAKE_ROWS && i > in_place &&
            row % call->buffers[i - in_place - 1].row)
            return "A bank does not consist of its array's rows.";
        call->buffers[i] = (Buffer){buffer->data, row, rows > 1 ? (uint32_t)readers[i] : 0};
    }

    const XLA_FFI_Buffer *slow = frame->rets.rets[results];
    call->slow = slow->data;
    call->quick_bytes = wanted.room < most_quick ? wanted.room : most_quick;
    call->slow_bytes = wanted.room > most_quick ? wanted.room : 0;
    return bytes_of(slow) / (uint64_t)statics->workers < call->slow_bytes ? MALFORMED : 0;
}

/* XLA asks this as a handler is registered. The extension's type has several names. */
static bool answered_metadata(XLA_FFI_CallFrame *frame, uint32_t traits) {
    if (!frame->extension_start || frame->extension_start->type != XLA_FFI_Extension_Metadata)
        return false;
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    metadata->api_version = (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, 0,
                                                  XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = traits;
    return true;
}

static XLA_FFI_Error *error_for(const XLA_FFI_CallFrame *frame, XLA_FFI_Error_Code code,
                                const char *message) {
    XLA_FFI_Error_Create_Args error = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, 0, message, code};
    return frame->api->XLA_FFI_Error_Create(&error);
}
