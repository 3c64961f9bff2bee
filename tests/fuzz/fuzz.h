/*
 * A fuzz target hands arbitrary bytes to one parser, and to what uses its results. The same targets
 * run under libFuzzer and in the unit suite. docs/internals/testing.md has the method.
 */
#pragma once

#include "shared/base/buffer.h"
#include "shared/base/cursor.h"
#include "shared/base/vector.h"

typedef VECTOR(struct buffer) seed_list;

struct fuzz_target {
    const char *name;
    size_t max_size; /* of an input that libFuzzer makes */

    /* Returns how many results came of it, such as frames or names. That is never 0 for a seed. */
    size_t (*run)(struct cursor input);
    void (*seed)(seed_list *seeds);
};

/* Ends with NULL. */
extern const struct fuzz_target *const fuzz_targets[];

#define FUZZ_TARGET(name, max_size)                                                                \
    const struct fuzz_target fuzz_##name = {#name, max_size, run, seed}

/* Runs it with the file system confined to the scratch folder. */
size_t fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size);

/* Defines what the linker puts in a function's place. The function itself is __real_NAME. */
#define STAND_IN(type, name, ...)                                                                  \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* An empty seed at the end of the list, valid until the next call. */
static inline struct buffer *seed_add(seed_list *seeds)
{
    return vector_push(seeds, (struct buffer){0});
}

void seed_list_deinit(seed_list *seeds);

/* An input may have parts. A separator, unlike a size, survives an insertion before it. */
struct cursor part_next(struct cursor *input);
void part_put(struct buffer *seed, const void *bytes, size_t size);

/* Of a string literal, which may hold zeros. */
#define PART_PUT_LITERAL(seed, literal) part_put((seed), (literal), sizeof(literal) - 1)

/* A part of one letter and a message, which is given as JSON. "@text" stands for bytes. */
void part_put_message(struct buffer *seed, char letter, const char *json);

/* A promise of the parser. Breaking it is a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : broken_promise(#condition, __FILE__, __LINE__))
_Noreturn void broken_promise(const char *condition, const char *file, int line);

/* These read every byte, so that ASan judges a result's pointer. A string may be NULL. */
void touch_bytes(const void *bytes, size_t size);
void touch_string(const char *string);

/* Discards an error, and tells whether there was none. */
bool succeeded(struct error *error);
