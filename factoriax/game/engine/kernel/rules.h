/* The machines' part of a tick, phase by phase. */
#pragma once

#include "arms.h"
#include "belts.h"
#include "crafters.h"
#include "labs.h"
#include "miners.h"

/* A map's machines and their routes. It holds for as long as none is placed, turned or removed. */
typedef struct {
    Miners miners;
    Crafters crafters;
    Belts belts;
    Arms arms;
    TileList labs, idle;
    TileList *by_kind[LABEL_CODES]; /* the list that a machine of each kind joins */
    Move *moves;                    /* room for those of one pass */
} Factory;

enum { JOBS = 7 };
/* The most that a map of splitters needs: room in each job's list, and in each list of routes. */
static_assert(JOBS * sizeof(int) + 4 * sizeof(Route) + 2 * sizeof(Route *) + sizeof(Move) <=
                  ROOM_FOR_A_MACHINE,
              "A tile's room in the arena must hold its machine's entries.");
static_assert(sizeof(Factory) + (JOBS + 4 * 4 + 10) * (ALIGNMENT + GAP) <= SPARE_ROOM,
              "The spare room must hold the factory, and what each array is rounded up by.");

/* How many tiles in a run a lane looks at in one go. A card's lanes read neighbouring labels. */
enum { STRETCH = LANES == 1 ? 64 : 1 };

static inline int stretches_in(int tiles) { return (tiles + STRETCH - 1) / STRETCH; }

/* A bit for each tile of a stretch that has a machine. A CPU reads four labels as one word. */
static inline uint64_t machines_in(const uint16_t *labels, int count) {
    uint64_t found = 0;
    int i = 0;
#if !defined(ON_A_CARD) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    for (const uint64_t ones = 0x0001000100010001; i + 4 <= count; i += 4) {
        uint64_t four;
        memcpy(&four, labels + i, sizeof four);
        uint64_t flags = ((four >> 4 & 15 * ones) + 15 * ones) >> 4 & ones; /* a kind carries */
        found |= (flags * 0x0001000200040008 >> 48 & 15) << i; /* packs the four together */
    }
#endif
    for (; i < count; i++) found |= (uint64_t)(machine_of(labels[i]) != MACHINE_NONE) << i;
    return found;
}

/* Most of a map is bare, and on a CPU this loop is one of vector instructions. */
static inline bool is_bare(const Tiles *tiles, int stretch) {
    const uint16_t *labels = tiles->label + stretch * STRETCH;
    int count = smaller(tiles->height * tiles->width - stretch * STRETCH, STRETCH);
    uint16_t all = 0;
    for (int i = 0; i < count; i++) all |= labels[i];
    return machine_of(all) == MACHINE_NONE;
}

/* The tiles of the stretches that are not bare. A card so keeps a few machines in quick memory. */
static inline int most_machines(const Tiles *tiles) {
    int size = tiles->height * tiles->width, count = 0;
    FOR_EACH(stretch, stretches_in(size)) count += !is_bare(tiles, stretch);
    return smaller(STRETCH * sum_over_lanes(count), size);
}

static inline void assign_jobs(Factory *factory) {
    TileList **lists = factory->by_kind;
    for (int kind = 0; kind < LABEL_CODES; kind++) lists[kind] = &factory->idle;
    lists[MACHINE_MINER] = &factory->miners.all;
    lists[MACHINE_ASSEMBLER] = lists[MACHINE_FURNACE] = &factory->crafters.all;
    lists[MACHINE_CONVEYOR_BELT] = &factory->belts.plain;
    lists[MACHINE_SPLITTER] = lists[MACHINE_CROSSING] = &factory->belts.junctions;
    lists[MACHINE_ARM] = &factory->arms.all;
    lists[MACHINE_SCIENCE_LAB] = &factory->labs;
}

static inline void sort_by_job(Factory *factory, const Tiles *tiles, int most, Arena *arena) {
    OPEN(factory->miners.all, arena, int, most);
    OPEN(factory->crafters.all, arena, int, most);
    OPEN(factory->belts.plain, arena, int, most);
    OPEN(factory->belts.junctions, arena, int, most);
    OPEN(factory->arms.all, arena, int, most);
    OPEN(factory->labs, arena, int, most);
    OPEN(factory->idle, arena, int, most);
    if (LANE == 0) assign_jobs(factory);
    sync_lanes();
    int size = tiles->height * tiles->width;
    FOR_EACH(stretch, stretches_in(size)) {
        if (is_bare(tiles, stretch)) continue;
        int first = stretch * STRETCH, count = smaller(size - first, STRETCH);
        for (uint64_t left = machines_in(tiles->label + first, count); left; left &= left - 1) {
            int tile = first + lowest_bit(left);
            TileList *list = factory->by_kind[machine_of(tiles->label[tile])];
            APPEND(*list, tile);
        }
    }
    sync_lanes();
}

static inline void find_routes(Factory *factory, const Tiles *tiles, Arena *arena) {
    int miners = factory->miners.all.size, arms = factory->arms.all.size;
    int junctions = factory->belts.junctions.size, belts = factory->belts.plain.size + junctions;
    Move *moves = NEW(arena, Move, larger(belts, larger(miners, arms)));
    if (LANE == 0) factory->moves = moves;
    OPEN(factory->belts.splits, arena, Route *, 2 * junctions);
    for (int way = DIRECTION_LEFT; way < WAYS; way++) {
        OPEN(factory->miners.pushes[way], arena, Route, miners);
        OPEN(factory->crafters.pulls[way], arena, Reach, factory->crafters.all.size);
        OPEN(factory->belts.pushes[way], arena, Route, belts);
        OPEN(factory->arms.swings[way], arena, Reach, arms);
    }
    sync_lanes();
    route_miners(&factory->miners, tiles);
    route_crafters(&factory->crafters, tiles);
    route_belts(&factory->belts, tiles);
    route_arms(&factory->arms, tiles);
    sync_lanes();
}

/* The map's machines and their routes, or null if it has none. */
static inline const Factory *list_machines(const Tiles *tiles, Arena *arena) {
    int most = most_machines(tiles);
    if (!most) return 0;
    Factory *factory = NEW(arena, Factory, 1);
    sort_by_job(factory, tiles, most, arena);
    find_routes(factory, tiles, arena);
    return factory;
}

/* Gives whether anything changed. If not, nothing will in any later tick. */
static inline bool run_machines(const Factory *factory, const Tiles *tiles, const Book *book,
                                const Settings *settings, const Tally *tally) {
    int rate = settings->miner_mining_rate;
    bool one_slot = settings->one_slot_per_item;
    bool changed = run_miners(&factory->miners, tiles, rate, tally, factory->moves);
    changed |= pull_from_belts(&factory->crafters, tiles, one_slot);
    changed |= run_recipes(&factory->crafters, tiles, book, settings->keep_surplus, tally);
    changed |= run_belts(&factory->belts, factory->moves);
    changed |= run_arms(&factory->arms, tiles, one_slot, factory->moves);
    changed |= run_labs(&factory->labs, tiles, tally);
    return any_lane(changed);
}
