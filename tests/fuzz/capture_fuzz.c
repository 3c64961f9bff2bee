/* A capture, through to a view of its profile. A byte picks the view, and the parts are blocks. */
#include "host/views/dump/dump.h"
#include "tests/fuzz/capture_file.h"
#include "tests/fuzz/example.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/views.h"

enum { CHOICE_DUMP = 4, CHOICE_THREADS = 128 };

static void dump(const char *path)
{
    AUTO(capture_reader_deinit) struct capture_reader reader;
    REQUIRE(succeeded(capture_reader_open(&reader, path)));
    AUTO(capture_source_deinit) struct capture_source source;
    capture_source_init(&source, &reader);
    struct source_sink sink = dump_sink(views_output());
    capture_source_run(&source, &sink, &scene_warnings);
}

static size_t run(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    AUTO_FREE char *path = capture_file_write(input);
    AUTO_PROFILE struct profile profile = {0};
    if (!capture_file_load(path, choice & CHOICE_THREADS ? 2 : 1, &profile))
        return 0;
    views_store(&profile);
    views_show(&profile, choice);
    if (choice == CHOICE_DUMP && cursor_u8(&input) != PART_BYTES)
        dump(path);
    return profile.samples.count;
}

static void seed(seed_list *seeds)
{
    for (enum example_subject subject = 0; subject < EXAMPLE_COUNT; subject++) {
        AUTO_BUFFER struct buffer parts = {0};
        example_put_recording(&parts, subject);
        if (subject == EXAMPLE_PLAIN) {
            buffer_put_u8(&parts, PART_SEGMENT);
            example_put_records(&parts, false);
            PART_PUT_LITERAL(&parts, "");
        }
        part_put_message(&parts, PART_NUMBERED, "{'type':'finished','time':90000,'status':0}");
        for (int stored = 0; stored < 2; stored++) {
            struct buffer *out = seed_add(seeds);
            buffer_put_u8(out, stored ? subject + CHOICE_THREADS * !subject : CHOICE_DUMP);
            buffer_put(out, parts.bytes, parts.size);
            buffer_put_u8(out, stored ? PART_PROFILE : PART_BYTES);
            if (stored)
                capture_file_put_profile(out, cursor_over(parts.bytes, parts.size));
        }
    }
}

FUZZ_TARGET(capture, 6144);
