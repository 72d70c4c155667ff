/* What each action does to the tile in front and to the player's inventory.
 *
 * Each function gives whether its action is possible, and carries it out only if `act` is set. The
 * tick and the action mask ask the same one, so they cannot disagree.
 */
#pragma once

#include "tiles.h"

static_assert(NUM_MACHINES + MACHINE_ITEM_OFFSET <= NUM_ITEMS, "Every machine has an item.");

/* One player, and the part of the world that their action can change. */
typedef struct {
    Tiles tiles;
    int front; /* the tile, or OFF_MAP */
    int facing;
    int32_t *held, *machine_counts, *items_mined;
    const Book *book;
    const Settings *settings;
} Hands;

static inline int room_for(const Hands *hands, int item) {
    return is_item(item) ? larger(STACK_LIMIT[item] - hands->held[item], 0) : 0;
}

static inline void clear(const Tiles *tiles, int tile, int machine, int direction) {
    tiles->label[tile] = label_of(block_of(tiles->label[tile]), machine, direction);
    tiles->countdown[tile] = tiles->buffer[tile] = tiles->out[tile] = 0;
    tiles->in0[tile] = tiles->in1[tile] = 0;
}

static inline bool mine(const Hands *hands, bool act) {
    const Tiles *tiles = &hands->tiles;
    int item = ORE_OF_BLOCK[block_of(tiles->label[hands->front])];
    int wanted = smaller(hands->settings->player_mining_yield, room_for(hands, item));
    int amount = smaller(wanted, tiles->ore[hands->front]);
    if (item == ITEM_EMPTY || amount <= 0) return false;
    if (act) {
        dig(tiles, hands->front, amount);
        hands->held[item] += amount;
        hands->items_mined[item] += amount;
    }
    return true;
}

static inline bool place(const Hands *hands, int kind, bool act) {
    uint16_t label = hands->tiles.label[hands->front];
    int item = kind + MACHINE_ITEM_OFFSET, standing = 0;
    if (hands->held[item] <= 0 || !is_land(label) || machine_of(label) != MACHINE_NONE)
        return false;
    for (int other = 0; other < NUM_MACHINES; other++) standing += hands->machine_counts[other];
    if (standing >= hands->settings->max_machines) return false;
    if (act) {
        clear(&hands->tiles, hands->front, kind, hands->facing & UINT8_MAX);
        hands->held[item]--;
        hands->machine_counts[kind]++;
    }
    return true;
}

static inline bool pick_up(const Hands *hands, bool act) {
    const Tiles *tiles = &hands->tiles;
    int tile = hands->front, kind = machine_at(tiles, tile);
    if (kind == MACHINE_NONE) return false;
    enum { LOADS = 5 };
    Slot loads[LOADS] = {pack(kind + MACHINE_ITEM_OFFSET, 1), tiles->buffer[tile], tiles->in0[tile],
                         tiles->in1[tile], tiles->out[tile]};
    for (int i = 0; i < LOADS; i++) { /* several slots may hold the same item */
        int item = item_of(loads[i]), total = 0;
        for (int j = 0; j < LOADS; j++) total += item_of(loads[j]) == item ? count_of(loads[j]) : 0;
        if (!is_item(item) || total > room_for(hands, item)) return false;
    }
    if (act) {
        for (int i = 0; i < LOADS; i++) hands->held[item_of(loads[i])] += count_of(loads[i]);
        clear(tiles, tile, MACHINE_NONE, 0);
        hands->machine_counts[kind]--; /* its item exists, so its kind does */
    }
    return true;
}

static inline bool rotate(const Hands *hands, int direction, bool act) {
    uint16_t *label = &hands->tiles.label[hands->front];
    if (machine_of(*label) == MACHINE_NONE) return false;
    if (act) *label = label_of(block_of(*label), machine_of(*label), direction);
    return true;
}

static inline bool deposit(const Hands *hands, int item, bool act) {
    const Tiles *tiles = &hands->tiles;
    if (hands->held[item] <= 0 || machine_at(tiles, hands->front) == MACHINE_MINER) return false;
    Slot one = pack(item, 1);
    Slot *slot = receives(tiles, hands->front, one, hands->settings->one_slot_per_item);
    if (slot && act) {
        *slot = plus(*slot, one);
        hands->held[item]--;
    }
    return slot;
}

static inline bool withdraw(const Hands *hands, bool act) {
    Slot *slot = outlet(&hands->tiles, hands->front);
    Slot load = at_most(*slot, room_for(hands, item_of(*slot)));
    if (load && act) {
        *slot = minus(*slot, load);
        hands->held[item_of(load)] += count_of(load);
    }
    return load;
}

static inline bool craft(const Hands *hands, int item, bool act) {
    Recipe recipe = hands->book->of[item];
    if (!recipe.count || !is_item(item_of(recipe.low)) || !is_item(item_of(recipe.high)))
        return false;
    int32_t *low = &hands->held[item_of(recipe.low)], *high = &hands->held[item_of(recipe.high)];
    if (*high < count_of(recipe.high) || *low < count_of(recipe.low)) return false;
    if (recipe.count > room_for(hands, item)) return false;
    if (act) {
        *low -= count_of(recipe.low);
        *high -= count_of(recipe.high);
        hands->held[item] += recipe.count;
    }
    return true;
}
