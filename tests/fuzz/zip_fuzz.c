/* A zip archive, and the identities of its members. The first byte is where the archive starts. */
#include "shared/binary/elf_probe.h"
#include "shared/binary/zip.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/image.h"
#include "tests/fuzz/scratch.h"

static void check_member(const struct file_span *archive, const struct zip_member *member)
{
    const struct file_span *contents = &member->contents;
    touch_string(member->name);
    REQUIRE(contents->start >= archive->start);
    REQUIRE(contents->start + contents->size <= archive->start + archive->size);
    if (elf_probe_is_elf(contents) && !elf_probe_build_id(contents).kind)
        elf_probe_code_hash(contents);
}

/* Members may overlap, so another one may be found. */
static void find_again(const struct file_span *archive, uint64_t offset)
{
    AUTO(zip_deinit) struct zip zip;
    struct zip_member found;
    REQUIRE(zip_init(&zip, archive) && zip_find_offset(&zip, offset, &found));
    REQUIRE(archive->start + offset - found.contents.start < found.contents.size);
}

static size_t run(struct cursor input)
{
    AUTO_CLOSE int fd = scratch_descriptor(input);
    cursor_take(&input, cursor_u8(&input));
    struct file_span archive = {fd, cursor_offset(&input), cursor_left(&input)};
    AUTO(zip_deinit) struct zip zip;
    if (!zip_init(&zip, &archive))
        return 0;
    size_t members = 0;
    for (struct zip_member member; zip_next(&zip, &member); members++) {
        check_member(&archive, &member);
        if (member.contents.size)
            find_again(&archive, member.contents.start - archive.start + member.contents.size - 1);
    }
    return members;
}

/* What a member's two headers have in common. */
static void put_common(struct buffer *out, uint16_t method, const char *name, uint32_t size)
{
    buffer_put_u32(out, 10); /* version, flags */
    buffer_put_u32(out, method);
    buffer_put(out, (uint8_t[6]){0}, 6); /* date, CRC */
    buffer_put_u32(out, size);
    buffer_put_u32(out, size);
    buffer_put_u32(out, strlen(name));
}

static void put_member(struct buffer *archive, struct buffer *directory, uint16_t method,
                       const char *name, const struct buffer *contents)
{
    buffer_put(directory, "PK\1\2\0", 6);
    put_common(directory, method, name, contents->size);
    buffer_put(directory, (uint8_t[10]){0}, 10); /* comment, disk, attributes */
    buffer_put_u32(directory, archive->size);
    buffer_put(directory, name, strlen(name));

    buffer_put(archive, "PK\3\4", 4);
    put_common(archive, method, name, contents->size);
    buffer_put(archive, name, strlen(name));
    buffer_put(archive, contents->bytes, contents->size);
}

static void seed(seed_list *seeds)
{
    enum { STORED = 0, DEFLATED = 8 };
    for (enum arch arch = ARCH_ARM64; arch <= ARCH_ARM; arch++) {
        AUTO_BUFFER struct buffer library = {0}, text = {0}, archive = {0}, directory = {0};
        image_put_example(&library, arch);
        buffer_printf(&text, "text");
        put_member(&archive, &directory, DEFLATED, "packed", &text);
        put_member(&archive, &directory, STORED, "lib/a.so", &library);
        put_member(&archive, &directory, STORED, "plain", &text);

        struct buffer *out = seed_add(seeds);
        buffer_put_u8(out, 0);
        buffer_put(out, archive.bytes, archive.size);
        buffer_put(out, directory.bytes, directory.size);
        buffer_put(out, "PK\5\6\0\0\0\0\3\0\3\0", 12);
        buffer_put_u32(out, directory.size);
        buffer_put_u32(out, archive.size);
        buffer_put(out, "\2\0hi", 4);
    }
}

FUZZ_TARGET(zip, 4096);
