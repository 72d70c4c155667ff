/* For each kind of tile in a view: how many there are, and where the nearest is. */
#pragma once

#include "arena.h"
#include "view.h"

/* The legend names a kind by its place in these. UNLISTED is the place of all that it leaves out.
 */
typedef struct {
    int32_t counts[MAX_KINDS], nearest[MAX_KINDS];
    int32_t products[ITEM_CODES]; /* by item: how many crafters name it */
} Survey;

enum { UNLISTED = MAX_KINDS - 1, FARTHEST = 1023, MIDDLE = 512 };

static_assert((MAX_KINDS & UNLISTED) == 0, "UNLISTED has every bit of a kind.");
static_assert(MAX_VIEW_SIDE / 2 < MIDDLE, "A place has ten bits for each offset.");

/* Axis 0 is x. It is 0 where there is none of the kind. */
static inline int offset_to(const Survey *survey, int kind, int axis) {
    return survey->counts[kind] ? (survey->nearest[kind] >> 10 * axis & 1023) - MIDDLE : 0;
}

static inline void note(Survey *survey, int kind, int32_t place) {
    kind &= UNLISTED;
    if (LANES > 1 && kind == UNLISTED) return; /* to one lane, a branch costs more than the note */
    add_to(&survey->counts[kind], 1);
    lower_to(&survey->nearest[kind], place);
}

static inline void note_contents(Survey *survey, const Tiles *tiles, const Legend *legend, int tile,
                                 int32_t place) {
    Slot product = shown_product(tiles, tile);
    bool crafts = among(machine_of(tiles->label[tile]), CRAFTERS & legend->machines);
    if (crafts && !item_of(product)) {
        bool is_fed = count_of(tiles->in0[tile]) || count_of(tiles->in1[tile]);
        note(survey, is_fed ? legend->fed : legend->starved, place);
    } else if (count_of(product)) note(survey, legend->stocked, place);
    if (crafts) add_to(&survey->products[item_of(product)], 1);
    if (tiles->in0[tile]) note(survey, legend->by_first_input[item_of(tiles->in0[tile])], place);
}

/* The tiles in view that are on the map, as planes in a frame of one tile. A spot is an index into
 * them. What a tile holds cannot be predicted, so the loops here mask where they might branch. */
typedef struct {
    int left, top, width, height, stride; /* the first two are the frame's, on the map */
    uint8_t *flags, *rooms;
    int32_t *places;
    int32_t *pointers; /* how many belts and miners have been found to point at each */
} Ground;

/* A tile that is not bare dirt. */
typedef struct {
    int32_t spot, tile;
} Taken;

/* The flags: it is not bare dirt; a machine stands on it; and it is out of view. */
enum { TAKEN = 1, BUILT_ON = 2, HIDDEN = 4 };

static_assert(2 * sizeof(uint8_t) + 2 * sizeof(int32_t) + 2 * sizeof(Taken) <= ROOM_FOR_A_SPOT,
              "A tile's room must hold it in every plane and list.");

static inline int spot_at(const Ground *ground, int x, int y) {
    return (y - ground->top) * ground->stride + x - ground->left;
}

/* One axis's part of a place, which is a distance above two offsets of ten bits each. So the least
 * place is the nearest tile, and also spells out where that is. */
static inline int32_t part_of_place(int offset, int axis) {
    return larger(offset, -offset) << 20 | (offset + MIDDLE) << 10 * axis;
}

static inline void lay_places(const View *view, const Ground *ground) {
    int32_t *first = ground->places, stride = ground->stride, dy = ground->top - view->y;
    FOR_EACH(x, stride) first[x] = part_of_place(ground->left + x - view->x, 0);
    for (int row = ground->height + 1; row >= 0; row--) { /* a lane keeps to its own columns */
        int32_t *places = first + row * stride, down = part_of_place(dy + row, 1);
        FOR_EACH(x, stride) places[x] = first[x] + down;
    }
    sync_lanes();
    if (LANE == 0) { /* a player acts on the tile in front, and never on its own */
        int x = view->x + STEP_X[view->facing], y = view->y + STEP_Y[view->facing];
        first[spot_at(ground, view->x, view->y)] |= FARTHEST << 20;
        first[spot_at(ground, x, y)] &= (1 << 20) - 1;
    }
}

/* A side of the frame is out of view, or else off the map. */
static inline void lay_frame(const View *view, const Ground *ground) {
    int stride = ground->stride, last = ground->height + 1;
    uint8_t *flags = ground->flags, *bottom = flags + last * stride;
    FOR_EACH(x, stride) {
        flags[x] = TAKEN | HIDDEN * (ground->top < view->top);
        bottom[x] = TAKEN | HIDDEN * (ground->top + last >= view->bottom);
    }
    FOR_EACH(y, ground->height) {
        uint8_t *row = flags + (y + 1) * stride;
        row[0] = TAKEN | HIDDEN * (ground->left < view->left);
        row[stride - 1] = TAKEN | HIDDEN * (ground->left + stride - 1 >= view->right);
    }
}

static inline Ground ground_of(const View *view, Arena *arena) {
    int left = larger(view->left, 0), width = smaller(view->right, view->tiles.width) - left;
    int top = larger(view->top, 0), height = smaller(view->bottom, view->tiles.height) - top;
    int size = (height + 2) * (width + 2);
    Ground ground = {left - 1,
                     top - 1,
                     width,
                     height,
                     width + 2,
                     NEW(arena, uint8_t, size),
                     NEW(arena, uint8_t, size),
                     NEW(arena, int32_t, size),
                     NEW(arena, int32_t, size)};
    uint8_t *flags = ground.flags;
    int32_t *pointers = ground.pointers;
    FOR_EACH(i, size) flags[i] = 0;
    FOR_EACH(i, size) pointers[i] = 0;
    lay_places(view, &ground);
    lay_frame(view, &ground);
    return ground;
}

