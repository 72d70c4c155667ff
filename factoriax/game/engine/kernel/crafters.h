/* Assemblers and furnaces pull, finish, then start. */
#pragma once

#include "passes.h"
#include "tally.h"

typedef struct {
    TileList all;
    Reaches pulls[WAYS]; /* by the side on which the belt lies */
} Crafters;

static inline void route_crafters(Crafters *crafters, const Tiles *tiles) {
    FOR_EACH(i, crafters->all.size) {
        for (int side = DIRECTION_LEFT; side < WAYS; side++) {
            int tile = crafters->all.at[i], belt = next_to(tiles, tile, side);
            if (belt == OFF_MAP) continue;
            bool faces = tiles->label[belt] >> 4 == (MACHINE_CONVEYOR_BELT | opposite(side) << 4);
            Reach pull = {belt, tile};
            APPEND_IF(faces, crafters->pulls[side], pull);
        }
    }
}

/* From each side in turn, a machine is fed one item from a belt that faces it. Gives whether this
 * lane moved any. */
static inline bool pull_from_belts(const Crafters *crafters, const Tiles *tiles, bool one_slot) {
    bool moved = false;
    for (int side = DIRECTION_LEFT; side < WAYS; side++) {
        FOR_EACH(i, crafters->pulls[side].size) {
            Reach pull = crafters->pulls[side].at[i];
            Slot one = at_most(tiles->buffer[pull.from], 1);
            Slot *input = one ? fed(tiles, pull.to, one, one_slot) : 0;
            if (!input) continue;
            tiles->buffer[pull.from] = minus(tiles->buffer[pull.from], one);
            *input = plus(*input, one);
            moved = true;
        }
        sync_lanes();
    }
    return moved;
}

static inline bool start_recipe(const Tiles *tiles, int tile, const Book *book, bool keep_surplus) {
    Slot *low = &tiles->in0[tile], *high = &tiles->in1[tile];
    if (item_of(*low) > item_of(*high)) low = &tiles->in1[tile], high = &tiles->in0[tile];
    bool furnace = machine_at(tiles, tile) == MACHINE_FURNACE;
    int product = book->product[furnace][item_of(*low)][item_of(*high)] % ITEM_CODES;
    Recipe recipe = book->of[product];
    if (!product || *low < recipe.low || *high < recipe.high) return false;
    *low = keep_surplus ? minus(*low, recipe.low) : 0;
    *high = keep_surplus ? minus(*high, recipe.high) : 0;
    tiles->out[tile] = pack(product, 0);
    tiles->countdown[tile] = recipe.ticks;
    return true;
}

/* Gives whether this lane saw anything change. */
static inline bool run_recipes(const Crafters *crafters, const Tiles *tiles, const Book *book,
                               bool keep_surplus, const Tally *tally) {
    bool changed = false;
    FOR_EACH(i, crafters->all.size) {
        int tile = crafters->all.at[i], product = item_of(tiles->out[tile]);
        if (tiles->countdown[tile] > 0) {
            changed = true;
            if (--tiles->countdown[tile] == 0 && !count_of(tiles->out[tile])) {
                tiles->out[tile] = pack(product, book->of[product].count);
                count_made(tally, product, book->of[product].count);
            }
        }
        if (tiles->countdown[tile] == 0 && !count_of(tiles->out[tile]))
            changed |= start_recipe(tiles, tile, book, keep_surplus);
    }
    sync_lanes();
    return changed;
}
