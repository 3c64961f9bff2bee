/* A method's name, and a mapping file that it is looked up in at several lines. */
#include "host/java/proguard.h"
#include "tests/fuzz/fuzz.h"

static size_t run(struct cursor input)
{
    struct cursor part = part_next(&input), rest = part_next(&input);
    AUTO_FREE char *method = must_strndup((const char *)part.at, cursor_left(&part));
    AUTO_BUFFER struct buffer text = {0};
    buffer_put(&text, rest.at, cursor_left(&rest));
    struct proguard *mapping = NULL;
    if (!succeeded(proguard_parse("mapping.txt", &text, &mapping)))
        return 0;
    touch_string(proguard_id(mapping));
    touch_string(proguard_find_class(mapping, method));
    size_t count = 0;
    AUTO_VECTOR java_frames frames = {0};
    for (uint32_t line = PROGUARD_NO_LINE; line != 10; line++) {
        bool is_known = proguard_retrace(mapping, method, line, &frames);
        REQUIRE(is_known == !!frames.count);
        vector_for_each (frame, &frames) {
            touch_string(frame->method);
            touch_string(frame->source);
        }
        count += frames.count;
    }
    proguard_destroy(mapping);
    return count;
}

static void seed(seed_list *seeds)
{
    struct buffer *input = seed_add(seeds);
    PART_PUT_LITERAL(input, "a.b.c");
    PART_PUT_LITERAL(input, "# pg_map_id: 5b\nx.Game -> a.b:\r\n"
                            "# {\"id\":\"sourceFile\",\"fileName\":\"Game.kt\"}\n"
                            "    int score -> c\n"
                            "    1:3:void y.Body.step(int):10:12 -> c\n"
                            "    1:3:void run():30 -> c\n"
                            "    4:4:void draw() -> c\n"
                            "    void load() -> c\n"
                            "y.Body -> d:");
}

FUZZ_TARGET(proguard, 1024);
