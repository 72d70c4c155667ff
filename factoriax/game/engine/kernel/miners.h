/* Miners dig, then push. */
#pragma once

#include "passes.h"
#include "tally.h"

typedef struct {
    TileList all;
    Routes pushes[WAYS];
} Miners;

static inline void route_miners(Miners *miners, const Tiles *tiles) {
    FOR_EACH(i, miners->all.size) {
        int tile = miners->all.at[i], way = direction_of(tiles->label[tile]);
        int front = next_to(tiles, tile, way), taker = machine_at(tiles, front);
        if (!is_way(way) || taker == MACHINE_NONE) continue;
        Slot *buffer = tiles->buffer;
        Route route = {&buffer[tile], &buffer[front], SLOT_CAPACITY[taker], COUNT_MASK};
        APPEND(miners->pushes[way], route);
    }
}

/* Gives whether this lane saw anything change. */
static inline bool run_miners(const Miners *miners, const Tiles *tiles, int rate,
                              const Tally *tally, Move *moves) {
    bool changed = false;
    FOR_EACH(i, miners->all.size) {
        int tile = miners->all.at[i], item = ORE_OF_BLOCK[block_of(tiles->label[tile])];
        int reached = smaller(tiles->ore[tile], smaller(rate, MINER_FILL_LEVEL));
        if (item == ITEM_EMPTY || reached <= 0) continue;
        Slot load = accepts(tiles->buffer[tile], pack(item, reached), MINER_FILL_LEVEL);
        if (!load) continue;
        dig(tiles, tile, count_of(load));
        tiles->buffer[tile] = plus(tiles->buffer[tile], load);
        count_dug(tally, item, count_of(load));
        changed = true;
    }
    sync_lanes();
    return push(miners->pushes, moves) || changed;
}
