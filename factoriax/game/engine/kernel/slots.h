/* A count of one item, in 16 bits: the item above the count. A load on its way is a slot too.
 *
 * What a slot holds cannot be predicted, so these mask where they might branch.
 */
#pragma once

#include "constants.h"

typedef uint16_t Slot;

enum {
    COUNT_MASK = (1 << COUNT_BITS) - 1,
    ITEM_MASK = UINT16_MAX - COUNT_MASK,
};

static_assert(ITEM_CODES == 1 << (16 - COUNT_BITS), "Tables by item cover all that a slot names.");
static_assert(NUM_ITEMS <= ITEM_CODES && ITEM_EMPTY == 0, "A slot must name every item.");
static_assert(MAX_SLOT_COUNT < 1 << COUNT_BITS, "A full slot's count must fit its bits.");

static inline bool is_item(int item) { return item >= 0 && item < NUM_ITEMS; }

static inline Slot pack(int item, int count) {
    return (Slot)((unsigned)item << COUNT_BITS | count);
}
static inline int item_of(Slot slot) { return slot >> COUNT_BITS; }
static inline int count_of(Slot slot) { return slot & COUNT_MASK; }

static inline Slot at_most(Slot slot, int count) {
    int part = smaller(count_of(slot), count);
    return (Slot)(((slot & ITEM_MASK) | part) & -(part > 0));
}

/* The part of the offer that the slot has room for. */
static inline Slot accepts(Slot slot, Slot offer, int capacity) {
    /* For another item this comes out above any capacity, so one subtraction tests both. */
    uint16_t used = (uint16_t)((slot - (offer & ITEM_MASK)) & -(slot != 0));
    return at_most(offer, capacity - used);
}

/* The slot with a load that it accepted. */
static inline Slot plus(Slot slot, Slot load) {
    return (Slot)((slot | (load & ITEM_MASK)) + count_of(load));
}

/* The slot without a part of its contents. Taking the last item clears its name. */
static inline Slot minus(Slot slot, Slot load) {
    return (Slot)((slot - count_of(load)) & -(slot != load));
}
