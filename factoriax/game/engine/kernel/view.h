/* The part of the map that a player sees, read where it lies. Positions are the map's. */
#pragma once

#include "tiles.h"

typedef struct {
    Tiles tiles;
    int x, y, facing;             /* the player's */
    int left, top, right, bottom; /* the first column and row in view, and the first past it */
    bool x_ray;
} View;

/* With a radius, the square round the player, which may reach past the map. Else the whole map. */
static inline View view_of(Tiles tiles, const int32_t position[2], int facing,
                           const Statics *statics) {
    int x = larger(0, smaller(position[0], tiles.width - 1)), radius = statics->radius;
    int y = larger(0, smaller(position[1], tiles.height - 1));
    View view = {tiles,
                 x,
                 y,
                 is_way(facing) ? facing : 0,
                 0,
                 0,
                 tiles.width,
                 tiles.height,
                 statics->x_ray != 0};
    if (statics->centred) {
        view.left = x - radius, view.right = x + radius + 1;
        view.top = y - radius, view.bottom = y + radius + 1;
    }
    return view;
}

static inline bool is_in_view(const View *view, int x, int y) {
    return (x >= view->left) & (x < view->right) & (y >= view->top) & (y < view->bottom);
}

/* The tile at a position, or OFF_MAP if that is not in view either. */
static inline int seen_tile(const View *view, int x, int y) {
    return is_in_view(view, x, y) ? beside(&view->tiles, x, y, 0) : OFF_MAP;
}

static inline uint16_t seen_label(const View *view, int tile) {
    return tile == OFF_MAP ? (uint16_t)BLOCK_OUT_OF_BOUNDS : view->tiles.label[tile];
}

/* The third slot that an x-ray shows, after the two inputs. */
static inline Slot shown_product(const Tiles *tiles, int tile) {
    int kind = machine_of(tiles->label[tile]);
    if (among(kind, CRAFTERS)) return tiles->out[tile];
    return among(kind, 1 << MACHINE_SCIENCE_LAB | 1 << MACHINE_CROSSING) ? 0 : tiles->buffer[tile];
}
