/* The entry points. `signatures.py` names the arrays of each, and every lane calls it. */
#pragma once

#include "signatures.h"

#include "decoding.h"
#include "links.h"
#include "nearness.h"
#include "paths.h"
#include "player.h"
#include "rows.h"
#include "scoring.h"

/* These take the arrays of any entry point that has them under these names. The casts are for the
 * entry points that only read. */
#define TILES_OF(own)                                                                              \
    {call->statics.height,  call->statics.width,         (uint16_t *)(own).label,                  \
     (uint16_t *)(own).ore, (uint16_t *)(own).countdown, (Slot *)(own).buffer,                     \
     (Slot *)(own).in0,     (Slot *)(own).in1,           (Slot *)(own).out}
#define HANDS_OF(own, items_mined)                                                                 \
    {TILES_OF(own),                                                                                \
     OFF_MAP,                                                                                      \
     *(own).facing,                                                                                \
     (int32_t *)(own).held,                                                                        \
     (int32_t *)(own).machine_counts,                                                              \
     items_mined,                                                                                  \
     (own).book,                                                                                   \
     (own).settings}
#define EVENTS_OF(own) {(own).last_action, (own).placed, (own).picked_up, (own).move_blocked}
#define TALLY_OF(own)                                                                              \
    {(own).items_mined, (own).produced, (own).dug_by_miners, (own).science_consumed,               \
     (own).science_consumed_step}

static inline Tiles map_of(const Call *call, const uint16_t *label) {
    Tiles map = {call->statics.height, call->statics.width, (uint16_t *)label, 0, 0, 0, 0, 0, 0};
    return map;
}

static inline void tick_machines(const Tiles *tiles, const Book *book, const Settings *settings,
                                 const Tally *tally, Arena *arena) {
    FOR_EACH(item, NUM_ITEMS) tally->produced[item] = 0;
    FOR_EACH(tier, NUM_PACKS) tally->consumed[tier] = 0;
    sync_lanes();
    const Factory *factory = list_machines(tiles, arena);
    if (factory) run_machines(factory, tiles, book, settings, tally);
}

static inline void enter_act(const Call *call, uint32_t episode, Arena *arena) {
    (void)arena;
    if (LANE) return;
    ActArrays own = act_arrays(call, episode);
    Hands hands = HANDS_OF(own, own.items_mined);
    Events events = EVENTS_OF(own);
    act(hands, own.position, own.facing, *own.action, events);
}

static inline void enter_run_machines(const Call *call, uint32_t episode, Arena *arena) {
    RunMachinesArrays own = run_machines_arrays(call, episode);
    Tiles tiles = TILES_OF(own);
    Tally tally = TALLY_OF(own);
    tick_machines(&tiles, own.book, own.settings, &tally, arena);
}

/* Those two in one call. */
static inline void enter_tick(const Call *call, uint32_t episode, Arena *arena) {
    TickArrays own = tick_arrays(call, episode);
    if (LANE == 0) {
        Hands hands = HANDS_OF(own, own.items_mined);
        Events events = EVENTS_OF(own);
        act(hands, own.position, own.facing, *own.action, events);
    }
    Tiles tiles = TILES_OF(own);
    Tally tally = TALLY_OF(own);
    tick_machines(&tiles, own.book, own.settings, &tally, arena);
}

static inline void enter_action_mask(const Call *call, uint32_t episode, Arena *arena) {
    (void)arena;
    ActionMaskArrays own = action_mask_arrays(call, episode);
    Hands hands = HANDS_OF(own, 0);
    action_mask(hands, own.position, call->statics.offer_done, own.mask);
}

static inline void enter_decode(const Call *call, uint32_t episode, Arena *arena) {
    DecodeArrays own = decode_arrays(call, episode);
    Tiles tiles = TILES_OF(own);
    View view = view_of(tiles, own.position, *own.facing, &call->statics);
    decode(&view, &own, &call->statics, arena);
}

static inline void enter_approach(const Call *call, uint32_t episode, Arena *arena) {
    ApproachArrays own = approach_arrays(call, episode);
    Tiles map = map_of(call, own.label);
    int action = approach(&map, own.position, *own.facing, own.targets, arena);
    if (LANE == 0) *own.action = action;
}

static inline void enter_delivered(const Call *call, uint32_t episode, Arena *arena) {
    DeliveredArrays own = delivered_arrays(call, episode);
    const Statics *statics = &call->statics;
    int32_t count = 0;
    if (*own.due) {
        Tiles tiles = laid(statics->height, statics->width, own.ground, own.pieces, arena);
        int sink = beside(&tiles, own.sink[0], own.sink[1], 0);
        count = hands_off(&tiles, own.book, own.settings, *own.item, sink, statics, arena);
    }
    if (LANE == 0) *own.count = count;
}

static inline void enter_links(const Call *call, uint32_t episode, Arena *arena) {
    (void)arena;
    LinksArrays own = links_arrays(call, episode);
    Tiles map = map_of(call, 0);
    find_links(&map, own.pieces, own.gives, own.feeders);
}

static inline void enter_flow(const Call *call, uint32_t episode, Arena *arena) {
    FlowArrays own = flow_arrays(call, episode);
    Tiles map = map_of(call, 0);
    Graph graph = new_graph(&map, own.kinds, arena);
    graph.wanted = set_of(*own.item), graph.book = own.book;
    link_nodes(&graph, &map, own.ore, own.kinds, own.feeders);
    flow(&graph, call->statics.rounds, call->statics.steps);
    write_axes(&graph, graph.carries, map.height * map.width, own.carries);
    write_axes(&graph, graph.lacks, map.height * map.width, own.lacks);
}

static inline void enter_nearness(const Call *call, uint32_t episode, Arena *arena) {
    NearnessArrays own = nearness_arrays(call, episode);
    const Statics *statics = &call->statics;
    nearness(statics->height, statics->width, own.near, own.costs, statics->steps, arena);
}

static inline void enter_take_rows(const Call *call, uint32_t episode, Arena *arena) {
    (void)arena;
    take_rows(call, episode);
}

/* `work_on_NAME` is one worker's share of a call: the episode of its own number, and from there
 * every `workers`th. `quick` is its quick memory. */
#define WORKER(name)                                                                               \
    static inline void work_on_##name(const Call *call, uint32_t worker, char *quick) {            \
        const Arena whole = {quick, call->slow + worker * call->slow_bytes, call->quick_bytes,     \
                             call->slow_bytes};                                                    \
        uint32_t episodes = call->statics.episodes, workers = call->statics.workers;               \
        for (uint32_t episode = worker; episode < episodes; episode += workers) {                  \
            Arena arena = emptied(whole);                                                          \
            enter_##name(call, episode, &arena);                                                   \
        }                                                                                          \
    }

FOR_EACH_ENTRY(WORKER)
