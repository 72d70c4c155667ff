/* Belts, splitters and crossings push. */
#pragma once

#include "passes.h"

typedef struct {
    TileList plain, junctions; /* belts; and splitters and crossings */
    Routes pushes[WAYS];
    LIST_OF(Route *) splits; /* the routes of splitters */
} Belts;

/* A bit for each way in which a machine of this kind and facing gives. */
static inline unsigned outlets_of(int kind, int facing) {
    if (!is_way(facing)) return 0;
    if (kind == MACHINE_SPLITTER) return SPLITTER_SIDES[facing];
    if (kind == MACHINE_CROSSING) return CROSSING_LANES[facing];
    unsigned ahead = 1 << MACHINE_MINER | 1 << MACHINE_CONVEYOR_BELT | 1 << MACHINE_ARM;
    return among(kind, ahead) ? 1u << facing : 0;
}

/* In one pass, a tile gives from and takes into the same slot: its buffer, or a crossing's own for
 * that axis. */
static inline Slot *slot_along(const Tiles *tiles, int tile, int way) {
    if (machine_at(tiles, tile) != MACHINE_CROSSING) return &tiles->buffer[tile];
    return is_vertical(way) ? &tiles->in0[tile] : &tiles->in1[tile];
}

/* Gives whether the tile in front takes what comes this way. If there is one, it sets the route. */
static inline bool find_route(const Tiles *tiles, int tile, int way, Route *route) {
    int front = next_to(tiles, tile, way);
    if (front == OFF_MAP) return false;
    int kind = machine_of(tiles->label[front]);
    route->to = slot_along(tiles, front, way);
    route->capacity = SLOT_CAPACITY[kind];
    if (kind != MACHINE_CROSSING) return !among(kind, 1 << MACHINE_NONE | CRAFTERS);
    return outlets_of(kind, direction_of(tiles->label[front])) >> way & 1;
}

static inline void route_belts(Belts *belts, const Tiles *tiles) {
    FOR_EACH(i, belts->plain.size) {
        int tile = belts->plain.at[i], way = direction_of(tiles->label[tile]);
        if (!is_way(way)) continue;
        Route route = {&tiles->buffer[tile], 0, 0, COUNT_MASK};
        bool takes = find_route(tiles, tile, way, &route);
        APPEND_IF(takes, belts->pushes[way], route);
    }
    FOR_EACH(i, belts->junctions.size) {
        int tile = belts->junctions.at[i], kind = machine_at(tiles, tile);
        unsigned ways = outlets_of(kind, direction_of(tiles->label[tile]));
        for (; ways; ways &= ways - 1) {
            int way = lowest_bit(ways);
            Route route = {slot_along(tiles, tile, way), 0, 0, 1};
            if (!find_route(tiles, tile, way, &route)) continue;
            Route *listed = &belts->pushes[way].at[add_to(&belts->pushes[way].size, 1)];
            *listed = route;
            if (kind == MACHINE_SPLITTER) APPEND(belts->splits, listed);
        }
    }
}

static inline bool run_belts(const Belts *belts, Move *moves) {
    FOR_EACH(i, belts->splits.size) { /* a splitter gives only if it is full as the phase begins */
        Route *route = belts->splits.at[i];
        route->most = count_of(*route->from) >= SLOT_CAPACITY[MACHINE_SPLITTER];
    }
    sync_lanes();
    return push(belts->pushes, moves);
}
