/* The layout is that of "Dalvik executable format", in Android's documentation. */
#include "host/java/dex.h"

#include "shared/base/affix.h"
#include "shared/base/cursor.h"
#include "shared/binary/dex_probe.h"

struct dex_table {
    uint32_t count, offset;
};

struct dex_header {
    uint64_t start;
    uint64_t data; /* what the offsets of strings, classes and code count from */
    bool is_compact;
    struct dex_table strings, types, methods, classes;
    uint32_t debug_blocks, debug_table, debug_base; /* only in the compact form */
};

struct dex_code {
    uint32_t start, size; /* of the instructions */
    uint32_t header, method, source;
    uint32_t debug_info; /* only in the standard form */
};

enum { CLASS_SIZE = 32, METHOD_SIZE = 8 };

static struct cursor at(const struct dex_index *index, uint64_t offset)
{
    struct cursor cursor = cursor_over(index->bytes, index->size);
    cursor_take(&cursor, offset);
    return cursor;
}

static struct cursor row(const struct dex_index *index, const struct dex_header *header,
                         struct dex_table table, uint32_t number, size_t size)
{
    return at(index, number < table.count ? header->start + table.offset + (uint64_t)number * size
                                          : UINT64_MAX);
}

/* The bytes of a string, up to the end of the file. */
static struct cursor string_bytes(const struct dex_index *index, const struct dex_header *header,
                                  uint32_t number)
{
    struct cursor id = row(index, header, header->strings, number, sizeof(uint32_t));
    struct cursor text = at(index, header->data + cursor_u32(&id));
    cursor_varint(&text);
    return id.failed ? id : text;
}

static const char *string_of(const struct dex_index *index, const struct dex_header *header,
                             uint32_t number)
{
    struct cursor text = string_bytes(index, header, number);
    return cursor_string(&text);
}

static struct dex_table read_table(struct cursor *fields)
{
    uint32_t count = cursor_u32(fields);
    return (struct dex_table){count, cursor_u32(fields)};
}

/* Returns the file's own size, or 0 if there is no header here. */
static uint32_t read_header(const struct dex_index *index, uint64_t start, struct dex_header *out)
{
    enum { MAGIC_SIZE = 8, CHECKSUMS_SIZE = 24, LITTLE_ENDIAN_TAG = 0x12345678 };
    struct cursor fields = at(index, start);
    const uint8_t *magic = cursor_take(&fields, MAGIC_SIZE);
    bool is_compact = magic && !memcmp(magic, "cdex001", MAGIC_SIZE);
    if (!is_compact && (!magic || memcmp(magic, "dex\n035", MAGIC_SIZE) < 0 ||
                        memcmp(magic, "dex\n040", MAGIC_SIZE) > 0))
        return 0;
    *out = (struct dex_header){.start = start, .data = start, .is_compact = is_compact};
    cursor_take(&fields, CHECKSUMS_SIZE);
    uint32_t size = cursor_u32(&fields);
    cursor_u32(&fields); /* the header's size */
    uint32_t tag = cursor_u32(&fields);
    cursor_take(&fields, 3 * sizeof(uint32_t)); /* the link section and the map */
    out->strings = read_table(&fields);
    out->types = read_table(&fields);
    read_table(&fields); /* prototypes */
    read_table(&fields); /* fields */
    out->methods = read_table(&fields);
    out->classes = read_table(&fields);
    struct dex_table data = read_table(&fields);
    if (is_compact) {
        out->data += data.offset;
        cursor_u32(&fields); /* features */
        out->debug_blocks = cursor_u32(&fields);
        out->debug_table = cursor_u32(&fields);
        out->debug_base = cursor_u32(&fields);
    }
    return fields.failed || tag != LITTLE_ENDIAN_TAG || size < DEX_HEADER_SIZE ? 0 : size;
}

/* A count that does not fit beside the flags lies before the item, with its high half first. */
static uint64_t read_compact_count(const struct dex_index *index, struct cursor *item)
{
    enum { FLAG_BITS = 5, HAS_LARGE_COUNT = 1 << 4 };
    struct cursor before = at(index, cursor_offset(item) - sizeof(uint32_t));
    cursor_u16(item);
    uint16_t field = cursor_u16(item);
    uint64_t high = cursor_u16(&before), low = cursor_u16(&before);
    return (field >> FLAG_BITS) + (field & HAS_LARGE_COUNT ? high << 16 | low : 0);
}

