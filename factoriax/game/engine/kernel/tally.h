/* What the machines have done in an episode. */
#pragma once

#include "slots.h"

/* Each points into the state, or all are null where nobody counts. */
typedef struct {
    int32_t *mined, *produced; /* by item: over the episode, and in this tick */
    int32_t *dug;
    int32_t *science, *consumed; /* by tier: over the episode, and in this tick */
} Tally;

static inline void count_made(const Tally *tally, int item, int count) {
    if (tally->produced && is_item(item)) add_to(&tally->produced[item], count);
}

static inline void count_dug(const Tally *tally, int item, int count) {
    count_made(tally, item, count);
    if (tally->mined) add_to(&tally->mined[item], count), add_to(tally->dug, count);
}

static inline void count_consumed(const Tally *tally, int tier, int count) {
    if (tally->science) add_to(&tally->science[tier], count), add_to(&tally->consumed[tier], count);
}
