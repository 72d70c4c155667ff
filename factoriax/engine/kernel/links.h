/* Which machine feeds which, and so what each would carry, found with no tick of the engine.
 *
 * A set of items is a word with one bit for each.
 */
#pragma once

#include "arena.h"
#include "belts.h"
#include "recipes.h"

typedef uint32_t Set;

enum { SET_ITEMS = 32 };

static inline int kind_of(uint16_t piece) { return piece & 15; }
static inline int facing_of(uint16_t piece) { return piece >> 4; }
static inline unsigned gives_of(uint16_t piece) {
    return outlets_of(kind_of(piece), facing_of(piece));
}
static inline Set set_of(int item) { return item > 0 && item < SET_ITEMS ? (Set)1 << item : 0; }

/* Whether one piece feeds another, which lies that way from it. */
static inline bool feeds(uint16_t giver, uint16_t taker, int way) {
    enum { BELT = 1 << MACHINE_CONVEYOR_BELT, SPLITTER = 1 << MACHINE_SPLITTER };
    enum { MINER = 1 << MACHINE_MINER, ARM = 1 << MACHINE_ARM };
    int from = kind_of(giver), kind = kind_of(taker);
    if (kind == MACHINE_ARM)
        return facing_of(taker) == way && among(from, MINER | BELT | SPLITTER | CRAFTERS);
    if (!(gives_of(giver) >> way & 1)) return false;
    if (kind == MACHINE_CROSSING) return gives_of(taker) >> way & 1 && !among(from, MINER | ARM);
    if (among(kind, CRAFTERS)) return among(from, BELT | ARM);
    return among(kind, BELT | SPLITTER | 1 << MACHINE_PALLET);
}

/* For each tile, a bit for each way in which it gives, and for each in which a feeder lies. */
static void find_links(const Tiles *map, const uint16_t *pieces, uint16_t *gives,
                       uint16_t *feeders) {
    int size = map->height * map->width;
    memset(gives, 0, sizeof *gives * (size_t)size);
    memset(feeders, 0, sizeof *feeders * (size_t)size);
    for (int tile = 0; tile < size; tile++) {
        if (!pieces[tile]) continue;
        gives[tile] = (uint16_t)gives_of(pieces[tile]);
        for (int at = DIRECTION_LEFT; at < WAYS; at++) {
            int giver = next_to(map, tile, at);
            if (giver != OFF_MAP && feeds(pieces[giver], pieces[tile], opposite(at)))
                feeders[tile] |= (uint16_t)(1 << at);
        }
    }
}

/* Horizontal and vertical. They differ only on a crossing. */
typedef struct {
    Set across, along;
} Lanes;

/* A machine. `sources` and `takers` give, by way, the index of another, or NOWHERE. */
typedef struct {
    int tile, kind, sources[WAYS], takers[WAYS];
    Set ore, held, own;
} Node;

enum { NOWHERE = 0 }; /* the first node is no machine, and its lanes stay empty */

typedef struct {
    LIST_OF(Node) nodes;
    int *node_at; /* by tile */
    Lanes *carries, *lacks, *next;
    Set wanted; /* by the sink */
    const Book *book;
} Graph;

static Graph new_graph(Arena *arena, size_t tiles, const Book *book) {
    return (Graph){
        .nodes.at = NEW(arena, Node, tiles + 1),
        .node_at = NEW(arena, int, tiles),
        .carries = NEW(arena, Lanes, tiles + 1),
        .lacks = NEW(arena, Lanes, tiles + 1),
        .next = NEW(arena, Lanes, tiles + 1),
        .book = book,
    };
}

static inline Lanes gathered(const Lanes *lanes, const int from[WAYS]) {
    return (Lanes){lanes[from[DIRECTION_LEFT]].across | lanes[from[DIRECTION_RIGHT]].across,
                   lanes[from[DIRECTION_UP]].along | lanes[from[DIRECTION_DOWN]].along};
}

static inline Set joined(Lanes lanes) { return lanes.across | lanes.along; }

static inline Set inputs_of(Recipe recipe) {
    return set_of(item_of(recipe.low)) | set_of(item_of(recipe.high));
}

