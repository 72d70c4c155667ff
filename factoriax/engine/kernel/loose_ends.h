/* How near each tile is to some sources, over ground on which each tile has two costs: for
 * stepping onto it from the side, and from above or below. */
#pragma once

#include <string.h>

#include "arena.h"

/* Planes with a frame of one tile, so that a sweep is one loop of vector instructions. */
typedef struct {
    int height, width;
    uint8_t *near, *next, *costs; /* the costs are two planes */
} Framed;

static size_t framed_size(int height, int width) {
    return (size_t)(height + 2) * (size_t)(width + 1);
}

static Framed new_framed(Arena *arena, int height, int width) {
    size_t size = framed_size(height, width);
    return (Framed){height, width, NEW(arena, uint8_t, size), NEW(arena, uint8_t, size),
                    NEW(arena, uint8_t, 2 * size)};
}

static inline uint8_t greater(uint8_t a, uint8_t b) { return a > b ? a : b; }
static inline uint8_t less(uint8_t a, uint8_t b) { return (uint8_t)(greater(a, b) - b); }

/* Gives whether any tile came nearer. */
static bool sweep(const uint8_t *restrict near, uint8_t *restrict next,
                  const uint8_t *restrict costs, size_t stride, size_t size) {
    uint8_t changes = 0;
    for (size_t i = stride; i < size - stride; i++) {
        uint8_t across = greater(near[i - 1], near[i + 1]);
        uint8_t along = greater(near[i - stride], near[i + stride]);
        next[i] = greater(near[i], greater(less(across, costs[i]), less(along, costs[size + i])));
        changes |= next[i] ^ near[i];
    }
    return changes;
}

/* In each sweep, a tile takes its best neighbour's nearness, less its own cost. */
static void nearness(Framed own, uint8_t *near, const uint8_t *costs, int sweeps) {
    size_t width = (size_t)own.width, stride = width + 1, size = framed_size(own.height, own.width);
    memset(own.near, 0, size);
    memset(own.next, 0, size);
    memset(own.costs, UINT8_MAX, 2 * size); /* so the frame stays far away */
    for (size_t y = 0; y < (size_t)own.height; y++) {
        memcpy(own.near + (y + 1) * stride, near + y * width, width);
        memcpy(own.costs + (y + 1) * stride, costs + y * width, width);
        memcpy(own.costs + size + (y + 1) * stride, costs + (own.height + y) * width, width);
    }
    for (int i = 0; i < sweeps && sweep(own.near, own.next, own.costs, stride, size); i++) {
        uint8_t *latest = own.next;
        own.next = own.near;
        own.near = latest;
    }
    for (size_t y = 0; y < (size_t)own.height; y++)
        memcpy(near + y * width, own.near + (y + 1) * stride, width);
}
