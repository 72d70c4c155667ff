/* A player's turn, and their action mask. */
#pragma once

#include "handling.h"

/* An action's family, and its argument, are found by these. */
static_assert(ACTION_NOOP == 0 && ACTION_RIGHT - ACTION_UP == 3 && ACTION_FACE_RIGHT < ACTION_MINE,
              "The moves and the turns come first.");
static_assert(ACTION_ROTATE_DOWN - ACTION_ROTATE_LEFT == DIRECTION_DOWN - DIRECTION_LEFT &&
                  ACTION_ROTATE_DOWN + 1 == ACTION_PLACE_MINER,
              "There is a rotation for each way, just before the placements.");
static_assert(ACTION_CRAFT_IRON_PLATE - ACTION_PLACE_MINER == NUM_MACHINES - MACHINE_MINER,
              "There is a placement for each machine, just before the crafts.");
static_assert(ACTION_DEPOSIT_COAL - ACTION_CRAFT_IRON_PLATE == NUM_ITEMS - ITEM_IRON_PLATE,
              "There is a craft for each item but the ores, just before the deposits.");
static_assert(NUM_ACTIONS - ACTION_DEPOSIT_COAL == NUM_ITEMS - ITEM_COAL,
              "There is a deposit for each item, and they come last.");

/* What a turn did, under the state's names for that. */
typedef struct {
    int32_t *last_action, *placed, *picked_up;
    bool *move_blocked;
} Events;

/* Any action but a move or a turn. Within a family, the argument counts up with the action. */
static inline void handle(const Hands *hands, int action) {
    if (action >= ACTION_CRAFT_IRON_PLATE && action < ACTION_DEPOSIT_COAL)
        craft(hands, ITEM_IRON_PLATE + action - ACTION_CRAFT_IRON_PLATE, true);
    else if (hands->front == OFF_MAP) return;
    else if (action >= ACTION_DEPOSIT_COAL)
        deposit(hands, ITEM_COAL + action - ACTION_DEPOSIT_COAL, true);
    else if (action >= ACTION_PLACE_MINER)
        place(hands, MACHINE_MINER + action - ACTION_PLACE_MINER, true);
    else if (action >= ACTION_ROTATE_LEFT)
        rotate(hands, DIRECTION_LEFT + action - ACTION_ROTATE_LEFT, true);
    else if (action == ACTION_MINE) mine(hands, true);
    else if (action == ACTION_PICKUP) pick_up(hands, true);
    else if (action == ACTION_WITHDRAW) withdraw(hands, true);
}

/* NOOP, the moves and turns, and each action that would do something. */
static inline void action_mask(Hands hands, const int32_t position[2], bool offer_done,
                               bool *mask) {
    hands.front = beside(&hands.tiles, position[0], position[1], hands.facing);
    FOR_EACH(action, NUM_ACTIONS) mask[action] = action < ACTION_MINE;
    sync_lanes();
    FOR_EACH(i, NUM_ITEMS - ITEM_IRON_PLATE)
        mask[ACTION_CRAFT_IRON_PLATE + i] = craft(&hands, ITEM_IRON_PLATE + i, false);
    if (LANE == 0) mask[ACTION_REPAIR] = offer_done;
    if (hands.front != OFF_MAP) {
        FOR_EACH(i, NUM_ITEMS - ITEM_COAL)
            mask[ACTION_DEPOSIT_COAL + i] = deposit(&hands, ITEM_COAL + i, false);
        FOR_EACH(i, NUM_MACHINES - MACHINE_MINER)
            mask[ACTION_PLACE_MINER + i] = place(&hands, MACHINE_MINER + i, false);
        FOR_EACH(i, WAYS - DIRECTION_LEFT)
            mask[ACTION_ROTATE_LEFT + i] = rotate(&hands, DIRECTION_LEFT + i, false);
    }
    if (hands.front != OFF_MAP && LANE == 0) {
        mask[ACTION_MINE] = mine(&hands, false);
        mask[ACTION_PICKUP] = pick_up(&hands, false);
        mask[ACTION_WITHDRAW] = withdraw(&hands, false);
    }
    sync_lanes();
    FOR_EACH(action, NUM_ACTIONS) mask[action] &= hands.book->open_actions[action] != 0;
}

/* For one lane. An unknown or blocked action is NOOP. */
static inline void act(Hands hands, int32_t position[2], int32_t *facing, int action,
                       Events events) {
    if (action < 0 || action >= NUM_ACTIONS || !hands.book->open_actions[action])
        action = ACTION_NOOP;
    if (FACING[action]) hands.facing = *facing = FACING[action];
    const Tiles *tiles = &hands.tiles;
    int front = hands.front = beside(tiles, position[0], position[1], hands.facing);

    bool moves = action >= ACTION_UP && action <= ACTION_RIGHT;
    bool open = front != OFF_MAP && is_walkable(tiles->label[front]);
    if (moves && open) {
        position[0] = front % tiles->width;
        position[1] = front / tiles->width;
    }
    int before = machine_at(tiles, front);
    handle(&hands, action);
    int after = machine_at(tiles, front);

    *events.last_action = action;
    *events.move_blocked = moves && !open;
    *events.placed = before == MACHINE_NONE ? after : MACHINE_NONE;
    *events.picked_up = after == MACHINE_NONE ? before : MACHINE_NONE;
}
