/* The cheapest route for one net, by A*. A state is a tile, the way in which an item enters it,
 * and whether that comes straight from a miner or an arm, which cannot feed a crossing. */
#pragma once

#include <stdlib.h>

#include "board.h"

enum { STATES = 8 * MOST_TILES, NO_STATE = -1 };

typedef struct {
    int search, cost, before; /* the rest holds only for the search of this number */
    Step step;                /* that led here */
} Visit;

typedef struct {
    Board *board;
    Node target;
    int search, limit, step_cost, size;
    Visit visits[STATES];
    uint64_t heap[4 * STATES]; /* an estimate, then the cost left to it, then the state */
} Router;

static inline bool is_crafter(Node node) { return among(node.kind, CRAFTERS); }

/* By the table of `feeding.py`. */
static inline bool can_feed(int giver, int taker) { return among(giver, FED_BY[taker]); }

static inline int distance(const Board *board, int from, int to) {
    return abs(board->x[from] - board->x[to]) + abs(board->y[from] - board->y[to]);
}

/* What a tile of a net is expected to cost at least. A shared one can cost less, but to allow for
 * that would send the search over the whole map. */
static inline int step_cost(const Net *net) {
    return (net->target == SINK ? TILE_COST / 2 : TILE_COST) + USE_COST;
}

/* Of a route over an empty map. */
static int least_cost(const Board *board, const Net *net) {
    int goal = board->nodes[net->target].tile, steps = 2 * board->side;
    if (net->source != ORE) steps = distance(board, board->nodes[net->source].tile, goal) - 1;
    for (int i = 0; net->source == ORE && i < board->num_ores; i++)
        if (board->ground[board->ores[i]] == net->block)
            steps = smaller(steps, distance(board, board->ores[i], goal));
    return steps * step_cost(net);
}

static inline void enqueue(Router *router, uint64_t entry) {
    int at = router->size++;
    for (; at && entry < router->heap[(at - 1) / 2]; at = (at - 1) / 2)
        router->heap[at] = router->heap[(at - 1) / 2];
    router->heap[at] = entry;
}

static inline uint64_t dequeue(Router *router) {
    uint64_t *heap = router->heap, least = heap[0], last = heap[--router->size];
    int at = 0;
    for (int child; (child = 2 * at + 1) < router->size; at = child) {
        child += child + 1 < router->size && heap[child + 1] < heap[child];
        if (last <= heap[child]) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return least;
}

/* Offers the state that a step by a machine of this kind leads to. */
static inline void reach(Router *router, int before, int cost, Step step, int kind) {
    const Board *board = router->board;
    int tile = board->next[step.tile][step.way], goal = router->target.tile;
    if (tile == NO_TILE) return;
    if (tile == goal) {
        bool from_side = (step.way >= 2) == router->target.vertical;
        if (router->target.kind == MACHINE_SPLITTER && from_side) return;
        if (!can_feed(kind, router->target.kind)) return;
    }
    if (kind != MACHINE_SPLITTER) cost += price(board->tiles[step.tile], step.use);
    int left = router->step_cost * distance(board, tile, goal);
    int state = 8 * tile + 2 * step.way + !can_feed(kind, MACHINE_CROSSING);
    Visit *visit = &router->visits[state];
    bool known = visit->search == router->search && visit->cost <= cost;
    if (known || cost + left > router->limit || router->size == 4 * STATES) return;
    *visit = (Visit){router->search, cost, before, step};
    enqueue(router, (uint64_t)(cost + left) << 32 | (uint64_t)left << 16 | (uint64_t)state);
}

static void reach_from_source(Router *router, const Net *net) {
    const Board *board = router->board;
    if (net->source == ORE) {
        for (const int16_t *ore = board->ores; ore < board->ores + board->num_ores; ore++)
            for (int way = 0; board->ground[*ore] == net->block && way < 4; way++)
                reach(router, NO_STATE, 0, (Step){*ore, way, ALONE}, MACHINE_MINER);
        return;
    }
    Node source = board->nodes[net->source];
    if (!is_crafter(source)) {
        Step step = {source.tile, 2 * source.vertical + net->outlet, ALONE};
        reach(router, NO_STATE, 0, step, MACHINE_SPLITTER);
    }
    for (int way = 0; is_crafter(source) && way < 4; way++) {
        int tile = board->next[source.tile][way];
        if (tile != NO_TILE) reach(router, NO_STATE, 0, (Step){tile, way, ALONE}, MACHINE_ARM);
    }
}

static void trace(const Router *router, Net *net, int last) {
    int length = net->source != ORE && !is_crafter(router->board->nodes[net->source]) ? -1 : 0;
    for (int state = last; state != NO_STATE; state = router->visits[state].before) length++;
    if (length > MOST_STEPS) return;
    net->length = length;
    for (int state = last; length > 0; state = router->visits[state].before)
        net->steps[--length] = router->visits[state].step;
}

/* The net is left UNROUTED if every route costs more than the limit. It is not counted. */
static void route(Router *router, Net *net, int limit) {
    const Board *board = router->board;
    bool shares = net->target == SINK;
    router->target = board->nodes[net->target];
    router->step_cost = step_cost(net);
    router->search++, router->limit = limit, router->size = 0;
    net->length = UNROUTED;
    reach_from_source(router, net);
    while (router->size) {
        uint64_t entry = dequeue(router);
        int state = entry & 0xFFFF, tile = state / 8, entering = state / 2 % 4;
        int cost = (int)(entry >> 32) - (int)(entry >> 16 & 0xFFFF);
        if (cost > router->visits[state].cost) continue;
        if (tile == router->target.tile) {
            trace(router, net, state);
            return;
        }
        for (int way = 0; way < 4; way++) {
            if (way == (entering ^ 1)) continue;
            /* Only a belt that could give way to a crossing counts as straight. */
            bool is_last = board->next[tile][way] == router->target.tile;
            bool could_give = !is_last || can_feed(MACHINE_CROSSING, router->target.kind);
            bool straight = way == entering && !(state & 1) && could_give;
            int use = shares ? SHARED + 2 * way + straight : straight ? ACROSS + way / 2 : ALONE;
            reach(router, state, cost, (Step){tile, way, use}, MACHINE_CONVEYOR_BELT);
        }
    }
}
