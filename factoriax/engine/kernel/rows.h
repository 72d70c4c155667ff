/* Replacing one episode's rows of any arrays, whatever they hold. */
#pragma once

#include "call.h"

static inline void copy_row(uint8_t *to, const uint8_t *from, uint64_t bytes) {
#ifdef ON_A_CARD /* XLA's buffers begin at whole words, so such rows do too */
    if (bytes % 4 == 0)
        for (uint64_t i = LANE; i < bytes / 4; i += LANES)
            ((uint32_t *)to)[i] = ((const uint32_t *)from)[i];
    else
        for (uint64_t i = LANE; i < bytes; i += LANES) to[i] = from[i];
#else
    memmove(to, from, bytes);
#endif
}

/* The buffers are so many arrays, an index, and then a bank of rows for each array. An index that
 * is not in the banks leaves the episode as it is, and nothing of it is read. */
static inline void take_rows(const Call *call, uint32_t episode) {
    int arrays = call->statics.in_place;
    int32_t index = *(const int32_t *)argument_row(call, arrays, episode);
    for (int i = 0; index >= 0 && i < arrays; i++) {
        uint64_t bytes = call->buffers[i].row, start = (uint64_t)index * bytes;
        if (start + bytes > call->buffers[arrays + 1 + i].row) continue;
        const uint8_t *bank = (const uint8_t *)argument_row(call, arrays + 1 + i, episode);
        copy_row((uint8_t *)result_row(call, i, episode), bank + start, bytes);
    }
}
