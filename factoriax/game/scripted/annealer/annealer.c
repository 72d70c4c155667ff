/* Place and route. Nodes move by simulated annealing, and their nets are ripped up and routed
 * again. Overlaps are negotiated away, as in PathFinder (McMurchie and Ebeling, 1995). */
#include "router.h"

enum { NETS_OF_NODE = 3, HOT = 56, COLD = 16, FIRST_PENALTY = 20, PENALTY_RISE = 24 };
enum {
    MOVES = 4,
    RARELY = 4
}; /* a node in conflict is moved often in a sweep, and others seldom */

static int nets_at(const Board *board, int node, Net *found[NETS_OF_NODE]) {
    int count = 0;
    for (Net *net = board->nets; net < board->nets + board->num_nets; net++)
        if (net->source == node || net->target == node) found[count++] = net;
    return count;
}

/* A tile near the node, or near one of its routes. It may be NO_TILE. */
static int proposal(Board *board, Node node, const Net *net) {
    bool along = net->length > 0 && below(board, 3) == 0;
    int from = along ? net->steps[below(board, net->length)].tile : node.tile;
    int reach = along || below(board, 2) ? 1 : 2 + below(board, board->side / 4);
    int x = from % board->side + below(board, 2 * reach + 1) - reach;
    return land_at(board, x, from / board->side + below(board, 2 * reach + 1) - reach);
}

/* Metropolis's rule, with the rise that it would accept drawn first, so that routing can give up.
 */
static void try_move(Router *router, int index, int temperature) {
    Board *board = router->board;
    Net *nets[NETS_OF_NODE], before[NETS_OF_NODE];
    Node *node = &board->nodes[index], old = *node;
    int count = nets_at(board, index, nets), first = below(board, count), routed = 0;
    int tile = proposal(board, old, nets[below(board, count)]);
    if (tile == NO_TILE) return;
    int halvings = __builtin_ctz((unsigned)below(board, 1 << 30) | 1u << 30);
    int most = board->energy + temperature * halvings + below(board, temperature);

    for (int i = 0; i < count; i++) count_net(board, nets[i], -1), before[i] = *nets[i];
    count_node(board, old, -1);
    *node = (Node){old.kind, tile, below(board, 2)};
    count_node(board, *node, 1);
    int to_come = 0;
    for (int i = 0; i < count; i++) to_come += least_cost(board, nets[i]);
    for (; routed < count && board->energy + to_come <= most; routed++) {
        Net *net = nets[(first + routed) % count];
        to_come -= least_cost(board, net);
        route(router, net, most - board->energy - to_come);
        count_net(board, net, 1);
    }
    if (routed == count && board->energy <= most) return;

    while (routed--) count_net(board, nets[(first + routed) % count], -1);
    count_node(board, *node, -1);
    count_node(board, *node = old, 1);
    for (int i = 0; i < count; i++) *nets[i] = before[i], count_net(board, nets[i], 1);
}

static bool is_troubled(const Board *board, int node) {
    Net *nets[NETS_OF_NODE];
    bool troubled = is_overused(board, board->nodes[node].tile);
    for (int i = nets_at(board, node, nets); i--;) troubled |= is_in_conflict(board, nets[i]);
    return troubled;
}

static void sweep(Router *router, int temperature) {
    Board *board = router->board;
    for (Net *net = board->nets; net < board->nets + board->num_nets; net++) {
        if (!is_in_conflict(board, net) && below(board, RARELY)) continue;
        count_net(board, net, -1);
        route(router, net, UNROUTED_COST);
        count_net(board, net, 1);
    }
    for (int node = SINK + 1; node < board->num_nodes; node++)
        for (int left = is_troubled(board, node) ? MOVES : !below(board, RARELY); left--;)
            try_move(router, node, temperature);
    for (int tile = 0; tile < board->side * board->side; tile++)
        board->tiles[tile].penalty += PENALTY_RISE * is_overused(board, tile);
}

static inline uint8_t piece(int kind, int facing) { return (uint8_t)(kind | facing << 4); }

