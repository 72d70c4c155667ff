/* All that differs between a CPU and a card. The lanes of one warp share out an episode's work,
 * and a CPU is the case of one lane.
 *
 * Work goes in stages, and in a stage no lane touches what another one writes, except through
 * `add_to` and `lower_to`. `sync_lanes` and the votes end a stage. Every lane must reach them and
 * `sum_over_lanes`, so a branch or a loop around one may depend only on values that all the lanes
 * share.
 *
 * A `__restrict__` pointer must not outlive a stage, since other lanes write behind its back.
 *
 * The kernel is written in the part of C that is also C++, which is what NVRTC compiles.
 */
#pragma once

#ifdef __CUDACC_RTC__ /* it has no system headers */
typedef unsigned char uint8_t;
typedef signed char int8_t;
typedef unsigned short uint16_t;
typedef short int16_t;
typedef unsigned uint32_t;
typedef int int32_t;
typedef unsigned long long uint64_t;
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define INT32_MAX 2147483647
#else
#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#endif

#ifdef ON_A_CARD

enum { LANES = 32 };
#define LANE ((int)(threadIdx.x % LANES))

static inline void sync_lanes(void) { __syncwarp(); }
/* A bit for each lane that says yes. A ballot alone would not order the lanes' memory. */
static inline uint32_t vote(bool yes) { return sync_lanes(), __ballot_sync(0xFFFFFFFFu, yes); }
static inline int count_votes(uint32_t votes) { return __popc(votes); }
static inline int sum_over_lanes(int own) {
    for (int mask = LANES / 2; mask; mask /= 2) own += __shfl_xor_sync(0xFFFFFFFFu, own, mask);
    return own;
}
static inline int lowest_bit(uint64_t bits) { return __ffsll((long long)bits) - 1; }
/* Gives what was there before. */
static inline int32_t add_to(int32_t *sum, int32_t more) { return atomicAdd(sum, more); }
static inline void lower_to(int32_t *least, int32_t value) { atomicMin(least, value); }

#else

enum { LANES = 1, LANE = 0 };

static inline void sync_lanes(void) {}
static inline uint32_t vote(bool yes) { return yes; }
static inline int count_votes(uint32_t votes) { return (int)votes; }
static inline int sum_over_lanes(int own) { return own; }
static inline int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
static inline int32_t add_to(int32_t *sum, int32_t more) { return (*sum += more) - more; }
static inline void lower_to(int32_t *least, int32_t value) {
    *least = value < *least ? value : *least;
}

#endif

/* Each lane takes its share of the numbers below `count`. The body holds no sync and no vote. */
#define FOR_EACH(i, count) for (int i = LANE, i##_end = (count); i < i##_end; i += LANES)
/* The same for a body that does. Every lane takes every turn, so `i` may pass the count. */
#define FOR_EACH_TOGETHER(i, count)                                                                \
    for (int i = LANE, i##_end = (count); i - LANE < i##_end; i += LANES)

static inline bool any_lane(bool yes) { return vote(yes) != 0; }

/* Gives each lane that wants one the next place in a list, in the lanes' order. Every lane has a
 * copy of `size`, and all the copies grow alike. */
static inline int next_place(int *size, bool wanted) {
    uint32_t votes = vote(wanted);
    int place = *size + count_votes(votes & ((1u << LANE) - 1));
    *size += count_votes(votes);
    return place;
}

static inline int smaller(int a, int b) { return a < b ? a : b; }
static inline int larger(int a, int b) { return a > b ? a : b; }