static void add_code(struct dex_index *index, const struct dex_header *header, uint32_t offset,
                     struct dex_code code)
{
    struct cursor item = at(index, header->data + offset);
    uint64_t units;
    if (header->is_compact) {
        units = read_compact_count(index, &item);
    } else {
        cursor_take(&item, 4 * sizeof(uint16_t));
        code.debug_info = cursor_u32(&item);
        units = cursor_u32(&item);
    }
    code.start = cursor_offset(&item);
    code.size = units * DEX_CODE_UNIT;
    if (units && cursor_take(&item, units * DEX_CODE_UNIT))
        vector_push(&index->methods, code);
}

/* Returns how many bytes it has read. */
static size_t add_class(struct dex_index *index, const struct dex_header *header,
                        struct cursor definition)
{
    cursor_take(&definition, 4 * sizeof(uint32_t));
    struct dex_code code = {.header = header - index->headers.items,
                            .source = cursor_u32(&definition)};
    cursor_u32(&definition); /* annotations */
    uint32_t offset = cursor_u32(&definition);
    if (!offset)
        return CLASS_SIZE;
    struct cursor members = at(index, header->data + offset);
    size_t first = cursor_offset(&members);
    uint64_t counts[4]; /* static and instance fields, direct and virtual methods */
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++)
        counts[i] = cursor_count(&members, 2);
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        code.method = 0;
        for (uint64_t left = counts[i]; left && !members.failed; left--) {
            code.method += cursor_varint(&members);
            cursor_varint(&members); /* access flags */
            uint32_t item = i < 2 ? 0 : cursor_varint(&members);
            if (item)
                add_code(index, header, item, code);
        }
    }
    return CLASS_SIZE + cursor_offset(&members) - first;
}

/* R8's marker is a string that begins with a tilde, so it is among the last in their order. */
static char *find_map_id(const struct dex_index *index, const struct dex_header *header)
{
    enum { LAST_STRINGS = 1 << 16, MAX_MARKER_SIZE = 4096 };
    static const char key[] = "\"pg-map-id\":\"";
    for (uint32_t back = 1; back <= header->strings.count && back <= LAST_STRINGS; back++) {
        struct cursor text = string_bytes(index, header, header->strings.count - back);
        if (!cursor_left(&text) || *text.at < '~')
            break;
        if (cursor_left(&text) < 4 || memcmp(text.at, "~~R8", 4) != 0)
            continue;
        size_t size = cursor_left(&text) < MAX_MARKER_SIZE ? cursor_left(&text) : MAX_MARKER_SIZE;
        AUTO_FREE char *marker = must_strndup((const char *)text.at, size);
        const char *id = strstr(marker, key);
        if (id)
            return must_strndup(id + strlen(key), strcspn(id + strlen(key), "\""));
    }
    return NULL;
}

static int compare_codes(const void *left, const void *right)
{
    const struct dex_code *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->header, a->header)
                                          ?: COMPARE(b->method, a->method);
}

/* Each release of ART lays out a vdex file in its own way, but all align its dex files. */
void dex_index_init(struct dex_index *index, const void *bytes, size_t size)
{
    enum { ALIGNMENT = 4, MAX_HEADERS = 1024 };
    *index = (struct dex_index){.bytes = bytes, .size = size <= DEX_MAX_SIZE ? size : 0};
    for (uint64_t start = 0; start < index->size && index->headers.count < MAX_HEADERS;) {
        struct dex_header header;
        uint64_t own_size = read_header(index, start, &header);
        if (own_size)
            vector_push(&index->headers, header);
        start += own_size ? own_size / ALIGNMENT * ALIGNMENT : ALIGNMENT;
    }
    /* No two classes share their members, so a sound file is never read twice over. */
    size_t bytes_read = 0;
    vector_for_each (header, &index->headers) {
        for (uint32_t i = 0; i < header->classes.count && bytes_read <= size; i++)
            bytes_read +=
                add_class(index, header, row(index, header, header->classes, i, CLASS_SIZE));
    }
    if (index->headers.count)
        index->map_id = find_map_id(index, index->headers.items);
    if (index->methods.count)
        qsort(index->methods.items, index->methods.count, sizeof(struct dex_code), compare_codes);
}