/* Draws the blueprint. Gives whether it has no overlap, and keeps to the kit. */
static bool draw(const Board *board, const int32_t *kit, uint8_t *pieces) {
    int size = board->side * board->side, used[NUM_MACHINES] = {0};
    memset(pieces, 0, (size_t)size);
    for (int i = 0; i < board->num_nodes; i++) {
        Node node = board->nodes[i];
        int across = node.vertical ? DIRECTION_LEFT : DIRECTION_UP;
        if (is_overused(board, node.tile)) return false;
        pieces[node.tile] =
            piece(node.kind, node.kind == MACHINE_SPLITTER ? across : DIRECTION_DOWN);
    }
    for (const Net *net = board->nets; net < board->nets + board->num_nets; net++) {
        if (is_in_conflict(board, net)) return false;
        int kind = net->source == ORE                      ? MACHINE_MINER
                   : is_crafter(board->nodes[net->source]) ? MACHINE_ARM
                                                           : MACHINE_CONVEYOR_BELT;
        for (int i = 0; i < net->length; i++, kind = MACHINE_CONVEYOR_BELT) {
            uint8_t *at = &pieces[net->steps[i].tile];
            int way = DIRECTION_LEFT + net->steps[i].way, other = *at >> 4;
            bool left = way == DIRECTION_LEFT || other == DIRECTION_LEFT;
            bool up = way == DIRECTION_UP || other == DIRECTION_UP;
            if (!*at) *at = piece(kind, way);
            else if ((*at & 15) != MACHINE_CROSSING && way != other)
                *at = piece(MACHINE_CROSSING, 1 + left + 2 * up);
        }
    }
    for (int tile = 0; tile < size; tile++)
        if (pieces[tile] && ++used[pieces[tile] & 15] > kit[pieces[tile] & 15]) return false;
    return true;
}

static inline bool is_below(int number, int limit) { return number >= 0 && number < limit; }

static bool is_sound_net(const Net *net, int tiles, int num_nodes) {
    bool sound = (net->source == ORE || is_below(net->source, num_nodes)) &&
                 is_below(net->target, num_nodes) && is_below(net->outlet, 2) &&
                 (net->length == UNROUTED || is_below(net->length, MOST_STEPS + 1));
    for (int i = 0; sound && i < net->length; i++)
        sound = is_below(net->steps[i].tile, tiles) && net->steps[i].way < 4 &&
                net->steps[i].use < USES;
    return sound;
}

/* Whether every number that is used as an index is within its array. */
static bool is_sound(int side, int num_nodes, const Node *nodes, int num_nets, const Net *nets) {
    bool sound = side > 0 && side <= MOST_SIDE && num_nodes > SINK;
    for (int i = 0; sound && i < num_nets; i++)
        sound = is_sound_net(&nets[i], side * side, num_nodes);
    for (int i = 0; sound && i < num_nodes; i++) {
        int count = 0;
        for (int net = 0; net < num_nets; net++)
            count += nets[net].source == i || nets[net].target == i;
        sound = is_below(nodes[i].kind, NUM_MACHINES) && is_below(nodes[i].tile, side * side) &&
                is_below(nodes[i].vertical, 2) && (i == SINK || is_below(count - 1, NETS_OF_NODE));
    }
    return sound;
}

/* Moves the nodes and the nets until they make a blueprint, for so many sweeps at most. Gives
 * whether they do, which a netlist that is not sound never does. The kit is by machine. */
bool place_and_route(int side, const uint8_t *ground, const int32_t *kit, int num_nodes,
                     Node *nodes, int num_nets, Net *nets, int sweeps, uint64_t seed,
                     uint8_t *pieces) {
    Board board = {.side = side,
                   .num_nodes = num_nodes,
                   .num_nets = num_nets,
                   .ground = ground,
                   .nodes = nodes,
                   .nets = nets,
                   .random = seed};
    Router *router =
        is_sound(side, num_nodes, nodes, num_nets, nets) ? calloc(1, sizeof *router) : 0;
    if (!router) return false;
    router->board = &board;
    for (int tile = 0; tile < side * side; tile++) {
        board.tiles[tile].penalty = FIRST_PENALTY;
        board.x[tile] = (int8_t)(tile % side), board.y[tile] = (int8_t)(tile / side);
        if (ground[tile] >= BLOCK_IRON) board.ores[board.num_ores++] = (int16_t)tile;
        for (int way = 0; way < 4; way++)
            board.next[tile][way] = (int16_t)land_at(&board, tile % side + STEP_X[1 + way],
                                                     tile / side + STEP_Y[1 + way]);
    }
    for (int i = 0; i < num_nodes; i++) count_node(&board, nodes[i], 1);
    for (int i = 0; i < num_nets; i++) count_net(&board, &nets[i], 1);
    bool laid = false;
    for (int done = 0; done < sweeps && !laid; done++) {
        sweep(router, HOT - (HOT - COLD) * done / sweeps);
        laid = draw(&board, kit, pieces);
    }
    free(router);
    return laid;
}