/* Gives how many there are. */
static inline int list_taken(const View *view, const Ground *ground, Taken *list) {
    const uint16_t *labels = view->tiles.label;
    int size = 0, width = ground->width;
    for (int row = 1; row <= ground->height; row++) {
        int spot = row * ground->stride + 1;
        int first = (ground->top + row) * view->tiles.width + ground->left + 1;
        FOR_EACH_TOGETHER(x, width) {
            bool is_taken = x < width && (uint8_t)labels[first + x] != BLOCK_DIRT;
            int index = next_place(&size, is_taken);
            Taken taken = {spot + x, first + x};
            if (LANES == 1 || is_taken) list[index] = taken;
        }
    }
    sync_lanes();
    return size;
}

/* Notes their blocks, flags them, and lists those that have machines. Gives how many have. */
static inline int note_blocks(Survey *survey, const uint16_t *labels, const Legend *legend,
                              Ground ground, const Taken *taken, int count, Taken *built) {
    int size = 0;
    FOR_EACH_TOGETHER(i, count) {
        Taken one = taken[smaller(i, count - 1)];
        uint16_t label = labels[one.tile];
        bool is_built = i < count && machine_of(label) != MACHINE_NONE;
        int index = next_place(&size, is_built);
        if (i >= count) continue;
        if (LANES == 1 || is_built) built[index] = one;
        note(survey, legend->by_block[is_built][block_of(label)], ground.places[one.spot]);
        ground.flags[one.spot] = TAKEN | BUILT_ON * is_built;
    }
    sync_lanes();
    return size;
}

/* A loose end is a free tile in view that a belt or a miner points at. It may be off the map. */
static inline void note_machines(Survey *survey, const View *view, const Legend *legend,
                                 Ground ground, const Taken *built, int count) {
    const uint16_t *labels = view->tiles.label;
    int loose_end = legend->loose_end;
    FOR_EACH(i, count) {
        int machine = machine_of(labels[built[i].tile]), way = direction_of(labels[built[i].tile]);
        note(survey, legend->by_machine[machine], ground.places[built[i].spot]);
        /* Any other machine points at itself. */
        way *= is_way(way) & among(machine, 1 << MACHINE_CONVEYOR_BELT | 1 << MACHINE_MINER);
        int ahead = built[i].spot + STEP_Y[way] * ground.stride + STEP_X[way];
        int reasons =
            (ground.flags[ahead] & (BUILT_ON | HIDDEN)) | add_to(&ground.pointers[ahead], 1);
        note(survey, loose_end | UNLISTED * (reasons != 0), ground.places[ahead]);
    }
    if (view->x_ray)
        FOR_EACH(i, count)
            note_contents(survey, &view->tiles, legend, built[i].tile,
                          ground.places[built[i].spot]);
}

/* Room is dirt that touches no machine, even at a corner. A CPU finds it in one loop of vector
 * instructions. Gives this lane's count. */
static inline int find_rooms(const uint8_t *flags, int stride, int size,
                             uint8_t *__restrict__ rooms) {
    const uint8_t *up = flags - stride, *down = flags + stride;
    int count = 0;
    FOR_EACH(i, size) {
        uint8_t around = up[i - 1] | up[i] | up[i + 1] | flags[i - 1] | flags[i + 1] | down[i - 1] |
                         down[i] | down[i + 1];
        count += rooms[i] = (uint8_t)((around & BUILT_ON) | flags[i]) == 0;
    }
    return count;
}

/* Most tiles are room, so the nearest is sought in ever larger rings round the player. */
static inline void note_rooms(Survey *survey, const View *view, Ground ground, int kind) {
    int first = ground.stride + 1, size = ground.height * ground.stride - 2;
    int count = find_rooms(ground.flags + first, ground.stride, size, ground.rooms + first);
    if (!any_lane(count)) return;
    add_to(&survey->counts[kind], count);
    int x = view->x - ground.left, y = view->y - ground.top;
    int32_t nearest = INT32_MAX;
    for (int ring = 0; ring < ground.width + ground.height; ring++) {
        int top = larger(y - ring, 1), rows = smaller(y + ring, ground.height) + 1 - top;
        FOR_EACH(i, 2 * rows) { /* one that would be off the ground is moved onto its edge */
            int row = top + i / 2, reach = ring - larger(row - y, y - row);
            int spot = row * ground.stride +
                       (i % 2 ? smaller(x + reach, ground.width) : larger(x - reach, 1));
            nearest = smaller(nearest, ground.places[spot] | INT32_MAX * !ground.rooms[spot]);
        }
        if (any_lane(nearest >> 20 <= ring)) break;
    }
    lower_to(&survey->nearest[kind], nearest);
}

static inline const Survey *survey_of(const View *view, const Legend *legend, Arena *arena) {
    Survey *survey = NEW(arena, Survey, 1);
    FOR_EACH(kind, MAX_KINDS) survey->counts[kind] = 0, survey->nearest[kind] = INT32_MAX;
    FOR_EACH(item, ITEM_CODES) survey->products[item] = 0;
    Ground ground = ground_of(view, arena);
    Taken *taken = NEW(arena, Taken, ground.width * ground.height);
    int count = list_taken(view, &ground, taken);
    Taken *built = NEW(arena, Taken, count);
    count = note_blocks(survey, view->tiles.label, legend, ground, taken, count, built);
    note_machines(survey, view, legend, ground, built, count);
    if (legend->room != UNLISTED) note_rooms(survey, view, ground, legend->room % MAX_KINDS);
    sync_lanes();
    return survey;
}
