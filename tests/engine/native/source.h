/* A fuzzer's input, as a source of numbers. A file that includes it gives `LLVMFuzzerTestOneInput`
 * and `report`.
 *
 * With -DLIBFUZZER that is a target for libFuzzer. Otherwise `PROGRAM N` plays N seeded inputs, and
 * then has `report` finish.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The input's bytes while they last, and then a stream that they seed. */
typedef struct {
    const uint8_t *bytes;
    size_t left;
    uint64_t state;
} Source;

static uint32_t chance(Source *source) {
    source->state = source->state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(source->state >> 32);
}

static int pick(Source *source, int count) {
    if (!source->left || count > 256) return (int)(chance(source) % (uint32_t)count);
    source->left--;
    source->state = source->state * 257 + *source->bytes;
    return *source->bytes++ % count;
}

/* Mostly a number that the code could meet, so that it gets far. */
static int32_t number(Source *source, int usual) {
    static const int32_t ends[] = {-1, INT32_MAX, INT32_MIN, 63, 64, 1023, 1024, 65535};
    int kind = pick(source, 32);
    if (kind == 0) return (int32_t)chance(source);
    return kind == 1 ? ends[pick(source, 8)] : pick(source, usual);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#ifndef LIBFUZZER
/* Prints how far the inputs got. */
static void report(void);

int main(int count, char **arguments) {
    for (uint64_t seed = 0; count > 1 && seed < strtoull(arguments[1], 0, 10); seed++) {
        Source source = {0, 0, seed};
        uint8_t bytes[16];
        for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)chance(&source);
        LLVMFuzzerTestOneInput(bytes, sizeof bytes);
    }
    report();
    return 0;
}
#endif
