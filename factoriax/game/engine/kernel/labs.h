/* Labs consume science packs. */
#pragma once

#include "passes.h"
#include "tally.h"

static inline bool consume(Slot *slot, const Tally *tally) {
    for (int tier = 0; tier < NUM_PACKS; tier++) {
        if (item_of(*slot) != SCIENCE_PACKS[tier]) continue;
        count_consumed(tally, tier, count_of(*slot));
        *slot = 0;
        return true;
    }
    return false;
}

/* Gives whether this lane's labs consumed any. */
static inline bool run_labs(const TileList *labs, const Tiles *tiles, const Tally *tally) {
    bool changed = false;
    FOR_EACH(i, labs->size) {
        changed |= consume(&tiles->in0[labs->at[i]], tally);
        changed |= consume(&tiles->in1[labs->at[i]], tally);
    }
    return changed;
}
