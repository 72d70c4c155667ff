/* Which machine feeds which, and so what each would carry, found with no tick of the engine.
 *
 * A set of items is a word with one bit for each.
 */
#pragma once

#include "belts.h"

typedef uint32_t Set;

enum { SET_ITEMS = 32 };

static inline int kind_of(uint16_t piece) { return piece & 15; }
static inline unsigned gives_of(uint16_t piece) { return piece < PIECE_CODES ? OUTLETS[piece] : 0; }
static inline unsigned takes_of(uint16_t piece) { return piece < PIECE_CODES ? INLETS[piece] : 0; }
static inline Set set_of(int item) { return item > 0 && item < SET_ITEMS ? (Set)1 << item : 0; }

/* Whether one piece feeds another, which lies that way from it, by the tables of `feeding.py`. A
 * blueprint's pallet is its sink, which feeds none. */
static inline bool feeds(uint16_t giver, uint16_t taker, int way) {
    unsigned givers = FED_BY[kind_of(taker)] & ~(1u << MACHINE_PALLET);
    if (!(takes_of(taker) >> way & 1) || !among(kind_of(giver), givers)) return false;
    return among(kind_of(taker), LIFTERS) || gives_of(giver) >> way & 1;
}

/* For each tile, a bit for each way in which it gives, and for each in which a feeder lies. */
static inline void find_links(const Tiles *map, const uint16_t *pieces, uint16_t *gives,
                              uint16_t *feeders) {
    FOR_EACH(tile, map->height * map->width) gives[tile] = feeders[tile] = 0;
    FOR_EACH(tile, map->height * map->width) {
        if (!pieces[tile]) continue;
        gives[tile] = (uint16_t)gives_of(pieces[tile]);
        for (int at = DIRECTION_LEFT; at < WAYS; at++) {
            int giver = next_to(map, tile, at);
            if (giver != OFF_MAP && feeds(pieces[giver], pieces[tile], opposite(at)))
                feeders[tile] |= (uint16_t)(1 << at);
        }
    }
}

/* What a tile has on its horizontal axis and on its vertical one. They differ only on a crossing.
 */
typedef struct {
    Set across, along;
} Axes;

/* A machine. `sources` and `takers` give, by way, the index of another, or NOWHERE. */
typedef struct {
    int tile, kind, sources[WAYS], takers[WAYS];
    Set ore, held, own;
} Node;

enum { NOWHERE = 0 }; /* the first node is no machine, and its axes stay empty */

typedef struct {
    Node *nodes;
    int size;
    int *node_at; /* by tile */
    Axes *carries, *lacks, *next;
    Set wanted; /* by the sink */
    const Book *book;
} Graph;

static_assert(sizeof(Node) + sizeof(int) + 3 * sizeof(Axes) <= ROOM_FOR_A_NODE,
              "A tile's room in the arena must hold its node.");

static inline Axes gathered(const Axes *axes, const int from[WAYS]) {
    Axes found = {axes[from[DIRECTION_LEFT]].across | axes[from[DIRECTION_RIGHT]].across,
                  axes[from[DIRECTION_UP]].along | axes[from[DIRECTION_DOWN]].along};
    return found;
}

static inline Set joined(Axes axes) { return axes.across | axes.along; }

static inline Set inputs_of(Recipe recipe) {
    return set_of(item_of(recipe.low)) | set_of(item_of(recipe.high));
}

/* What a machine makes of what reaches it. */
static inline Set made(const Graph *graph, const Node *node) {
    if (!among(node->kind, CRAFTERS)) return node->kind == MACHINE_MINER ? node->ore : 0;
    Set held = joined(gathered(graph->carries, node->sources)), products = 0;
    for (int item = 1; held && item < SET_ITEMS; item++) {
        Recipe recipe = graph->book->of[item];
        if (recipe.machine == node->kind && !(inputs_of(recipe) & ~held)) products |= set_of(item);
    }
    return products;
}

/* What a machine could use to make something that those after it lack. The sink, and a belt that
 * carries its item, can always use more of that. */
static inline Set asked(const Graph *graph, const Node *node) {
    Set carried = graph->carries[node - graph->nodes].across;
    bool delivers = node->kind == MACHINE_CONVEYOR_BELT && carried == graph->wanted;
    if (node->kind == MACHINE_PALLET || delivers) return graph->wanted;
    if (!among(node->kind, CRAFTERS)) return 0;
    Set wanted = joined(gathered(graph->lacks, node->takers)), parts = 0;
    for (; wanted; wanted &= (Set)(wanted - 1)) {
        Recipe recipe = graph->book->of[lowest_bit(wanted)];
        if (recipe.machine == node->kind && !(node->held & ~inputs_of(recipe)))
            parts |= inputs_of(recipe);
    }
    return parts & (Set)~node->held;
}

