/* What a network reads of a view. `features/decoding.py` is its twin, and says what each part is.
 *
 * Each function here writes some scalars, and gives the place of those that follow.
 */
#pragma once

#include "bearings.h"

/* Counts are made readable in rows: three, or with the ramps all of them. */
enum { PLAIN_ROWS = 3, LOGARITHM_ROW = 2, FRONT_SLOTS = 4, WAY_ROWS = 12, NEAR = 2 };

/* The rows of `count` numbers. The logarithms come from a table, so that they are XLA's own. */
static inline float *write_readable(float *__restrict__ out, const int32_t *numbers, int count,
                                    int rows, const Legend *legend, const float *logarithms,
                                    int most) {
    for (int row = 0; row < rows; row++, out += count) {
        float low = legend->ramp_starts[row], slope = legend->ramp_slopes[row];
        if (row == LOGARITHM_ROW) {
            FOR_EACH(i, count) out[i] = logarithms[larger(0, smaller(numbers[i], most))];
            continue;
        }
        FOR_EACH(i, count) {
            float rising = ((float)numbers[i] - low) * slope;
            rising = rising > 0 ? rising : 0;
            out[i] = rising < 1 ? rising : 1;
        }
    }
    return out;
}

static inline float *write_bits(float *out, uint32_t word, int count) {
    FOR_EACH(i, count) out[i] = (float)(int)(word >> i & 1);
    return out + count;
}

static inline int listed_item(const Legend *legend, int i) { return legend->items[i] % NUM_ITEMS; }

static inline bool holds_inputs(const int32_t *held, Recipe recipe) {
    int low = item_of(recipe.low) % NUM_ITEMS, high = item_of(recipe.high) % NUM_ITEMS;
    return (recipe.count > 0) & (held[low] >= count_of(recipe.low)) &
           (held[high] >= count_of(recipe.high));
}

static inline float *write_inventory(float *out, const DecodeArrays *given, const Statics *statics,
                                     int32_t *listed) {
    int items = statics->items;
    FOR_EACH(i, items) { /* a lane reads back only its own part of `listed` */
        int item = listed_item(given->legend, i);
        listed[i] = given->held[item];
        out[i] = holds_inputs(given->held, given->book->of[item]);
    }
    out = write_readable(out + items, listed, items, RAMP_ROWS, given->legend, given->logarithms,
                         statics->most);
    for (int digit = 0; digit < statics->digits; digit++, out += items)
        FOR_EACH(i, items) out[i] = (float)(listed[i] >> digit & 1);
    return out;
}

/* The slots of the machine in front, which an x-ray shows even where its tile is not in view. */
static inline float *write_front_slots(float *out, const View *view, const DecodeArrays *given,
                                       const Statics *statics, int32_t *counts) {
    const Tiles *tiles = &view->tiles;
    int front = beside(tiles, view->x, view->y, view->facing), items = statics->items;
    const Slot *planes[FRONT_SLOTS] = {tiles->buffer, tiles->in0, tiles->in1, tiles->out};
    for (int s = 0; s < FRONT_SLOTS; s++, out += items) {
        Slot slot = front == OFF_MAP ? 0 : planes[s][front];
        FOR_EACH(i, items) out[i] = given->legend->items[i] == item_of(slot);
        if (LANE == s % LANES) counts[s] = count_of(slot);
    }
    return write_readable(out, counts, FRONT_SLOTS, RAMP_ROWS, given->legend, given->logarithms,
                          statics->most);
}

static inline uint32_t surface_of(const Legend *legend, uint16_t label) {
    int way = direction_of(label);
    return legend->block_bits[block_of(label)] | legend->machine_bits[machine_of(label)] |
           legend->direction_bits[is_way(way) ? way : 0];
}

/* A bit for each of three steps that the number has reached. */
static inline uint32_t steps_reached(const int32_t steps[3], int number) {
    return (uint32_t)((number >= steps[0]) | (number >= steps[1]) << 1 | (number >= steps[2]) << 2);
}

