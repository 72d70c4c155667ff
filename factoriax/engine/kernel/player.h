/* A player's turn, and their action mask. */
#pragma once

#include "handling.h"

/* `handle` finds an action's family, and its argument, by these. */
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
static INLINED bool handle(const Hands *hands, int action, bool act) {
    if (action >= ACTION_CRAFT_IRON_PLATE && action < ACTION_DEPOSIT_COAL)
        return craft(hands, ITEM_IRON_PLATE + action - ACTION_CRAFT_IRON_PLATE, act);
    if (hands->front == OFF_MAP) return false;
    if (action >= ACTION_DEPOSIT_COAL)
        return deposit(hands, ITEM_COAL + action - ACTION_DEPOSIT_COAL, act);
    if (action >= ACTION_PLACE_MINER)
        return place(hands, MACHINE_MINER + action - ACTION_PLACE_MINER, act);
    if (action >= ACTION_ROTATE_LEFT)
        return rotate(hands, DIRECTION_LEFT + action - ACTION_ROTATE_LEFT, act);
    if (action == ACTION_MINE) return mine(hands, act);
    if (action == ACTION_PICKUP) return pick_up(hands, act);
    return action == ACTION_WITHDRAW && withdraw(hands, act);
}

/* NOOP, the moves and turns, and each action that would do something. */
static inline void action_mask(Hands hands, const int32_t position[2], bool offer_done,
                               bool *__restrict__ mask) {
    hands.front = beside(&hands.tiles, position[0], position[1], hands.facing);
    UNROLLED /* so that the family of each action is known as this compiles */
    FOR_EACH(action, NUM_ACTIONS) {
        bool always = action < ACTION_MINE || (action == ACTION_REPAIR && offer_done);
        mask[action] =
            hands.book->open_actions[action] && (always || handle(&hands, action, false));
    }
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
    handle(&hands, action, true);
    int after = machine_at(tiles, front);

    *events.last_action = action;
    *events.move_blocked = moves && !open;
    *events.placed = before == MACHINE_NONE ? after : MACHINE_NONE;
    *events.picked_up = after == MACHINE_NONE ? before : MACHINE_NONE;
}
