/* Working memory for one episode. Every lane has a copy of the arena, and asks it for the same
 * arrays in the same order, so all of them get the same addresses. */
#pragma once

#include "lanes.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define __SANITIZE_ADDRESS__ 1 /* as GCC has it */
#endif
#endif

#ifdef __SANITIZE_ADDRESS__ /* so that it sees the ends of each array */
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
enum { GAP = 0 };
#endif

enum { ALIGNMENT = 8 };

/* An array goes into the quick memory if it fits there, and else into the slow. Only a card has
 * quick memory: its warp's part of the block's shared memory. The slow memory has room for all
 * that an entry point can ask for, unless the quick memory has. */
typedef struct {
    char *quick, *slow;
    size_t quick_bytes, slow_bytes; /* that are left */
} Arena;

#define NEW(arena, Type, count) ((Type *)allocate(arena, sizeof(Type) * (size_t)(count)))

static inline void *allocate(Arena *arena, size_t bytes) {
    size_t taken = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT + GAP;
    char *start = arena->slow;
    if (LANES > 1 && taken <= arena->quick_bytes) {
        start = arena->quick;
        arena->quick += taken, arena->quick_bytes -= taken;
    } else {
#ifdef __SANITIZE_ADDRESS__
        assert(taken <= arena->slow_bytes);
#endif
        arena->slow += taken, arena->slow_bytes -= taken;
    }
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    return start;
}

/* The arena, for the next episode, once every lane has done with the last. */
static inline Arena emptied(Arena arena) {
    sync_lanes();
    if (LANE == 0) {
        ASAN_POISON_MEMORY_REGION(arena.quick, arena.quick_bytes);
        ASAN_POISON_MEMORY_REGION(arena.slow, arena.slow_bytes);
    }
    sync_lanes();
    return arena;
}
