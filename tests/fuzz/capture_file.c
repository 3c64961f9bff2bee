#include "tests/fuzz/capture_file.h"

#include "tests/fuzz/example.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/scratch.h"
#include "tests/unit/host/profile/stored_bytes.h"

static void put_block(struct buffer *file, enum block_kind kind, const void *bytes, size_t size)
{
    struct block_header header = {BLOCK_MARKER, kind, size, 0, XXH3_64bits(bytes, size)};
    header.header_check = block_header_check(&header);
    buffer_put(file, &header, sizeof(header));
    buffer_put(file, bytes, size);
}

static bool is_chunk(struct cursor bytes)
{
    AUTO_MESSAGE struct message message;
    return succeeded(message_parse(&message, bytes.at, cursor_left(&bytes))) &&
           message.type == MESSAGE_CHUNK;
}

void capture_file_seal_profile(struct cursor unsealed, struct buffer *out)
{
    buffer_put(out, unsealed.at, cursor_left(&unsealed));
    buffer_put_u64(out, XXH64(unsealed.at, cursor_left(&unsealed), 0));
}

static void put_part(struct buffer *file, struct chunk_counter *counter, struct cursor part)
{
    uint8_t letter = cursor_u8(&part);
    if (letter == PART_BYTES) {
        buffer_put(file, part.at, cursor_left(&part));
    } else if (letter == PART_PROFILE) {
        AUTO_BUFFER struct buffer sealed = {0};
        capture_file_seal_profile(part, &sealed);
        put_block(file, BLOCK_PROFILE, sealed.bytes, sealed.size);
    } else if (letter == PART_SEGMENT || letter == PART_RECORDS) {
        MESSAGE_WRITER(chunk, MESSAGE_CHUNK);
        example_write_chunk(counter, letter, part, &chunk);
        const struct buffer *bytes = message_finish(&chunk);
        put_block(file, BLOCK_CHUNK, bytes->bytes, bytes->size);
    } else if (letter == PART_NUMBERED || letter == PART_UNNUMBERED) {
        put_block(file, is_chunk(part) ? BLOCK_CHUNK : BLOCK_FACT, part.at, cursor_left(&part));
    } else {
        put_block(file, letter, part.at, cursor_left(&part));
    }
}

char *capture_file_write(struct cursor parts)
{
    AUTO_BUFFER struct buffer file = {0};
    struct capture_header header = {.version = CAPTURE_VERSION};
    memcpy(header.magic, CAPTURE_MAGIC, sizeof(header.magic));
    if (!cursor_left(&parts) || *parts.at != PART_BYTES)
        buffer_put(&file, &header, sizeof(header));
    for (struct chunk_counter counter = {0}; cursor_left(&parts);)
        put_part(&file, &counter, part_next(&parts));
    return scratch_write("input", cursor_over(file.bytes, file.size));
}

bool capture_file_load(const char *path, size_t jobs, struct profile *out)
{
    struct resolve_options options = {.search = {.warnings = scene_warnings},
                                      .pipeline = {.warnings = scene_warnings, .jobs = jobs}};
    return succeeded(resolve_load(path, &options, true, out)) && succeeded(profile_verify(out));
}

void capture_file_put_profile(struct buffer *seed, struct cursor parts)
{
    AUTO_FREE char *path = capture_file_write(parts);
    AUTO_PROFILE struct profile profile = {0};
    REQUIRE(capture_file_load(path, 1, &profile) && succeeded(encode_head(&profile, seed)));
    seed->size -= sizeof(uint64_t);
}
