/* A netlist on a map. Its parts may overlap, at a price that rises where they keep doing so. */
#pragma once

#include "tiles.h"

enum { MOST_SIDE = 48, MOST_TILES = MOST_SIDE * MOST_SIDE, MOST_STEPS = 127 };
enum { NO_TILE = -1, ORE = -1, SINK = 0, UNROUTED = -1 };
enum { TILE_COST = 8, USE_COST = 2, CROSSING_COST = 8, UNROUTED_COST = 4000 };

/* How a tile is used. Two straight belts can share one as a crossing. The nets into the sink share
 * any belt that they all leave the same way, so those uses are told apart by way. */
enum { ALONE, ACROSS, ALONG, SHARED, USES = SHARED + 8 };

/* These three are the records of `netlist.py`. Ways count from 0: left, right, up, down. */
typedef struct {
    int32_t kind, tile, vertical; /* whether a splitter gives up and down */
} Node;

typedef struct {
    int16_t tile;
    uint8_t way, use;
} Step;

typedef struct {
    int32_t source, outlet, target, block, length; /* from ORE, it is mined on this block */
    Step steps[MOST_STEPS];                        /* a miner or an arm, if any, and then belts */
} Net;

static_assert(sizeof(Node) == 12 && sizeof(Net) == 20 + 4 * MOST_STEPS,
              "NumPy lays them out alike.");
static_assert(MOST_SIDE <= INT8_MAX && 8 * MOST_TILES <= INT16_MAX, "Places and states are short.");

typedef struct {
    uint8_t uses[USES], total;
    int penalty; /* for each user too many */
} Tile;

typedef struct {
    int side, num_nodes, num_nets, num_ores;
    const uint8_t *ground;
    Node *nodes;
    Net *nets;
    int energy; /* only its changes mean anything */
    uint64_t random;
    int8_t x[MOST_TILES], y[MOST_TILES];
    int16_t next[MOST_TILES][4], ores[MOST_TILES];
    Tile tiles[MOST_TILES];
} Board;

typedef struct {
    int alone, across, along;
} Users;

static inline Users users_of(const Tile *tile) {
    Users users = {tile->uses[ALONE], tile->uses[ACROSS], tile->uses[ALONG]};
    for (int way = 0; way < 4; way++) {
        const uint8_t *shared = &tile->uses[SHARED + 2 * way];
        if (shared[0]) users.alone++;
        else if (shared[1]) ++*(way < 2 ? &users.across : &users.along);
    }
    return users;
}

static inline bool is_crossing(Users users) { return users.across && users.along; }

static inline int overuse(Users users) {
    return larger(users.alone + users.across + users.along - 1 - is_crossing(users), 0);
}

static inline int energy_of(const Tile *tile) {
    Users users = users_of(tile);
    return TILE_COST * (users.alone + users.across + users.along) + USE_COST * tile->total +
           CROSSING_COST * is_crossing(users) + tile->penalty * overuse(users);
}

/* Adds a use, or with -1 takes one away. Gives the change of energy. */
static inline int count_use(Tile *tile, int use, int change) {
    int before = energy_of(tile);
    tile->uses[use] = (uint8_t)(tile->uses[use] + change);
    tile->total = (uint8_t)(tile->total + change);
    return energy_of(tile) - before;
}

static inline int price(Tile tile, int use) {
    return tile.total ? count_use(&tile, use, 1) : TILE_COST + USE_COST;
}

static void count_node(Board *board, Node node, int change) {
    board->energy += count_use(&board->tiles[node.tile], ALONE, change);
}

static void count_net(Board *board, const Net *net, int change) {
    board->energy += net->length == UNROUTED ? change * UNROUTED_COST : 0;
    for (int i = 0; i < net->length; i++)
        board->energy += count_use(&board->tiles[net->steps[i].tile], net->steps[i].use, change);
}

static inline bool is_overused(const Board *board, int tile) {
    return board->tiles[tile].total > 1 && overuse(users_of(&board->tiles[tile]));
}

static bool is_in_conflict(const Board *board, const Net *net) {
    for (int i = 0; i < net->length; i++)
        if (is_overused(board, net->steps[i].tile)) return true;
    return net->length == UNROUTED;
}

/* The tile at a position, if a machine can stand there. */
static inline int land_at(const Board *board, int x, int y) {
    bool on_map = (unsigned)x < (unsigned)board->side && (unsigned)y < (unsigned)board->side;
    return on_map && is_land(board->ground[y * board->side + x]) ? y * board->side + x : NO_TILE;
}

/* From 0 to below the limit, by Knuth's linear congruential generator. */
static inline int below(Board *board, int limit) {
    board->random = board->random * 6364136223846793005u + 1442695040888963407u;
    return (int)((board->random >> 32) * (uint64_t)limit >> 32);
}
