#include "shared/binary/dex_probe.h"

#include <sys/param.h>
#include <xxhash.h>

#include "shared/base/affix.h"
#include "shared/base/alloc.h"
#include "shared/base/cursor.h"

static const char unpacked_mark[] = " extracted in memory from ";

/* What follows the prefix of ART's names for memory, or NULL. */
static const char *memory_name(const char *path)
{
    bool is_arts = has_prefix(path, "[anon:dalvik-") || has_prefix(path, "/dev/ashmem/dalvik-");
    return is_arts ? strchr(path, '-') + 1 : NULL;
}

bool dex_probe_is_in_memory(const char *path)
{
    const char *name = memory_name(path);
    return name && (has_prefix(name, "DEX data") || strstr(name, unpacked_mark));
}

bool dex_probe_is_likely(const char *path)
{
    return has_suffix(path, ".dex") || has_suffix(path, ".vdex") || has_suffix(path, ".jar") ||
           has_suffix(path, ".apk") || dex_probe_is_in_memory(path);
}

bool dex_probe_is_compiled(const char *path)
{
    return has_suffix(path, ".oat") || has_suffix(path, ".odex");
}

char *dex_probe_unpacked_path(const char *path)
{
    const char *member = memory_name(path), *mark = member ? strstr(member, unpacked_mark) : NULL;
    if (!mark)
        return NULL;
    /* Some releases write the archive as "a.apk!classes2.dex". */
    const char *archive = mark + strlen(unpacked_mark);
    return must_format("%.*s!/%.*s", (int)strcspn(archive, "!]"), archive, (int)(mark - member),
                       member);
}

struct identity dex_probe_identify(const void *head, uint64_t size)
{
    if (size < DEX_HEADER_SIZE || size > DEX_MAX_SIZE ||
        (memcmp(head, "dex\n", 4) != 0 && memcmp(head, "vdex", 4) != 0))
        return (struct identity){0};
    XXH128_hash_t hash = XXH3_128bits_withSeed(head, MIN(size, DEX_PROBE_SIZE), size);
    return identity_make(IDENTITY_CODE_HASH, &hash, sizeof(hash));
}

struct identity dex_probe_identify_span(const struct file_span *span)
{
    uint8_t head[DEX_PROBE_SIZE];
    return file_span_read(span, 0, head, MIN(span->size, sizeof(head)))
               ? dex_probe_identify(head, span->size)
               : (struct identity){0};
}

uint32_t dex_probe_size(const struct file_span *span)
{
    enum { SIZE_FIELD = 32 };
    uint8_t head[DEX_HEADER_SIZE];
    if (!file_span_read(span, 0, head, sizeof(head)) || memcmp(head, "dex\n", 4) != 0)
        return 0;
    struct cursor field = cursor_over(head + SIZE_FIELD, sizeof(uint32_t));
    return cursor_u32(&field);
}
