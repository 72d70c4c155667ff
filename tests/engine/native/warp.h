/* What `card.cu` needs of CUDA, on a CPU. A warp's lanes are coroutines that take turns from one
 * sync to the next, or with -DTHREADS they are threads, whose races a sanitizer can see. */
#pragma once

#include <execinfo.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

#define REQUIRE(condition)                                                                         \
    ((condition) ? (void)0 : (void)(fprintf(stderr, "Broken: %s\n", #condition), abort()))

enum { WIDTH = 32, STACK_BYTES = 1 << 17 };

struct Arrival {
    uintptr_t site;
    int value;
};

struct Warp {
    /* Two of each, since a lane may be one sync ahead of another. With one barrier, the sanitizer
     * would take all that a quick lane does in a stage to come before a slow lane's wakening. */
    Arrival arrivals[2][WIDTH];
    pthread_barrier_t barriers[2];
    int turn; /* 1 or -1: which lane follows, so that no result may depend on their order */
};

struct Lane {
    struct {
        unsigned x;
    } thread, block;
    uint64_t (*shared)[];
    Warp *warp;
    unsigned syncs;
    void (*kernel)(const void *parameter);
    const void *parameter;
    pthread_t handle;
    ucontext_t context;
};

static thread_local Lane *lane;

#ifdef THREADS
static void wait_for_the_others() { pthread_barrier_wait(&lane->warp->barriers[lane->syncs % 2]); }

/* A digest of the calls that led here. It is the same for the same place only under -O0. */
static uintptr_t site() {
    void *calls[24];
    uintptr_t digest = 0;
    for (int i = backtrace(calls, 24); i--;) digest = digest * 31 + (uintptr_t)calls[i];
    return digest;
}
#else
static void wait_for_the_others() {
    Lane *own = lane;
    int index = own->thread.x % WIDTH;
    lane = own - index + (index + WIDTH + own->warp->turn) % WIDTH;
    swapcontext(&own->context, &lane->context);
}

static uintptr_t site() { return 1; }
#endif

/* Every lane must come to the same place, or a card might hang. Gives what each has brought. */
static const Arrival *meet(uintptr_t where, int value) {
    Arrival *arrivals = lane->warp->arrivals[lane->syncs++ % 2];
    arrivals[lane->thread.x % WIDTH] = {where, value};
    wait_for_the_others();
    for (int i = 0; i < WIDTH; i++)
        REQUIRE(arrivals[i].site == where && "all the lanes reach the same sync");
    return arrivals;
}

static void *run_lane(void *own) {
    lane = (Lane *)own;
    lane->kernel(lane->parameter);
    meet(0, 0);
    return 0;
}

/* The lanes of one block, warp after warp. */
static void run_block(Lane *lanes, int count) {
#ifdef THREADS
    for (int i = 0; i < count; i += WIDTH)
        for (pthread_barrier_t &barrier : lanes[i].warp->barriers)
            pthread_barrier_init(&barrier, 0, WIDTH);
    for (int i = 0; i < count; i++)
        REQUIRE(!pthread_create(&lanes[i].handle, 0, run_lane, &lanes[i]));
    for (int i = 0; i < count; i++) pthread_join(lanes[i].handle, 0);
#else
    char *stacks = (char *)malloc(WIDTH * STACK_BYTES);
    for (int first = 0; first < count; first += WIDTH) {
        ucontext_t home; /* the first lane to end returns here, and the others are left waiting */
        for (int i = 0; i < WIDTH; i++) {
            ucontext_t *context = &lanes[first + i].context;
            getcontext(context);
            context->uc_stack = {stacks + i * STACK_BYTES, 0, STACK_BYTES};
            context->uc_link = &home;
            makecontext(context, [] { run_lane(lane); }, 0);
        }
        lane = &lanes[first];
        swapcontext(&home, &lane->context);
    }
    free(stacks);
#endif
}

#define __global__
#define __launch_bounds__(threads, blocks)
#define threadIdx (lane->thread)
#define blockIdx (lane->block)

static void __syncwarp() { meet(site(), 0); }
static uint32_t __ballot_sync(uint32_t mask, bool yes) {
    REQUIRE(mask == UINT32_MAX);
    const Arrival *arrivals = meet(site(), yes);
    uint32_t votes = 0;
    for (int i = 0; i < WIDTH; i++) votes |= (uint32_t)arrivals[i].value << i;
    return votes;
}
static int __shfl_xor_sync(uint32_t mask, int value, int flipped) {
    REQUIRE(mask == UINT32_MAX);
    return meet(site(), value)[lane->thread.x % WIDTH ^ flipped].value;
}
static int __popc(uint32_t bits) { return __builtin_popcount(bits); }
static int __ffsll(long long bits) { return __builtin_ffsll(bits); }
static int atomicAdd(int *sum, int more) { return __atomic_fetch_add(sum, more, __ATOMIC_RELAXED); }
static void atomicMin(int *least, int value) {
    int seen = __atomic_load_n(least, __ATOMIC_RELAXED);
    while (value < seen && !__atomic_compare_exchange_n(least, &seen, value, true, __ATOMIC_RELAXED,
                                                        __ATOMIC_RELAXED));
}

/* `extern __shared__ uint64_t quick_memory[];` then declares this function. */
#define __shared__
#define quick_memory (*shared_memory())
uint64_t (*shared_memory()) [] { return lane->shared; }
