/* The layout is that of PKWARE's APPNOTE.TXT, section 4.3. */
#include "shared/binary/zip.h"

#include <sys/param.h>

enum {
    END_SIGNATURE = 0x06054b50,
    END_SIZE = 22,
    COMMENT_MAX_SIZE = 0xffff,
    ENTRY_SIGNATURE = 0x02014b50,
    LOCAL_SIGNATURE = 0x04034b50,
    LOCAL_SIZE = 30,
    FLAG_ENCRYPTED = 1,
    METHOD_STORED = 0,
    METHOD_DEFLATED = 8,
    DIRECTORY_MAX_SIZE = 32 << 20,
};

static bool read_directory(struct zip *zip, uint32_t offset, uint32_t size)
{
    if (size > DIRECTORY_MAX_SIZE ||
        !file_span_read(&zip->archive, offset, buffer_reserve(&zip->directory, size), size))
        return false;
    zip->next = cursor_over(zip->directory.bytes, size);
    return true;
}

bool zip_init(struct zip *zip, const struct file_span *archive)
{
    *zip = (struct zip){.archive = *archive, .next = cursor_over(NULL, 0)};
    size_t tail_size = MIN(archive->size, END_SIZE + COMMENT_MAX_SIZE);
    AUTO_FREE uint8_t *tail = must_malloc(tail_size);
    if (!file_span_read(archive, archive->size - tail_size, tail, tail_size))
        return false;

    for (size_t back = END_SIZE; back <= tail_size; back++) {
        struct cursor end = cursor_over(tail + tail_size - back, back);
        if (cursor_u32(&end) != END_SIGNATURE)
            continue;
        cursor_take(&end, 8);
        uint32_t size = cursor_u32(&end), offset = cursor_u32(&end);
        uint16_t comment_size = cursor_u16(&end);
        if (comment_size == cursor_left(&end))
            return read_directory(zip, offset, size);
    }
    return false;
}

void zip_deinit(struct zip *zip)
{
    buffer_deinit(&zip->directory);
    free(TAKE(zip->name));
}

/* Only the local header includes the alignment padding, so the contents are located from it. */
static bool locate_contents(const struct zip *zip, uint64_t header_offset, uint32_t size,
                            struct file_span *contents)
{
    uint8_t bytes[LOCAL_SIZE];
    if (!file_span_read(&zip->archive, header_offset, bytes, sizeof(bytes)))
        return false;
    struct cursor header = cursor_over(bytes, sizeof(bytes));
    if (cursor_u32(&header) != LOCAL_SIGNATURE)
        return false;
    cursor_take(&header, 22);
    uint16_t name_size = cursor_u16(&header), extra_size = cursor_u16(&header);
    uint64_t start = header_offset + LOCAL_SIZE + name_size + extra_size;
    *contents = (struct file_span){zip->archive.fd, zip->archive.start + start, size};
    return start + size <= zip->archive.size;
}

/* Finds the next stored member that may overlap [from, to], and skips the others unread. */
static bool next_near(struct zip *zip, uint64_t from, uint64_t to, struct zip_member *member)
{
    struct cursor *entry = &zip->next;
    while (cursor_u32(entry) == ENTRY_SIGNATURE) {
        cursor_take(entry, 4);
        uint16_t flags = cursor_u16(entry), method = cursor_u16(entry);
        cursor_take(entry, 8);
        uint32_t packed_size = cursor_u32(entry), size = cursor_u32(entry);
        bool is_deflated = zip->with_deflated && method == METHOD_DEFLATED && size;
        member->inflated_size = is_deflated ? size : 0;
        size = is_deflated ? packed_size : size;
        uint16_t name_size = cursor_u16(entry), extra_size = cursor_u16(entry);
        uint16_t comment_size = cursor_u16(entry);
        cursor_take(entry, 8);
        uint64_t header_offset = cursor_u32(entry);
        const char *name = (const char *)cursor_take(entry, name_size);
        cursor_take(entry, extra_size + comment_size);

        uint64_t latest_end = header_offset + LOCAL_SIZE + name_size + UINT16_MAX + size;
        if (entry->failed || (method != METHOD_STORED && !is_deflated) ||
            (flags & FLAG_ENCRYPTED) || header_offset > to || latest_end < from ||
            !locate_contents(zip, header_offset, size, &member->contents))
            continue;
        free(zip->name);
        member->name = zip->name = must_strndup(name, name_size);
        return true;
    }
    cursor_fail(entry);
    return false;
}

bool zip_next(struct zip *zip, struct zip_member *member)
{
    return next_near(zip, 0, UINT64_MAX, member);
}

bool zip_find_offset(struct zip *zip, uint64_t offset, struct zip_member *member)
{
    while (next_near(zip, offset, offset, member)) {
        if (zip->archive.start + offset - member->contents.start < member->contents.size)
            return true;
    }
    return false;
}