void dex_index_deinit(struct dex_index *index)
{
    vector_deinit(&index->headers);
    vector_deinit(&index->methods);
    free(TAKE(index->map_id));
}

/* A block has a bit for each of 16 methods, and then the steps between their offsets. */
static uint32_t find_compact_debug_info(const struct dex_index *index,
                                        const struct dex_header *header, uint32_t method)
{
    enum { BLOCK = 16 };
    uint64_t blocks = header->data + header->debug_blocks;
    struct cursor entry =
        at(index, blocks + header->debug_table + method / BLOCK * sizeof(uint32_t));
    struct cursor block = at(index, blocks + cursor_u32(&entry));
    uint32_t present = __builtin_bswap16(cursor_u16(&block)), bit = 1U << method % BLOCK;
    uint32_t offset = header->debug_base;
    for (int steps = __builtin_popcount(present & (2 * bit - 1)); steps; steps--)
        offset += cursor_varint(&block);
    return present & bit && !entry.failed && !block.failed ? offset : 0;
}

/* Runs the method's line program up to the instruction at `pc`, in code units. */
static uint32_t find_line(struct cursor program, uint32_t pc)
{
    enum { END, ADVANCE_PC, ADVANCE_LINE, FIRST_SPECIAL = 10, LINE_BASE = -4, LINE_RANGE = 15 };
    /* The others are about local variables, prologues and files. */
    static const uint8_t operands[FIRST_SPECIAL] = {[3] = 3, [4] = 4, [5] = 1, [6] = 1, [9] = 1};
    uint32_t line = cursor_varint(&program), found = 0;
    for (size_t names = cursor_count(&program, 1); names; names--)
        cursor_varint(&program);
    uint64_t address = 0;
    for (uint8_t opcode; address <= pc && (opcode = cursor_u8(&program)) != END;) {
        if (opcode == ADVANCE_PC) {
            address += (uint32_t)cursor_varint(&program);
        } else if (opcode == ADVANCE_LINE) {
            line += (uint32_t)cursor_signed_varint(&program);
        } else if (opcode < FIRST_SPECIAL) {
            for (unsigned left = operands[opcode]; left; left--)
                cursor_varint(&program);
        } else {
            line += LINE_BASE + (opcode - FIRST_SPECIAL) % LINE_RANGE;
            address += (opcode - FIRST_SPECIAL) / LINE_RANGE;
            found = address <= pc ? line : found;
        }
    }
    return program.failed ? 0 : found;
}

static bool put_name(const struct dex_index *index, const struct dex_code *code,
                     struct buffer *name)
{
    const struct dex_header *header = &index->headers.items[code->header];
    struct cursor id = row(index, header, header->methods, code->method, METHOD_SIZE);
    struct cursor type = row(index, header, header->types, cursor_u16(&id), sizeof(uint32_t));
    cursor_u16(&id); /* the prototype */
    const char *method = string_of(index, header, cursor_u32(&id));
    const char *class = string_of(index, header, cursor_u32(&type));
    if (id.failed || type.failed || !*method || *class != 'L' || !has_suffix(class, ";"))
        return false;
    for (class ++; class[1]; class ++)
        buffer_put_u8(name, *class == '/' ? '.' : *class);
    buffer_printf(name, ".%s", method);
    return true;
}

bool dex_index_find(const struct dex_index *index, uint64_t offset, struct buffer *name,
                    struct dex_place *place)
{
    size_t after = vector_upper_bound(&index->methods, start, offset);
    const struct dex_code *code = after ? &index->methods.items[after - 1] : NULL;
    if (!code || offset - code->start >= code->size || !put_name(index, code, name))
        return false;
    *place = (struct dex_place){.start = code->start,
                                .is_shared = after > 1 && code[-1].start == code->start};
    if (place->is_shared)
        return true;
    const struct dex_header *header = &index->headers.items[code->header];
    const char *source = string_of(index, header, code->source);
    place->source = *source ? source : NULL;
    uint32_t program = header->is_compact ? find_compact_debug_info(index, header, code->method)
                                          : code->debug_info;
    place->has_lines = program;
    if (program)
        place->line =
            find_line(at(index, header->data + program), (offset - code->start) / DEX_CODE_UNIT);
    return true;
}
