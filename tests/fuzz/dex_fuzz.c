/* A dex or vdex file, and the method and line at each of its offsets. */
#include "host/java/dex.h"
#include "shared/binary/dex_probe.h"
#include "tests/fuzz/fuzz.h"

static size_t run(struct cursor input)
{
    AUTO(dex_index_deinit) struct dex_index index;
    dex_index_init(&index, input.at, cursor_left(&input));
    dex_probe_identify(input.at, cursor_left(&input));
    touch_string(index.map_id);
    size_t lines = 0;
    AUTO_BUFFER struct buffer name = {0};
    for (size_t offset = 0; offset < cursor_left(&input); offset += DEX_CODE_UNIT) {
        struct dex_place place;
        name.size = 0;
        if (!dex_index_find(&index, offset, &name, &place))
            continue;
        REQUIRE(name.size && place.start <= offset);
        touch_string(place.source);
        lines += !!place.line;
    }
    return lines;
}

static void put_words(struct buffer *seed, const uint32_t *words, size_t count)
{
    buffer_put(seed, words, count * sizeof(*words));
}

#define PUT_WORDS(seed, ...)                                                                       \
    put_words(seed, (uint32_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint32_t[]){__VA_ARGS__})))

/* One class with one method. Both forms count from the start here, and share all but the code. */
static void put_dex(struct buffer *seed, bool is_compact)
{
    enum { STRINGS = 136, TYPES = 148, METHODS = 152, CLASSES = 160, CODE = 192, TABLE = 212 };
    enum { MEMBERS = 220, LINES = 229, TEXT = 234 };
    static const char rest[] = "\0\0\1\0\0\0\xc0\1\0"
                               "\7\0\x0e\x1e\0"
                               "\3La;\0\1b\0\x15~~R8\"pg-map-id\":\"5b\"";
    buffer_put(seed, is_compact ? "cdex001" : "dex\n035", 8);
    PUT_WORDS(seed, 0, 0, 0, 0, 0, 0, MEMBERS + sizeof(rest), STRINGS, 0x12345678, 0, 0, 0);
    PUT_WORDS(seed, 3, STRINGS, 1, TYPES, 0, 0, 0, 0, 1, METHODS, 1, CLASSES, 0, 0);
    PUT_WORDS(seed, 0, TABLE, 0, LINES - 1, 0, 0);
    PUT_WORDS(seed, TEXT, TEXT + 5, TEXT + 8, 0, 0, 1, 0, 0, 0, 0, 1, 0, MEMBERS, 0);
    PUT_WORDS(seed, is_compact ? 2 << 21 : 0, 0, LINES, 2, 0, 4, 0x010100);
    buffer_put(seed, rest, sizeof(rest));
}

static void seed(seed_list *seeds)
{
    put_dex(seed_add(seeds), false);
    put_dex(seed_add(seeds), true);
}

FUZZ_TARGET(dex, 2048);
