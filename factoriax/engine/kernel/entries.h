/* The entry points. Each takes its arrays in the order in which `entries.py` gives them. */
#pragma once

#include "call.h"
#include "links.h"
#include "loose_ends.h"
#include "paths.h"
#include "player.h"
#include "scoring.h"

static inline Tiles map_of(const Call *call) {
    return (Tiles){.height = call->statics.height, .width = call->statics.width};
}

static inline Tiles take_tiles(Call *call) {
    Tiles tiles = map_of(call);
    tiles.label = TAKE(call, uint16_t, tiles_in(call));
    tiles.ore = TAKE(call, uint16_t, tiles_in(call));
    tiles.countdown = TAKE(call, uint16_t, tiles_in(call));
    tiles.buffer = TAKE(call, Slot, tiles_in(call));
    tiles.in0 = TAKE(call, Slot, tiles_in(call));
    tiles.in1 = TAKE(call, Slot, tiles_in(call));
    tiles.out = TAKE(call, Slot, tiles_in(call));
    return tiles;
}

static void enter_act(Call *call) {
    while (next_episode(call)) {
        Hands hands = {.tiles = take_tiles(call), .book = &call->book};
        hands.machine_counts = TAKE(call, int32_t, NUM_MACHINES);
        hands.held = TAKE(call, int32_t, NUM_ITEMS);
        int32_t *position = TAKE(call, int32_t, 2), *facing = TAKE(call, int32_t, 1);
        hands.items_mined = TAKE(call, int32_t, NUM_ITEMS);
        Events events = {.last_action = TAKE(call, int32_t, 1)};
        events.placed = TAKE(call, int32_t, 1);
        events.picked_up = TAKE(call, int32_t, 1);
        events.move_blocked = TAKE(call, bool, 1);
        hands.settings = TAKE(call, Settings, 1);
        if (!fits(call)) return;
        hands.facing = *facing;
        act(hands, position, facing, *events.last_action, &call->statics, events);
    }
}

static void enter_action_mask(Call *call) {
    while (next_episode(call)) {
        bool *mask = TAKE(call, bool, NUM_ACTIONS);
        Hands hands = {.tiles = take_tiles(call), .book = &call->book};
        hands.machine_counts = TAKE(call, int32_t, NUM_MACHINES);
        hands.held = TAKE(call, int32_t, NUM_ITEMS);
        const int32_t *position = TAKE(call, int32_t, 2), *facing = TAKE(call, int32_t, 1);
        hands.settings = TAKE(call, Settings, 1);
        if (!fits(call)) return;
        hands.facing = *facing;
        action_mask(hands, position, &call->statics, mask);
    }
}

static void enter_run_machines(Call *call) {
    const Factory empty = new_factory(&call->arena, tiles_in(call));
    while (next_episode(call)) {
        Tiles tiles = take_tiles(call);
        int32_t *mined = TAKE(call, int32_t, NUM_ITEMS), *dug = TAKE(call, int32_t, 1);
        int32_t *science = TAKE(call, int32_t, NUM_PACKS);
        int32_t *consumed = TAKE(call, int32_t, NUM_PACKS),
                *produced = TAKE(call, int32_t, NUM_ITEMS);
        const Settings *settings = TAKE(call, Settings, 1);
        if (!fits(call)) return;
        Factory factory = empty;
        Tally tally = {0};
        if (list_machines(&factory, &tiles))
            run_machines(&factory, &tiles, &call->book, settings, &tally);
        int32_t total = 0;
        for (int item = 0; item < NUM_ITEMS; item++) {
            mined[item] += tally.dug[item];
            total += tally.dug[item];
            produced[item] = tally.dug[item] + tally.made[item];
        }
        *dug += total;
        for (int tier = 0; tier < NUM_PACKS; tier++)
            science[tier] += consumed[tier] = tally.consumed[tier];
    }
}

