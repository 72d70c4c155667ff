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

static_assert(sizeof(Survey) + 4 * (ALIGNMENT + GAP) <= SPARE_ROOM, "It must hold a survey.");
static_assert(MAX_VIEW_SIDE / 2 < MIDDLE, "A place has ten bits for each offset.");

/* The least of these numbers is the nearest tile, and also spells out where that is. A player acts
 * on the tile in front, and never on its own. */
static inline int32_t place_of(const View *view, int x, int y) {
    int dx = x - view->x, dy = y - view->y, distance = larger(dx, -dx) + larger(dy, -dy);
    bool in_front = (dx == STEP_X[view->facing]) & (dy == STEP_Y[view->facing]);
    uint32_t rank = in_front ? 0 : distance ? distance : FARTHEST;
    return (int32_t)(rank << 20 | (uint32_t)(dy + MIDDLE) << 10 | (uint32_t)(dx + MIDDLE));
}

/* Axis 0 is x. It is 0 where there is none of the kind. */
static inline int offset_to(const Survey *survey, int kind, int axis) {
    return survey->counts[kind] ? (survey->nearest[kind] >> 10 * axis & 1023) - MIDDLE : 0;
}

static inline void note(Survey *survey, int kind, int32_t place) {
    kind %= MAX_KINDS;
    if (LANES > 1 && kind == UNLISTED) return; /* to one lane, a branch costs more than the note */
    add_to(&survey->counts[kind], 1);
    lower_to(&survey->nearest[kind], place);
}

static inline bool pushes(uint16_t label) {
    return among(machine_of(label), 1 << MACHINE_CONVEYOR_BELT | 1 << MACHINE_MINER);
}

/* Notes the free tile that a belt or a miner points at, unless one of a lower way does too. */
static inline void note_loose_end(Survey *survey, const View *view, int kind, int x, int y,
                                  int way) {
    x += STEP_X[way], y += STEP_Y[way];
    if (!is_in_view(view, x, y) || machine_of(seen_label(view, seen_tile(view, x, y)))) return;
    for (int other = DIRECTION_LEFT; other < way; other++) {
        uint16_t label = seen_label(view, seen_tile(view, x - STEP_X[other], y - STEP_Y[other]));
        if (pushes(label) && direction_of(label) == other) return;
    }
    note(survey, kind, place_of(view, x, y));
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

/* The tiles in view that are on the map, in a frame of one tile. Each has these flags. */
typedef struct {
    uint8_t *flags; /* from the first tile inside the frame */
    int left, top, width, height, stride;
} Ground;

enum { TAKEN = 1, BUILT_ON = 2 }; /* it is not bare dirt; and a machine stands on it */

static inline Ground bare_ground(const View *view, Arena *arena) {
    Ground ground = {0, larger(view->left, 0), larger(view->top, 0), 0, 0, 0};
    ground.width = smaller(view->right, view->tiles.width) - ground.left;
    ground.height = smaller(view->bottom, view->tiles.height) - ground.top;
    ground.stride = ground.width + 1; /* one column is the frame's right side and its left */
    int size = (ground.height + 2) * ground.stride + 2;
    uint8_t *whole = NEW(arena, uint8_t, size);
    FOR_EACH(i, size) whole[i] = 0;
    sync_lanes();
    ground.flags = whole + ground.stride + 1;
    FOR_EACH(y, ground.height) ground.flags[y * ground.stride + ground.width] = TAKEN;
    return ground;
}

/* Notes every tile that is not bare dirt, and flags it. */
static inline void note_tiles(Survey *survey, const View *view, const Legend *legend,
                              const Ground *ground) {
    int stretches = stretches_in(ground->width);
    FOR_EACH(i, ground->height * stretches) {
        int row = stretches == 1 ? i : i / stretches, column = (i - row * stretches) * STRETCH;
        int y = ground->top + row, first = y * view->tiles.width + ground->left + column;
        int count = smaller(ground->width - column, STRETCH);
        uint64_t left = differing(view->tiles.label + first, count, 0xFF, BLOCK_DIRT);
        for (; left; left &= left - 1) {
            int along = lowest_bit(left), x = ground->left + column + along;
            uint16_t label = view->tiles.label[first + along];
            int machine = machine_of(label), way = direction_of(label);
            int32_t place = place_of(view, x, y);
            ground->flags[row * ground->stride + column + along] = TAKEN | BUILT_ON * (machine > 0);
            note(survey, legend->by_block[machine > 0][block_of(label)], place);
            if (!machine) continue;
            note(survey, legend->by_machine[machine], place);
            if (view->x_ray) note_contents(survey, &view->tiles, legend, first + along, place);
            if (legend->loose_end != UNLISTED && pushes(label) && is_way(way))
                note_loose_end(survey, view, legend->loose_end, x, y, way);
        }
    }
}

/* Whether it is dirt that touches no machine, even at a corner. */
static inline uint8_t is_room(const uint8_t *up, const uint8_t *at, const uint8_t *down) {
    uint8_t around = up[-1] | up[0] | up[1] | at[-1] | at[1] | down[-1] | down[0] | down[1];
    return (uint8_t)((around & BUILT_ON) | at[0]) == 0;
}

/* Most tiles are room. So a CPU counts them in one loop of vector instructions, and the nearest is
 * sought in ever larger squares round the player. */
static inline void note_room(Survey *survey, const View *view, const Ground *ground, int kind) {
    const uint8_t *flags = ground->flags, *up = flags - ground->stride,
                  *down = flags + ground->stride;
    int count = 0;
    FOR_EACH(i, ground->height * ground->stride) count += is_room(up + i, flags + i, down + i);
    if (!any_lane(count)) return;
    add_to(&survey->counts[kind], count);
    int x = view->x - ground->left, y = view->y - ground->top;
    for (int reach = 1;; reach *= 2) {
        int left = larger(x - reach, 0), width = smaller(x + reach + 1, ground->width) - left;
        int top = larger(y - reach, 0), height = smaller(y + reach + 1, ground->height) - top;
        int32_t nearest = INT32_MAX;
        for (int row = top; row < top + height; row++) {
            FOR_EACH(i, width) {
                int at = row * ground->stride + left + i;
                if (!is_room(up + at, flags + at, down + at)) continue;
                nearest =
                    smaller(nearest, place_of(view, ground->left + left + i, ground->top + row));
            }
        }
        bool is_whole = width == ground->width && height == ground->height;
        if (!any_lane(nearest >> 20 <= reach || is_whole)) continue;
        lower_to(&survey->nearest[kind], nearest);
        return;
    }
}

static inline const Survey *survey_of(const View *view, const Legend *legend, Arena *arena) {
    Survey *survey = NEW(arena, Survey, 1);
    FOR_EACH(kind, MAX_KINDS) survey->counts[kind] = 0, survey->nearest[kind] = INT32_MAX;
    FOR_EACH(item, ITEM_CODES) survey->products[item] = 0;
    Ground ground = bare_ground(view, arena);
    note_tiles(survey, view, legend, &ground);
    sync_lanes();
    if (legend->room != UNLISTED) note_room(survey, view, &ground, legend->room % MAX_KINDS);
    sync_lanes();
    return survey;
}
