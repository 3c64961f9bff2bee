#include "agent/facts/btf.h"

#include "shared/base/cursor.h"

enum { BTF_MAGIC = 0xeb9f };

/* What follows a type's header, by kind: Documentation/bpf/btf.rst. */
static const struct {
    uint8_t fixed, per_member;
} trailers[] = {
    [1] = {4, 0},   /* INT */
    [3] = {12, 0},  /* ARRAY */
    [4] = {0, 12},  /* STRUCT */
    [5] = {0, 12},  /* UNION */
    [6] = {0, 8},   /* ENUM */
    [13] = {0, 8},  /* FUNC_PROTO */
    [14] = {4, 0},  /* VAR */
    [15] = {0, 12}, /* DATASEC */
    [17] = {4, 0},  /* DECL_TAG */
    [19] = {0, 12}, /* ENUM64 */
};

static struct cursor read_section(struct cursor *header, struct cursor body)
{
    cursor_take(&body, cursor_u32(header));
    return cursor_slice(&body, cursor_u32(header));
}

const char *btf_type_name(const void *btf, size_t size, uint32_t type_id)
{
    struct cursor header = cursor_over(btf, size), body = header;
    if (cursor_u16(&header) != BTF_MAGIC)
        return "";
    cursor_u16(&header); /* version and flags */
    cursor_take(&body, cursor_u32(&header));
    struct cursor types = read_section(&header, body), strings = read_section(&header, body);

    for (uint32_t id = 1; id <= type_id; id++) {
        uint32_t name = cursor_u32(&types), info = cursor_u32(&types), kind = info >> 24 & 0x1f;
        if (types.failed || kind >= ARRAY_SIZE(trailers))
            break;
        if (id == type_id) {
            cursor_take(&strings, name);
            return cursor_string(&strings);
        }
        cursor_take(&types, 4 + trailers[kind].fixed + trailers[kind].per_member * (info & 0xffff));
    }
    return "";
}
