/* How near each tile is to some sources, over ground on which each tile has two costs: for
 * stepping onto it from the side, and from above or below.
 *
 * It works on planes with a frame of one tile, so that on a CPU a sweep is one loop of vector
 * instructions. One column serves as the frame's right side and as its left.
 */
#pragma once

#include "arena.h"
#include "constants.h"

static_assert(4 * sizeof(uint8_t) <= ROOM_FOR_NEARNESS, "A tile is in four planes.");

static inline uint8_t greater(uint8_t a, uint8_t b) { return a > b ? a : b; }
static inline uint8_t less(uint8_t a, uint8_t b) { return (uint8_t)(greater(a, b) - b); }

/* Gives whether any of this lane's tiles came nearer. The planes begin at the first row inside the
 * frame. */
static inline bool sweep(const uint8_t *near, uint8_t *__restrict__ next, const uint8_t *sideways,
                         const uint8_t *upright, int stride, int size) {
    const uint8_t *left = near - 1, *right = near + 1, *up = near - stride, *down = near + stride;
    uint8_t changes = 0;
    FOR_EACH(i, size) {
        uint8_t across = less(greater(left[i], right[i]), sideways[i]);
        uint8_t along = less(greater(up[i], down[i]), upright[i]);
        uint8_t best = greater(near[i], greater(across, along));
        changes |= best ^ near[i];
        next[i] = best;
    }
    return changes;
}

/* A copy of a plane, or of none, in a frame of this value. Gives its first row inside the frame. */
static inline uint8_t *with_border(const uint8_t *plane, int height, int width, uint8_t frame,
                                   Arena *arena) {
    int stride = width + 1;
    uint8_t *whole = NEW(arena, uint8_t, (height + 2) * stride);
    FOR_EACH(i, (height + 2) * stride) whole[i] = frame;
    sync_lanes();
    for (int y = 0; plane && y < height; y++) {
        uint8_t *__restrict__ row = whole + (y + 1) * stride;
        const uint8_t *given = plane + y * width;
        FOR_EACH(x, width) row[x] = given[x];
    }
    return whole + stride;
}

/* In each sweep, a tile takes its best neighbour's nearness, less its own cost. */
static inline void nearness(int height, int width, uint8_t *near, const uint8_t *costs, int sweeps,
                            Arena *arena) {
    int stride = width + 1;
    uint8_t *now = with_border(near, height, width, 0, arena),
            *next = with_border(0, height, width, 0, arena);
    /* At the highest cost, the frame stays far away. */
    const uint8_t *sideways = with_border(costs, height, width, UINT8_MAX, arena);
    const uint8_t *upright = with_border(costs + height * width, height, width, UINT8_MAX, arena);
    sync_lanes();
    for (int i = 0; i < sweeps; i++) {
        if (!any_lane(sweep(now, next, sideways, upright, stride, height * stride))) break;
        uint8_t *latest = next;
        next = now;
        now = latest;
    }
    for (int y = 0; y < height; y++) {
        uint8_t *__restrict__ row = near + y * width;
        const uint8_t *found = now + y * stride;
        FOR_EACH(x, width) row[x] = found[x];
    }
}
