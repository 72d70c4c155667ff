/* Replacing one episode's rows of any arrays, whatever they hold. */
#pragma once

#include "call.h"

enum { SHORT_ROW = 16 }; /* bytes, which one lane copies by itself */

/* The lanes share out a longer row. */
static inline void copy_row(uint8_t *to, const uint8_t *from, uint64_t bytes) {
#ifdef ON_A_CARD
    enum { AT_ONCE = 4 }; /* words that a lane asks for before it waits for any */
    uint64_t words = bytes % 4 ? 0 : bytes / 4; /* XLA's buffers begin at whole words */
    for (uint64_t first = LANE; first < words; first += AT_ONCE * LANES) {
        uint32_t held[AT_ONCE];
        for (uint64_t n = 0, i = first; n < AT_ONCE; n++, i += LANES)
            held[n] = i < words ? ((const uint32_t *)from)[i] : 0;
        for (uint64_t n = 0, i = first; n < AT_ONCE; n++, i += LANES)
            if (i < words) ((uint32_t *)to)[i] = held[n];
    }
    for (uint64_t i = 4 * words + LANE; i < bytes; i += LANES) to[i] = from[i];
#else
    memmove(to, from, bytes);
#endif
}

/* Gives the row of an array's bank that has this index, or null. */
static inline const uint8_t *banked(const Call *call, int array, uint32_t episode, int32_t index) {
    int bank = call->statics.in_place + 1 + array;
    uint64_t bytes = call->buffers[array].row, start = (uint64_t)index * bytes;
    if (start + bytes > call->buffers[bank].row) return 0;
    return (const uint8_t *)argument_row(call, bank, episode) + start;
}

/* The buffers are so many arrays, an index, and then a bank of rows for each array. An index that
 * is not in the banks leaves the episode as it is, and nothing of it is read. */
static inline void take_rows(const Call *call, uint32_t episode) {
    int arrays = call->statics.in_place;
    int32_t index = *(const int32_t *)argument_row(call, arrays, episode);
    if (index < 0) return;
    FOR_EACH(i, arrays) {
        const uint8_t *from = banked(call, i, episode, index);
        if (!from || call->buffers[i].row > SHORT_ROW) continue;
        memcpy(result_row(call, i, episode), from, call->buffers[i].row);
    }
    for (int i = 0; i < arrays; i++) {
        const uint8_t *from = banked(call, i, episode, index);
        if (!from || call->buffers[i].row <= SHORT_ROW) continue;
        copy_row((uint8_t *)result_row(call, i, episode), from, call->buffers[i].row);
    }
}
