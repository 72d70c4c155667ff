/* Path-finding: a wave that spreads from the targets until it meets the player. */
#pragma once

#include "arena.h"
#include "tiles.h"

/* Ties go to the first. With the vertical leg first, most walks end facing their target. */
static const struct Choice {
    int way, move, face;
} CHOICES[] = {
    {DIRECTION_UP, ACTION_UP, ACTION_FACE_UP},
    {DIRECTION_DOWN, ACTION_DOWN, ACTION_FACE_DOWN},
    {DIRECTION_LEFT, ACTION_LEFT, ACTION_FACE_LEFT},
    {DIRECTION_RIGHT, ACTION_RIGHT, ACTION_FACE_RIGHT},
};

enum { UNSEEN, IN_THE_WAY, REACHED };

/* Every lane has a copy, and their counts grow alike. */
typedef struct {
    uint8_t *marks;
    int *reached;  /* the tiles, in the order of their distance */
    int *machines; /* in the way, beside those */
    int num_reached, num_machines;
} Wave;

static_assert(sizeof(uint8_t) + 2 * sizeof(int) <= ROOM_FOR_A_WAVE, "A tile may be in both lists.");

/* For all the lanes, each with a tile of its own or with none. */
static inline void reach_if(bool found, Wave *wave, int tile) {
    int place = next_place(&wave->num_reached, found);
    if (found) wave->marks[tile] = REACHED, wave->reached[place] = tile;
}

/* For all the lanes, as above. Their tiles differ, and so do their neighbours in any one way. */
static inline void spread_from(Wave *wave, const Tiles *tiles, int tile) {
    for (int way = DIRECTION_LEFT; way < WAYS; way++) {
        int next = tile == OFF_MAP ? OFF_MAP : next_to(tiles, tile, way);
        bool is_new = next != OFF_MAP && wave->marks[next] == UNSEEN && is_land(tiles->label[next]);
        if (!any_lane(is_new)) continue;
        bool open = is_new && is_walkable(tiles->label[next]);
        reach_if(open, wave, next);
        int place = next_place(&wave->num_machines, is_new && !open);
        if (is_new && !open) wave->marks[next] = IN_THE_WAY, wave->machines[place] = next;
        sync_lanes();
    }
}

/* The action that brings the nearest target closer to being in front, or NOOP. Where machines
 * close every path, it picks up the one in the way. */
static inline int approach(const Tiles *tiles, const int32_t position[2], int facing,
                           const uint8_t *targets, Arena *arena) {
    int size = tiles->height * tiles->width;
    Wave wave = {NEW(arena, uint8_t, size), NEW(arena, int, size), NEW(arena, int, size), 0, 0};
    FOR_EACH(tile, size) wave.marks[tile] = UNSEEN;
    FOR_EACH_TOGETHER(tile, size) reach_if(tile < size && targets[tile], &wave, tile);

    for (int spread = 0; spread < wave.num_reached;) {
        sync_lanes();
        for (int i = 0; i < 4; i++) {
            int next = beside(tiles, position[0], position[1], CHOICES[i].way);
            if (next == OFF_MAP || wave.marks[next] != REACHED) continue;
            if (targets[next]) return CHOICES[i].face;
            bool blocked = facing == CHOICES[i].way && !is_walkable(tiles->label[next]);
            return blocked ? ACTION_PICKUP : CHOICES[i].move;
        }
        int front = wave.num_reached - spread;
        FOR_EACH_TOGETHER(i, front)
            spread_from(&wave, tiles, i < front ? wave.reached[spread + i] : OFF_MAP);
        spread += front;
        if (spread < wave.num_reached) continue;
        FOR_EACH_TOGETHER(i, wave.num_machines) { /* the ground ends, so it goes through these */
            bool has_one = i < wave.num_machines;
            reach_if(has_one, &wave, has_one ? wave.machines[i] : OFF_MAP);
        }
        wave.num_machines = 0;
    }
    return ACTION_NOOP;
}