#define FOR_EACH_NODE(i, graph) for (int i = 1 + LANE; i < (graph)->size; i += LANES)

/* Every set moves one machine on: with the flow, or else against it. Gives whether any grew. */
static inline bool step(const Graph *graph, Axes *axes, bool with_flow) {
    unsigned stops = with_flow ? CRAFTERS : CRAFTERS | 1 << MACHINE_MINER, changes = 0;
    FOR_EACH_NODE(i, graph) {
        const Node *node = &graph->nodes[i];
        Axes found = gathered(axes, with_flow ? node->sources : node->takers);
        if (among(node->kind, stops)) found.across = found.along = 0;
        if (node->kind != MACHINE_CROSSING) found.across = found.along = joined(found) | node->own;
        changes |= (found.across ^ axes[i].across) | (found.along ^ axes[i].along);
        graph->next[i] = found;
    }
    if (!any_lane(changes)) return false;
    FOR_EACH_NODE(i, graph) axes[i] = graph->next[i];
    sync_lanes();
    return true;
}

/* In each round the crafters have a turn, and then the sets take some steps. */
static inline void spread(const Graph *graph, bool with_flow, int rounds, int most_steps) {
    Axes *axes = with_flow ? graph->carries : graph->lacks;
    FOR_EACH(i, graph->size) axes[i].across = axes[i].along = 0;
    sync_lanes();
    for (int round = 0, steps = 1; round < rounds && steps > 0; round++) {
        FOR_EACH_NODE(i, graph) { /* a lane's own nodes are all that it needs for the steps */
            Node *node = &graph->nodes[i];
            node->own = with_flow ? made(graph, node) : asked(graph, node);
        }
        for (steps = 0; steps < most_steps && step(graph, axes, with_flow);) steps++;
    }
}

/* Numbers the machines in `node_at`, and makes room for so many. */
static inline Graph new_graph(const Tiles *map, const uint16_t *kinds, Arena *arena) {
    int tiles = map->height * map->width;
    Graph graph = {0, 1, NEW(arena, int, tiles), 0, 0, 0, 0, 0};
    FOR_EACH_TOGETHER(tile, tiles) {
        bool stands = tile < tiles && kinds[tile];
        int index = next_place(&graph.size, stands);
        if (tile < tiles) graph.node_at[tile] = stands ? index : NOWHERE;
    }
    graph.carries = NEW(arena, Axes, graph.size);
    graph.lacks = NEW(arena, Axes, graph.size);
    graph.next = NEW(arena, Axes, graph.size);
    graph.nodes = NEW(arena, Node, graph.size);
    return graph;
}

static inline void link_nodes(const Graph *graph, const Tiles *map, const Set *ore,
                              const uint16_t *kinds, const uint16_t *feeders) {
    FOR_EACH(tile, map->height * map->width) {
        if (!kinds[tile]) continue;
        Node node = {tile, kind_of(kinds[tile]), {NOWHERE}, {NOWHERE}, ore[tile], 0, 0};
        graph->nodes[graph->node_at[tile]] = node;
    }
    sync_lanes();
    FOR_EACH_NODE(i, graph) {
        Node *node = &graph->nodes[i];
        for (int at = DIRECTION_LEFT; at < WAYS; at++) {
            if (!(feeders[node->tile] >> at & 1)) continue;
            int giver = next_to(map, node->tile, at);
            if (giver == OFF_MAP || graph->node_at[giver] == NOWHERE) continue;
            node->sources[at] = graph->node_at[giver];
            graph->nodes[node->sources[at]].takers[opposite(at)] = i;
        }
    }
    sync_lanes();
}

/* Fills `carries`, what each machine would give, and `lacks`, what an idle one could use. */
static inline void flow(const Graph *graph, int rounds, int steps) {
    spread(graph, true, rounds, steps);
    FOR_EACH_NODE(i, graph) {
        Node *node = &graph->nodes[i];
        Axes carried = graph->carries[i];
        node->held = joined(gathered(graph->carries, node->sources));
        for (int way = DIRECTION_LEFT; way < WAYS; way++) /* an axis in use asks for nothing */
            if (is_vertical(way) ? carried.along : carried.across) node->takers[way] = NOWHERE;
    }
    spread(graph, false, rounds, steps);
}

/* As two planes: the horizontal axis, and then the vertical one. */
static inline void write_axes(const Graph *graph, const Axes *axes, int tiles, Set *planes) {
    FOR_EACH(i, 2 * tiles) planes[i] = 0;
    sync_lanes();
    FOR_EACH_NODE(i, graph) {
        planes[graph->nodes[i].tile] = axes[i].across;
        planes[tiles + graph->nodes[i].tile] = axes[i].along;
    }
}
