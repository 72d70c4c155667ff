/* The map: what stands on each tile and what it holds. A tile is its index, row after row. */
#pragma once

#include "slots.h"

enum { OFF_MAP = -1 };
enum { WAYS = DIRECTION_DOWN + 1 }; /* for arrays by way, whose first entry is unused */

static_assert(NUM_BLOCKS <= LABEL_CODES && NUM_MACHINES <= LABEL_CODES && LABEL_CODES == 16,
              "A label has four bits for its block, and four for its machine.");
static_assert(MACHINE_NONE == 0, "A bare tile's label has no machine's bits.");
static_assert(DIRECTION_LEFT == 1 && DIRECTION_RIGHT == 2 && DIRECTION_UP == 3 &&
                  DIRECTION_DOWN == 4,
              "Ways come in opposite pairs, the horizontal one first.");
static_assert(MAX_ORE <= UINT16_MAX && MAX_TICKS <= UINT16_MAX, "Planes have 16 bits.");

typedef struct {
    int height, width;
    uint16_t *label, *ore, *countdown;
    Slot *buffer, *in0, *in1, *out;
} Tiles;

static inline uint16_t label_of(int block, int machine, int direction) {
    return (uint16_t)(block | machine << 4 | direction << 8);
}
static inline int block_of(uint16_t label) { return label & 15; }
static inline int machine_of(uint16_t label) { return label >> 4 & 15; }
static inline int direction_of(uint16_t label) { return label >> 8; }

/* `kinds` has a bit for each kind, as `CRAFTERS` has. */
static inline bool among(int kind, unsigned kinds) { return kinds >> kind & 1; }
static inline bool is_way(int way) { return way >= DIRECTION_LEFT && way <= DIRECTION_DOWN; }
static inline bool is_vertical(int way) { return way >= DIRECTION_UP; }
static inline int opposite(int way) { return ((way - 1) ^ 1) + 1; }

static inline bool is_land(uint16_t label) {
    return block_of(label) != BLOCK_WATER && block_of(label) != BLOCK_OUT_OF_BOUNDS;
}

static inline bool is_walkable(uint16_t label) {
    return is_land(label) &&
           among(machine_of(label), 1 << MACHINE_NONE | 1 << MACHINE_CONVEYOR_BELT);
}

/* The tile one step that way from a position, or OFF_MAP. With no way, the position's own. */
static inline int beside(const Tiles *tiles, int x, int y, int way) {
    way = is_way(way) ? way : 0;
    x += STEP_X[way];
    y += STEP_Y[way];
    bool on_map = ((unsigned)x < (unsigned)tiles->width) & ((unsigned)y < (unsigned)tiles->height);
    return on_map ? y * tiles->width + x : OFF_MAP;
}

static inline int next_to(const Tiles *tiles, int tile, int way) {
    unsigned width = (unsigned)tiles->width;
    return beside(tiles, (int)((unsigned)tile % width), (int)((unsigned)tile / width), way);
}

static inline int machine_at(const Tiles *tiles, int tile) {
    return tile == OFF_MAP ? MACHINE_NONE : machine_of(tiles->label[tile]);
}

/* Takes ore out of the ground. The take that empties a tile turns it to dirt. */
static inline void dig(const Tiles *tiles, int tile, int amount) {
    uint16_t label = tiles->label[tile];
    tiles->ore[tile] = (uint16_t)(tiles->ore[tile] - amount);
    if (tiles->ore[tile] == 0)
        tiles->label[tile] = label_of(BLOCK_DIRT, machine_of(label), direction_of(label));
}

/* The slot that a player or an arm takes from. */
static inline Slot *outlet(const Tiles *tiles, int tile) {
    return count_of(tiles->out[tile]) ? &tiles->out[tile] : &tiles->buffer[tile];
}

/* The input slot that takes one item, or null. With `one_slot`, none takes what the other holds. */
static inline Slot *fed(const Tiles *tiles, int tile, Slot one, bool one_slot) {
    Slot held[] = {tiles->in0[tile], tiles->in1[tile]};
    for (int i = 0; i < 2; i++) {
        bool elsewhere = one_slot && item_of(held[1 - i]) == item_of(one);
        if (!elsewhere && accepts(held[i], one, MAX_SLOT_COUNT))
            return i ? &tiles->in1[tile] : &tiles->in0[tile];
    }
    return 0;
}

/* The slot that takes one item that is handed to any machine, or null. */
static inline Slot *receives(const Tiles *tiles, int tile, Slot one, bool one_slot) {
    int kind = machine_at(tiles, tile);
    if (among(kind, FED_MACHINES)) return fed(tiles, tile, one, one_slot);
    return accepts(tiles->buffer[tile], one, SLOT_CAPACITY[kind]) ? &tiles->buffer[tile] : 0;
}
