/* A blueprint's score: what reaches the sink in a window, with no player and nothing stored. */
#pragma once

#include "rules.h"

static_assert(7 * sizeof(uint16_t) <= ROOM_FOR_A_TILE, "A tile's room must hold its planes.");

/* Empty machines on full ore. A piece is a machine and its facing, as in a label. */
static inline Tiles laid(int height, int width, const uint8_t *ground, const uint8_t *pieces,
                         Arena *arena) {
    int size = height * width;
    Tiles tiles = {height,
                   width,
                   NEW(arena, uint16_t, size),
                   NEW(arena, uint16_t, size),
                   NEW(arena, uint16_t, size),
                   NEW(arena, Slot, size),
                   NEW(arena, Slot, size),
                   NEW(arena, Slot, size),
                   NEW(arena, Slot, size)};
    FOR_EACH(tile, size) tiles.label[tile] = (uint16_t)(ground[tile] | pieces[tile] << 4);
    FOR_EACH(tile, size) tiles.ore[tile] = MAX_ORE;
    FOR_EACH(tile, size) tiles.countdown[tile] = tiles.buffer[tile] = 0;
    FOR_EACH(tile, size) tiles.in0[tile] = tiles.in1[tile] = tiles.out[tile] = 0;
    sync_lanes();
    return tiles;
}

/* How many of the item the sink takes in the window, which the first lane alone is told. The item
 * is taken out as it arrives. */
static inline int32_t hands_off(const Tiles *tiles, const Book *book, const Settings *settings,
                                int item, int sink, const Statics *statics, Arena *arena) {
    if (!any_lane(machine_at(tiles, sink) == MACHINE_PALLET)) return 0;
    const Factory *factory = list_machines(tiles, arena);
    const Tally nobody = {0, 0, 0, 0, 0};
    int32_t delivered = 0;
    for (int time = -statics->warm_up; time < statics->window; time++) {
        if (!run_machines(factory, tiles, book, settings, &nobody)) break;
        if (LANE == 0 && item_of(tiles->buffer[sink]) == item) {
            delivered += time >= 0 ? count_of(tiles->buffer[sink]) : 0;
            tiles->buffer[sink] = 0;
        }
        sync_lanes();
    }
    return delivered;
}
