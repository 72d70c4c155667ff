/* The four passes of a phase, one for each way.
 *
 * Machines stay as they are during a tick, so their routes are listed once. A pass then decides
 * every load from what the pass before left, and only afterwards moves them. No two routes of a
 * pass share a source or a target, so their order does not matter, and lanes can share them out.
 */
#pragma once

#include "arena.h"
#include "tiles.h"

/* From one slot into another, of at most `most` items in a pass. */
typedef struct {
    Slot *from, *to;
    uint16_t capacity, most;
} Route;

/* From one machine to another, where what they hold decides on the slots. */
typedef struct {
    int from, to;
} Reach;

typedef struct {
    Slot *from, *to;
    Slot load;
} Move;

/* A list lies in the arena, where any lane can append to it. */
#define LIST_OF(Type)                                                                              \
    struct {                                                                                       \
        Type *at;                                                                                  \
        int32_t size;                                                                              \
    }
/* For all the lanes: makes it empty, with room for so many. It can be used after the next sync. */
#define OPEN(list, arena, Type, room)                                                              \
    do {                                                                                           \
        Type *entries = NEW(arena, Type, room);                                                    \
        if (LANE == 0) (list).at = entries, (list).size = 0;                                       \
    } while (0)
#define APPEND(list, entry) ((list).at[add_to(&(list).size, 1)] = (entry))
/* One lane alone needs no branch: it writes the entry either way, but only then counts it. */
#define APPEND_IF(kept, list, entry)                                                               \
    do {                                                                                           \
        if (LANES == 1 || (kept)) (list).at[add_to(&(list).size, kept)] = (entry);                 \
    } while (0)
typedef LIST_OF(int) TileList;
typedef LIST_OF(Route) Routes;
typedef LIST_OF(Reach) Reaches;

/* A lane keeps its own moves at every `LANES`th place of `moves`, from `LANE` up to `end`. Gives
 * whether any lane had one. */
static inline bool carry_out(const Move *moves, int end) {
    if (!any_lane(end > LANE)) return false;
    FOR_EACH(i, end) *moves[i].from = minus(*moves[i].from, moves[i].load);
    sync_lanes();
    FOR_EACH(i, end) *moves[i].to = plus(*moves[i].to, moves[i].load);
    sync_lanes();
    return true;
}

/* Each route carries as much as fits. Gives whether anything moved. */
static inline bool push(const Routes routes[WAYS], Move *moves) {
    bool moved = false;
    for (int way = DIRECTION_LEFT; way < WAYS; way++) {
        int end = LANE;
        FOR_EACH(i, routes[way].size) {
            Route route = routes[way].at[i];
            Slot load = accepts(*route.to, at_most(*route.from, route.most), route.capacity);
            Move move = {route.from, route.to, load};
            moves[end] = move;
            end += LANES * (load != 0);
        }
        moved |= carry_out(moves, end);
    }
    return moved;
}
