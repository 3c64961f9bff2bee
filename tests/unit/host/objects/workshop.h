/* An empty folder and cache for each test, in which real tools build its inputs. */
#pragma once

#include "host/objects/object_store.h"
#include "shared/base/buffer.h"
#include "tests/unit/unit.h"

/* The build ID of `full`, and of another build of the same name. */
#define ID "aa11223344556677889900aabbccddeeff001122"
#define OTHER_ID "bb11223344556677889900aabbccddeeff001122"
#define ID_PATH ".build-id/aa/11223344556677889900aabbccddeeff001122"
#define DEVICE_PATH "/opt/app/libwork.so"

/* Links $SOURCE, which has a static function `hidden` on line 2 that inlines `inner`. */
#define LINK "-O2 -g -shared -fPIC -nostdlib \"$SOURCE\" "

struct workshop {
    struct object_search search;
    const char *symbols[2];
    struct object_store *store;
    struct buffer warnings, log;
    int warning_count, fetch_count;
    const char *device_file; /* what the device sends; NULL if it fails */
    char *folder;
};

/*
 * For a group. $STOCK then holds `full`, with its `stripped` and `debug` halves, and `other`, the
 * same source with OTHER_ID. Each test starts with copies of them.
 */
int workshop_stock(void **state);
int workshop_unstock(void **state);

int workshop_setup(void **state);
int workshop_teardown(void **state);

#define WORKSHOP_TEST(name)                                                                        \
    static void name##_in(struct workshop *shop);                                                  \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_in(*state);                                                                         \
    }                                                                                              \
    static void name##_in(struct workshop *shop __attribute__((unused)))
#define workshop_test(name) cmocka_unit_test_setup_teardown(name, workshop_setup, workshop_teardown)

/* Runs a shell script, which must succeed. Its `put FILE PATH` copies, and makes the folders. */
void shell(const char *format, ...) PRINTF_LIKE(1, 2);

/* Makes a new store from `search` and `symbols`, and forgets the old one's warnings. */
void workshop_reopen(struct workshop *shop);
void workshop_attach_device(struct workshop *shop, const char *file);

/* An object of a new store. */
struct object *workshop_open(struct workshop *shop, const char *build_id, const char *path);
/* The identity that an agent would give that file, and its object at DEVICE_PATH in a new store. */
struct identity measure(const char *file);
struct object *workshop_open_measured(struct workshop *shop, const char *file);

struct object *workshop_open_by_hash(struct workshop *shop, const char *file, const char *path);

/* 0 if the object has no such symbol. */
uint64_t address_of(struct object *object, const char *symbol);

/* The line that the DWARF gives for a symbol's first instruction, or 0. */
int line_of(struct object *object, const char *symbol);

/* Whether the DWARF has `inner` inlined into `hidden`, by name. */
bool knows_inlining(struct object *object);

/* Code, names, lines and inlined functions, with no warning. */
void assert_fully_known(struct workshop *shop, struct object *object);

/* The log has lines of "PLACE: OUTCOME". */
void assert_logged(struct workshop *shop, struct object *object, const char *part);
void assert_warned_once(struct workshop *shop, const char *part);
