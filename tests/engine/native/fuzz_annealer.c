/* Calls the annealer on netlists that are mostly sound. Build it with sanitizers. */
#include "source.h"

#include "annealer.c"

static size_t sound, laid;

/* One of the usual numbers, but for a rare one that is anything. */
static int32_t rarely_not(Source *source, int32_t usual) {
    return pick(source, 200) ? usual : number(source, 300);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const int KINDS[] = {MACHINE_ASSEMBLER, MACHINE_FURNACE, MACHINE_SPLITTER};
    Source input = {bytes, size, 0}, *source = &input;
    int side = pick(source, 16) ? pick(source, 12) : pick(source, 50), tiles = side * side;
    int num_nodes = 1 + pick(source, 5), num_nets = 2 * (num_nodes - 1) + pick(source, 2);
    uint8_t *ground = malloc((size_t)tiles), *pieces = malloc((size_t)tiles);
    int32_t *kit = malloc(NUM_MACHINES * sizeof *kit);
    Node *nodes = malloc((size_t)num_nodes * sizeof *nodes);
    Net *nets = calloc((size_t)num_nets, sizeof *nets);
    for (int tile = 0; tile < tiles; tile++)
        ground[tile] = (uint8_t)(pick(source, 4) ? BLOCK_DIRT : number(source, 6));
    for (int kind = 0; kind < NUM_MACHINES; kind++) kit[kind] = number(source, 200);
    for (int i = 0; i < num_nodes; i++)
        nodes[i] = (Node){rarely_not(source, i ? KINDS[pick(source, 3)] : MACHINE_PALLET),
                          rarely_not(source, pick(source, tiles + !tiles)),
                          rarely_not(source, pick(source, 2))};
    for (int i = 0; i < num_nets; i++) { /* each node is fed from ore, and feeds an earlier one */
        int node = (1 + i / 2) % num_nodes;
        Net *net = &nets[i];
        net->source = rarely_not(source, i % 2 ? node : ORE);
        net->target = rarely_not(source, i % 2 ? pick(source, node + !node) : node);
        net->outlet = rarely_not(source, pick(source, 2));
        net->block = rarely_not(source, BLOCK_IRON + pick(source, 2));
        net->length = rarely_not(source, pick(source, 4) ? UNROUTED : pick(source, 4));
        for (int step = 0; step < MOST_STEPS; step++)
            net->steps[step] = (Step){(int16_t)rarely_not(source, pick(source, tiles + !tiles)),
                                      (uint8_t)rarely_not(source, pick(source, 4)),
                                      (uint8_t)rarely_not(source, pick(source, USES))};
    }
    sound += is_sound(side, num_nodes, nodes, num_nets, nets);
    laid += place_and_route(side, ground, kit, num_nodes, nodes, num_nets, nets, pick(source, 12),
                            chance(source), pieces);
    free(ground), free(pieces), free(kit), free(nodes), free(nets);
    return 0;
}

#ifndef LIBFUZZER
static void report(void) { printf("%zu\n%zu\n", sound, laid); }
#endif
