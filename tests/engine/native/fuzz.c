/* Calls the kernel as XLA does, on arrays of any contents. Build it with sanitizers, together with
 * `kernel.c`. With -DCARD, `launcher.c` and the mock driver, 32 lanes must give what one does. */
#include "source.h"

#include "signatures.h"
#include "slots.h"
#include "xla/ffi/api/c_api.h"

XLA_FFI_Handler factoriax_kernel, factoriax_launch, with_a_stream;

enum { NUMBERS = sizeof(Statics) / sizeof(int32_t) };

/* The results, the arguments that are not among them, and last the slow memory. */
typedef struct {
    Statics statics;
    int32_t readers[MAX_BUFFERS];
    int32_t count, results, bytes[MAX_BUFFERS + 1];
    uint8_t *data[MAX_BUFFERS + 1];
} Input;

static void fill_book(Source *source, Book *book) {
    for (size_t i = 0; i < sizeof book->product; i++)
        ((uint8_t *)book->product)[i] = (uint8_t)(chance(source) % 8 ? chance(source) % 8 : 255);
    for (int item = 0; item < ITEM_CODES; item++) {
        Slot low = pack(number(source, 4) & 63, 1), high = pack(number(source, 4) & 63, 2);
        book->of[item] = (Recipe){low, high, number(source, 4), number(source, 4), pick(source, 8)};
    }
    for (int action = 0; action < NUM_ACTIONS; action++)
        book->open_actions[action] = chance(source) % 16;
}

static void fill(Source *source, uint8_t *data, size_t bytes, size_t row, size_t tiles) {
    int style = row == sizeof(Legend) ? 0 : pick(source, 8);
    size_t width = row == 2 * tiles ? 2 : row == tiles || row % 4 || style == 0 ? 1 : 4;
    for (size_t at = 0; at < bytes; at += width) {
        int32_t value = number(source, row == 4 && style < 4 ? NUM_ACTIONS : 5);
        int piece = pick(source, NUM_MACHINES + 1) | pick(source, 5) << 4;
        if (width < 4 && style == 0) value = (int32_t)chance(source);
        if (width < 4 && style >= 1 && style <= 2) value = piece;
        if (width == 2 && style >= 3 && style <= 4) value = piece << 4 | pick(source, 10);
        if (width == 2 && style == 5) value = piece << 4 & -!pick(source, 9), value |= BLOCK_DIRT;
        if (width == 2 && style == 6) value = pack(pick(source, 4), value & 3);
        memcpy(data + at, &value, width);
    }
    for (size_t at = 0; row == sizeof(Book) && style && at < bytes; at += row)
        fill_book(source, (Book *)(data + at));
}

static Statics any_statics(Source *source) {
    int32_t numbers[NUMBERS];
    int entry = pick(source, NUM_ENTRIES + 1);
    for (int i = 0; i < NUMBERS; i++) numbers[i] = 1 + pick(source, 11);
    Statics statics;
    memcpy(&statics, numbers, sizeof statics);
    statics.entry = entry;
    statics.episodes = 1 + pick(source, 4);
    statics.workers = 1 + pick(source, 3);
    statics.width = pick(source, 4) ? pick(source, 12) : pick(source, 80);
    statics.radius = pick(source, 8) ? pick(source, 6) : pick(source, 258);
    statics.items = pick(source, NUM_ITEMS + 2), statics.kinds = pick(source, MAX_KINDS + 1);
    int32_t *flags[] = {&statics.offer_done, &statics.x_ray, &statics.centred,
                        &statics.cropped,    &statics.ways,  &statics.products};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) *flags[i] = pick(source, 2);
    return statics;
}

/* Each array is exactly as large as the signature asks, but for a rare one that is not. */
static Input any_input(Source *source) {
    Input input = {.statics = any_statics(source)};
    Statics *statics = &input.statics;
    Signature wanted = signature_of(statics);
    input.count = wanted.buffers, input.results = wanted.results;
    if (statics->entry != ENTRY_TAKE_ROWS) statics->in_place = 0; /* it only says what XLA shares */
    if (statics->entry == ENTRY_TAKE_ROWS) {
        wanted.rows[wanted.results] = sizeof(int32_t);
        for (int i = 0; i < wanted.results; i++) {
            wanted.rows[i] = 1 + (uint64_t)pick(source, 200);
            wanted.rows[wanted.results + 1 + i] = wanted.rows[i] * (1 + (uint64_t)pick(source, 6));
        }
    }
    for (int i = 0; i < input.count; i++) {
        int readers = i < input.results ? 1 : 1 + pick(source, statics->episodes);
        input.readers[i] = statics->episodes % readers ? 1 : readers;
        size_t row = wanted.rows[i] + 4 * !pick(source, 1000);
        input.bytes[i] = (int32_t)row * (statics->episodes / input.readers[i]);
        input.data[i] = malloc((size_t)input.bytes[i]);
        fill(source, input.data[i], (size_t)input.bytes[i], row,
             (size_t)(statics->height * statics->width));
    }
    input.bytes[input.count] = (int32_t)wanted.room * statics->workers;
    input.data[input.count] = malloc((size_t)input.bytes[input.count] + !wanted.room);
    return input;
}