/* What a machine makes of what reaches it. */
static Set made(const Graph *graph, const Node *node) {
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
static Set asked(const Graph *graph, const Node *node) {
    Set carried = graph->carries[node - graph->nodes.at].across;
    bool delivers = node->kind == MACHINE_CONVEYOR_BELT && carried == graph->wanted;
    if (node->kind == MACHINE_PALLET || delivers) return graph->wanted;
    if (!among(node->kind, CRAFTERS)) return 0;
    Set wanted = joined(gathered(graph->lacks, node->takers)), parts = 0;
    for (; wanted; wanted &= (Set)(wanted - 1)) {
        Recipe recipe = graph->book->of[__builtin_ctz(wanted)];
        if (recipe.machine == node->kind && !(node->held & ~inputs_of(recipe)))
            parts |= inputs_of(recipe);
    }
    return parts & (Set)~node->held;
}

/* Every set moves one machine on: with the flow, or else against it. Gives whether any grew. */
static inline bool step(const Graph *graph, Lanes *lanes, bool with_flow) {
    unsigned stops = with_flow ? CRAFTERS : CRAFTERS | 1 << MACHINE_MINER, changes = 0;
    for (int i = 1; i < graph->nodes.size; i++) {
        const Node *node = &graph->nodes.at[i];
        Lanes found = gathered(lanes, with_flow ? node->sources : node->takers);
        if (among(node->kind, stops)) found = (Lanes){0, 0};
        if (node->kind != MACHINE_CROSSING) found.across = found.along = joined(found) | node->own;
        changes |= (unsigned)(found.across ^ lanes[i].across) | (found.along ^ lanes[i].along);
        graph->next[i] = found;
    }
    memcpy(lanes + 1, graph->next + 1, sizeof *lanes * (size_t)(graph->nodes.size - 1));
    return changes;
}

/* In each round the crafters have a turn, and then the sets take some steps. */
static inline void spread(const Graph *graph, bool with_flow, const Statics *statics) {
    Lanes *lanes = with_flow ? graph->carries : graph->lacks;
    memset(lanes, 0, sizeof *lanes * (size_t)graph->nodes.size);
    for (int round = 0, steps = 1; round < statics->rounds && steps > 0; round++) {
        for (int i = 1; i < graph->nodes.size; i++) {
            Node *node = &graph->nodes.at[i];
            node->own = with_flow ? made(graph, node) : asked(graph, node);
        }
        for (steps = 0; steps < statics->steps && step(graph, lanes, with_flow);) steps++;
    }
}

static void list_nodes(Graph *graph, const Tiles *map, const Set *ore, const uint16_t *kinds,
                       const uint16_t *feeders) {
    APPEND(graph->nodes, (Node){0});
    for (int tile = 0; tile < map->height * map->width; tile++) {
        graph->node_at[tile] = kinds[tile] ? graph->nodes.size : NOWHERE;
        if (kinds[tile])
            APPEND(graph->nodes,
                   (Node){.tile = tile, .kind = kind_of(kinds[tile]), .ore = ore[tile]});
    }
    for (int i = 1; i < graph->nodes.size; i++) {
        Node *node = &graph->nodes.at[i];
        for (int at = DIRECTION_LEFT; at < WAYS; at++) {
            if (!(feeders[node->tile] >> at & 1)) continue;
            int giver = next_to(map, node->tile, at);
            if (giver == OFF_MAP || graph->node_at[giver] == NOWHERE) continue;
            node->sources[at] = graph->node_at[giver];
            graph->nodes.at[node->sources[at]].takers[opposite(at)] = i;
        }
    }
}

/* Fills `carries`, what each machine would give, and `lacks`, what an idle one could use. */
static void flow(const Graph *graph, const Statics *statics) {
    spread(graph, true, statics);
    for (int i = 1; i < graph->nodes.size; i++) {
        Node *node = &graph->nodes.at[i];
        Lanes carried = graph->carries[i];
        node->held = joined(gathered(graph->carries, node->sources));
        for (int way = DIRECTION_LEFT; way < WAYS; way++) /* a lane in use asks for nothing */
            if (is_vertical(way) ? carried.along : carried.across) node->takers[way] = NOWHERE;
    }
    spread(graph, false, statics);
}

static void write_lanes(const Graph *graph, const Lanes *lanes, size_t tiles, Set *across,
                        Set *along) {
    memset(across, 0, sizeof *across * tiles);
    memset(along, 0, sizeof *along * tiles);
    for (int i = 1; i < graph->nodes.size; i++) {
        across[graph->nodes.at[i].tile] = lanes[i].across;
        along[graph->nodes.at[i].tile] = lanes[i].along;
    }
}