static inline uint32_t inside_of(const Tiles *tiles, const Legend *legend, int tile) {
    if (tile == OFF_MAP) return 0;
    Slot slots[] = {tiles->in0[tile], tiles->in1[tile], shown_product(tiles, tile)};
    uint32_t word = steps_reached(legend->ore_steps, tiles->ore[tile]);
    if (!(slots[0] | slots[1] | slots[2])) return word;
    for (int s = 0, bits = legend->item_bits % 7; s < 3; s++) {
        uint32_t own = legend->item_codes[item_of(slots[s])];
        own |= steps_reached(legend->count_steps, count_of(slots[s])) << bits;
        word |= own << (3 + s * (bits + 3));
    }
    return word;
}

/* The square round the player, or with no reach all that is in view. */
static inline void write_tiles(const View *view, const DecodeArrays *given,
                               const Statics *statics) {
    int rows = statics->grid_height, columns = statics->grid_width;
    int left = statics->cropped ? view->x - columns / 2 : view->left;
    int top = statics->cropped ? view->y - rows / 2 : view->top;
    FOR_EACH(i, rows * columns) {
        int x = left + i % columns, y = top + i / columns, tile = seen_tile(view, x, y);
        uint32_t player = x == view->x && y == view->y ? given->legend->player_bit : 0;
        given->surface[i] = surface_of(given->legend, seen_label(view, tile)) | player;
        if (view->x_ray) given->inside[i] = inside_of(&view->tiles, given->legend, tile);
    }
}

/* Five rows for each axis that are exact within two tiles, and one that rises with the offset. */
static inline float *write_ways(float *out, const Survey *survey, int kinds) {
    FOR_EACH(kind, kinds) {
        bool seen = offset_to(survey, kind, 0) || offset_to(survey, kind, 1);
        for (int row = 0; row < WAY_ROWS; row++) {
            int offset = offset_to(survey, kind, row % 2), near = row / 2 - NEAR;
            bool is_there = seen && larger(-NEAR, smaller(offset, NEAR)) == near;
            out[row * kinds + kind] = near <= NEAR ? (float)is_there : (float)offset * 0.125f;
        }
    }
    return out + WAY_ROWS * kinds;
}

static inline void write_bearings(float *out, const View *view, const DecodeArrays *given,
                                  const Statics *statics, Arena *arena) {
    const Survey *survey = survey_of(view, given->legend, arena);
    int kinds = statics->kinds;
    out = write_readable(out, survey->counts, kinds, PLAIN_ROWS, given->legend, given->logarithms,
                         statics->most);
    FOR_EACH(kind, kinds) {
        int dx = offset_to(survey, kind, 0), dy = offset_to(survey, kind, 1);
        out[kind] = (dx == STEP_X[view->facing]) & (dy == STEP_Y[view->facing]);
        given->offsets[kind] = (int16_t)dx, given->offsets[kinds + kind] = (int16_t)dy;
    }
    out += kinds;
    if (statics->ways) out = write_ways(out, survey, kinds);
    if (statics->products)
        FOR_EACH(i, statics->items) out[i] = survey->products[listed_item(given->legend, i)] > 0;
}

static_assert(sizeof(Survey) + (NUM_ITEMS + FRONT_SLOTS) * sizeof(int32_t) +
                      10 * (ALIGNMENT + GAP) <=
                  SPARE_ROOM,
              "The spare room must hold all that decoding needs, but for the ground.");

static inline void decode(const View *view, const DecodeArrays *given, const Statics *statics,
                          Arena *arena) {
    write_tiles(view, given, statics);
    if (LANE == 0 && !view->x_ray) *given->inside = 0;
    if (LANE == 0 && !statics->kinds) *given->offsets = 0;
    float *out = given->scalars;
    FOR_EACH(i, OWN_FRACTIONS)
        out[i] = (float)(i < 2 ? given->position[i] : *given->timestep) * given->reciprocals[i];
    out = write_bits(out + OWN_FRACTIONS, 1u << view->facing >> 1, WAYS - 1);
    out = write_inventory(out, given, statics, NEW(arena, int32_t, NUM_ITEMS));
    if (view->x_ray)
        out = write_front_slots(out, view, given, statics, NEW(arena, int32_t, FRONT_SLOTS));
    FOR_EACH(i, statics->extras) out[i] = given->extras[i];
    out += statics->extras;
    int front = seen_tile(view, view->x + STEP_X[view->facing], view->y + STEP_Y[view->facing]);
    out = write_bits(out, surface_of(given->legend, seen_label(view, front)), statics->front_bits);
    if (statics->kinds) write_bearings(out, view, given, statics, arena);
}