static XLA_FFI_Error *refusal(XLA_FFI_Error_Create_Args *error) {
    return (XLA_FFI_Error *)error->errc;
}

/* Gives whether the handler took it. */
static bool call(XLA_FFI_Handler *handler, Input *input) {
    XLA_FFI_Buffer buffers[MAX_BUFFERS + 1];
    void *arguments[MAX_BUFFERS], *results[MAX_BUFFERS + 1];
    int64_t lengths[MAX_BUFFERS + 1];
    int given = 0;
    for (int i = 0; i <= input->count; i++) {
        lengths[i] = input->bytes[i];
        buffers[i] = (XLA_FFI_Buffer){
            .dtype = XLA_FFI_DataType_U8, .data = input->data[i], .rank = 1, .dims = &lengths[i]};
        if (i < input->results || i == input->count)
            results[smaller(i, input->results)] = &buffers[i];
        if (i < input->count && (i < input->statics.in_place || i >= input->results))
            arguments[given++] = &buffers[i];
    }
    XLA_FFI_Array numbers = {XLA_FFI_DataType_S32, NUMBERS + (size_t)input->count, input};
    XLA_FFI_Api api = {.XLA_FFI_Error_Create = refusal};
    XLA_FFI_CallFrame frame = {
        .api = &api,
        .args = {.size = given, .args = arguments},
        .rets = {.size = input->results + 1, .rets = results},
        .attrs = {.size = 1,
                  .types = (XLA_FFI_AttrType[]){XLA_FFI_AttrType_ARRAY},
                  .attrs = (void *[]){&numbers}},
    };
    return !handler(&frame);
}

static void release(Input *input) {
    ASAN_UNPOISON_MEMORY_REGION(input->data[input->count], (size_t)input->bytes[input->count]);
    for (int i = 0; i <= input->count; i++) free(input->data[i]);
}

static size_t completed[NUM_ENTRIES + 1];

/* The twin is a copy, for the card. */
static void play(Input input, Input twin) {
#ifdef CARD
    extern XLA_FFI_Handler *launcher;
    const char *factoriax_load(const char *driver, const void *code);
    launcher = factoriax_launch;
    assert(!factoriax_load(0, "\177ELF")); /* the driver is in this program */
#endif
    for (int tick = 0; tick < 2; tick++) {
        bool taken = call(factoriax_kernel, &input);
        completed[input.statics.entry] += taken;
#ifdef CARD
        assert(call(with_a_stream, &twin) == taken);
        for (int i = 0; i < input.count; i++)
            assert(!memcmp(input.data[i], twin.data[i], (size_t)input.bytes[i]));
#endif
    }
    release(&input), release(&twin);
}

static Input copy_of(const Input *input) {
    Input copy = *input;
    for (int i = 0; i <= input->count; i++)
        copy.data[i] = memcpy(malloc((size_t)larger(input->bytes[i], 1)), input->data[i],
                              (size_t)input->bytes[i]);
    return copy;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    Input input = any_input(&(Source){bytes, size, 0});
    play(input, copy_of(&input));
    return 0;
}

#ifndef LIBFUZZER
/* Random arrays make few working factories, so calls that `fuzzing.py` wrote follow on stdin. */
static bool read_input(Input *input) {
    if (!fread(input, offsetof(Input, bytes) + sizeof input->bytes, 1, stdin)) return false;
    for (int i = 0; i <= input->count; i++) {
        size_t bytes = (size_t)input->bytes[i];
        assert(fread(input->data[i] = malloc(bytes + !bytes), 1, bytes, stdin) == bytes);
    }
    return true;
}

static void report(void) {
    for (Input input; read_input(&input);) play(input, copy_of(&input));
    for (int entry = 0; entry < NUM_ENTRIES; entry++) printf("%zu\n", completed[entry]);
}
#endif