static void enter_approach(Call *call) {
    Wave wave = {.marks = NEW(&call->arena, uint8_t, tiles_in(call))};
    wave.reached.at = NEW(&call->arena, int, tiles_in(call));
    wave.machines.at = NEW(&call->arena, int, tiles_in(call));
    while (next_episode(call)) {
        int32_t *action = TAKE(call, int32_t, 1);
        Tiles tiles = map_of(call);
        tiles.label = TAKE(call, uint16_t, tiles_in(call));
        const int32_t *position = TAKE(call, int32_t, 2), *facing = TAKE(call, int32_t, 1);
        const uint8_t *targets = TAKE(call, uint8_t, tiles_in(call));
        if (fits(call)) *action = approach(&tiles, position, *facing, targets, wave);
    }
}

static void enter_delivered(Call *call) {
    const Factory empty = new_factory(&call->arena, tiles_in(call));
    const Tiles tiles = new_tiles(&call->arena, call->statics.height, call->statics.width);
    while (next_episode(call)) {
        int32_t *delivered = TAKE(call, int32_t, 1);
        const uint8_t *ground = TAKE(call, uint8_t, tiles_in(call));
        const uint8_t *pieces = TAKE(call, uint8_t, tiles_in(call));
        const int32_t *item = TAKE(call, int32_t, 1), *at = TAKE(call, int32_t, 2);
        const Settings *settings = TAKE(call, Settings, 1);
        if (!fits(call)) return;
        lay(&tiles, ground, pieces);
        int sink = beside(&tiles, at[0], at[1], 0);
        *delivered = hands_off(empty, &tiles, &call->book, settings, *item, sink, &call->statics);
    }
}

static void enter_links(Call *call) {
    const Tiles map = map_of(call);
    while (next_episode(call)) {
        uint16_t *gives = TAKE(call, uint16_t, tiles_in(call));
        uint16_t *feeders = TAKE(call, uint16_t, tiles_in(call));
        const uint16_t *pieces = TAKE(call, uint16_t, tiles_in(call));
        if (fits(call)) find_links(&map, pieces, gives, feeders);
    }
}

static void enter_flow(Call *call) {
    const Tiles map = map_of(call);
    const size_t tiles = tiles_in(call);
    const Graph empty = new_graph(&call->arena, tiles, &call->book);
    while (next_episode(call)) {
        Set *planes[4];
        for (int i = 0; i < 4; i++) planes[i] = TAKE(call, Set, tiles);
        const Set *ore = TAKE(call, Set, tiles);
        const uint16_t *kinds = TAKE(call, uint16_t, tiles), *feeders = TAKE(call, uint16_t, tiles);
        const int32_t *item = TAKE(call, int32_t, 1);
        if (!fits(call)) return;
        Graph graph = empty;
        graph.wanted = set_of(*item);
        list_nodes(&graph, &map, ore, kinds, feeders);
        flow(&graph, &call->statics);
        write_lanes(&graph, graph.carries, tiles, planes[0], planes[1]);
        write_lanes(&graph, graph.lacks, tiles, planes[2], planes[3]);
    }
}

static void enter_nearness(Call *call) {
    const Framed own = new_framed(&call->arena, call->statics.height, call->statics.width);
    while (next_episode(call)) {
        uint8_t *near = TAKE(call, uint8_t, tiles_in(call));
        const uint8_t *costs = TAKE(call, uint8_t, 2 * tiles_in(call));
        if (fits(call)) nearness(own, near, costs, call->statics.steps);
    }
}

/* By `Statics.entry`. */
static void (*const ENTRIES[NUM_ENTRIES])(Call *) = {
    [ENTRY_ACT] = enter_act,
    [ENTRY_ACTION_MASK] = enter_action_mask,
    [ENTRY_RUN_MACHINES] = enter_run_machines,
    [ENTRY_APPROACH] = enter_approach,
    [ENTRY_DELIVERED] = enter_delivered,
    [ENTRY_LINKS] = enter_links,
    [ENTRY_FLOW] = enter_flow,
    [ENTRY_NEARNESS] = enter_nearness,
};

/* Gives what went wrong, or null. */
static const char *enter(Call *call) {
    int entry = call->statics.entry;
    if (entry < 0 || entry >= NUM_ENTRIES) return "The kernel has no such entry point.";
    return run_call(call, ENTRIES[entry]);
}
