/* Arms move one item from the machine behind them to the one in front. */
#pragma once

#include "passes.h"

typedef struct {
    TileList all;
    Reaches swings[WAYS];
} Arms;

static inline void route_arms(Arms *arms, const Tiles *tiles) {
    FOR_EACH(i, arms->all.size) {
        int tile = arms->all.at[i], way = direction_of(tiles->label[tile]);
        Reach swing = {next_to(tiles, tile, opposite(way)), next_to(tiles, tile, way)};
        if (is_way(way) && swing.from != OFF_MAP && swing.to != OFF_MAP)
            APPEND(arms->swings[way], swing);
    }
}

static inline bool run_arms(const Arms *arms, const Tiles *tiles, bool one_slot, Move *moves) {
    bool moved = false;
    for (int way = DIRECTION_LEFT; way < WAYS; way++) {
        int end = LANE;
        FOR_EACH(i, arms->swings[way].size) {
            Reach swing = arms->swings[way].at[i];
            Slot *from = outlet(tiles, swing.from), one = at_most(*from, 1);
            Move move = {from, one ? receives(tiles, swing.to, one, one_slot) : 0, one};
            if (move.to) moves[end] = move, end += LANES;
        }
        moved |= carry_out(moves, end);
    }
    return moved;
}
