/* One call on a batch of episodes. A card's kernels take it as their only parameter. */
#pragma once

#include "arena.h"
#include "constants.h"

/* An array with a row for each episode, or with rows that several episodes read. */
typedef struct {
    uint8_t *data;
    uint64_t row;     /* in bytes */
    uint32_t readers; /* how many episodes in a run have one row; 0 if all of them do */
} Buffer;

/* Its buffers are the results, then the arguments that are not updated in place. */
typedef struct {
    Statics statics;
    char *slow;                       /* the workers' slow memory, one after another */
    uint64_t quick_bytes, slow_bytes; /* of each worker, which is a warp or a CPU's thread */
    Buffer buffers[MAX_BUFFERS];
} Call;

static_assert(sizeof(Call) <= 4096, "An older card takes no larger parameter.");
static_assert(sizeof(void *) == 8, "The host and the card must lay a call out alike.");

static inline void *result_row(const Call *call, int index, uint32_t episode) {
    return call->buffers[index].data + episode * call->buffers[index].row;
}

static inline const void *argument_row(const Call *call, int index, uint32_t episode) {
    uint32_t readers = call->buffers[index].readers;
    return result_row(call, index, readers < 2 ? episode * readers : episode / readers);
}
