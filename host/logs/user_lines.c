#include "host/logs/user_lines.h"

#include <ctype.h>

#include "host/logs/scan.h"
#include "shared/base/affix.h"

enum { SHORTEST_BUILD_ID = 16 };

static bool refuse(struct logged_frame *frame)
{
    logged_frame_deinit(frame);
    return false;
}

static struct identity build_id_at(const char *text)
{
    AUTO_FREE char *digits = must_strndup(text, scan_hex_length(text));
    return identity_parse(IDENTITY_BUILD_ID, digits);
}

/* Moves past the first "#12 ". */
static bool scan_frame_number(const char **at, uint64_t *number)
{
    for (const char *next = *at; scan_past(&next, "#");) {
        if (scan_decimal(&next, number) && scan_spaces(&next)) {
            *at = next;
            return true;
        }
    }
    return false;
}

/* The parenthesis that closes the one at `open`, or NULL. */
static const char *group_end(const char *open)
{
    for (size_t depth = 0; *open; open++) {
        depth += *open == '(';
        if (*open == ')' && !--depth)
            return open;
    }
    return NULL;
}

static void read_tombstone_group(const char *at, const char *end, struct logged_frame *out)
{
    size_t length = end - at;
    if (scan_word(&at, "offset 0x")) {
        scan_hex(&at, &out->archive_offset);
    } else if (scan_word(&at, "BuildId: ") ||
               (length >= SHORTEST_BUILD_ID && scan_hex_length(at) == length)) {
        out->build_id = build_id_at(at);
    } else if (!out->symbol && length && !has_prefix(at, "deleted)")) {
        const char *plus = memrchr(at, '+', length), *digits = plus ? plus + 1 : "";
        bool has_offset = scan_number(&digits, &out->offset) && digits == end;
        out->offset = has_offset ? out->offset : 0;
        out->symbol = must_strndup(at, (has_offset ? plus : end) - at);
    }
}

/* Bytecode and generated code have frames of the same form. */
static bool is_managed(const struct logged_frame *frame)
{
    static const char *const endings[] = {".jar", ".dex", ".vdex", ".abc", ".hap", ".hsp"};
    if (frame->build_id.kind)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
        if (has_suffix(frame->path, endings[i]))
            return true;
    }
    return has_prefix(frame->path, "/memfd:") || has_prefix(frame->path, "/dev/") ||
           (has_suffix(frame->path, ".apk") && frame->symbol && strchr(frame->symbol, '.'));
}

static bool scan_tombstone_start(const char **at, uint64_t *number)
{
    while (scan_frame_number(at, number)) {
        if (scan_word(at, "pc "))
            return true;
    }
    return false;
}

bool parse_tombstone_frame(const char *line, struct logged_frame *out)
{
    const char *at = line;
    uint64_t number;
    if (!scan_tombstone_start(&at, &number))
        return false;
    scan_word(&at, "0x");
    out->is_low = scan_hex_length(at) <= 2 * sizeof(uint32_t);
    if (!scan_hex(&at, &out->address))
        return refuse(out);
    if (scan_word(&at, "(") && scan_hex(&at, &out->runtime))
        scan_word(&at, ")");
    scan_spaces(&at);
    out->form = FORM_NO_FILE;
    if (*at != '/')
        return true;
    size_t length = strcspn(at, "(");
    while (at[length - 1] == ' ')
        length--;
    out->path = must_strndup(at, length);
    at += length;
    for (const char *end; scan_spaces(&at), *at == '(' && (end = group_end(at)); at = end + 1)
        read_tombstone_group(at + 1, end, out);
    /* Both unwinders step back from a return address before they print it. */
    out->role = number ? ADDRESS_CALL : ADDRESS_PC;
    out->form = is_managed(out) ? FORM_NO_FILE : FORM_LINKED;
    return true;
}

/* The start of the last "(PATH+0x1139)", whose path may hold parentheses too. */
static const char *find_module_offset(const char *line, const char **plus, uint64_t *offset)
{
    *plus = NULL;
    for (const char *at = line; scan_past(&at, "+0x");) {
        const char *sign = at - strlen("+0x");
        uint64_t value;
        if (scan_hex(&at, &value) && *at == ')') {
            *plus = sign;
            *offset = value;
        }
    }
    size_t depth = 1;
    for (const char *at = *plus; at && at-- > line;) {
        depth += *at == ')';
        if (*at == '(' && !--depth)
            return at == line || at[-1] == ' ' ? at + 1 : NULL;
    }
    return NULL;
}

bool parse_sanitizer_frame(const char *line, struct logged_frame *out)
{
    const char *plus, *at = line;
    uint64_t offset = 0, number = 0;
    const char *path = find_module_offset(line, &plus, &offset);
    if (!path || path == plus)
        return false;
    /* Other lines have the addresses of variables in this form. */
    bool is_numbered = scan_frame_number(&at, &number) && at < path;
    if (!is_numbered && !strstr(line, "SUMMARY: ") && !strstr(plus, ": runtime error: ") &&
        !strstr(line, "record_addr:"))
        return false;
    if (is_numbered && scan_word(&at, "0x"))
        scan_hex(&at, &out->runtime);
    /* A name that is followed by more is C++'s, or has a line and so may be an inlined one. */
    if (is_numbered && scan_word(&at, " in ") && at + strcspn(at, " ") == path - strlen(" ("))
        out->outer_symbol = must_strndup(at, strcspn(at, " "));
    out->is_low = out->runtime <= UINT32_MAX;
    out->form = *path == '[' || has_prefix(path, "linux-vdso") ? FORM_NO_FILE : FORM_LINKED;
    /* The runtime steps back from every address, and first steps forward from a faulting pc. */
    out->role = is_numbered && number ? ADDRESS_CALL : ADDRESS_PC;
    out->path = must_strndup(path, plus - path);
    out->address = offset;
    if (scan_past(&plus, "(BuildId: ") && plus[scan_hex_length(plus)] == ')')
        out->build_id = build_id_at(plus);
    return true;
}

/* Reads "(main+0x1d)", "(+0x1139)" or "()", which ends at `close`. Returns its start, or NULL. */
static const char *read_glibc_place(const char *line, const char *close, struct logged_frame *out)
{
    const char *open = memrchr(line, '(', close - line);
    if (!open || open + 1 == close)
        return open;
    const char *plus = memrchr(open, '+', close - open), *digits = plus ? plus + 1 : "";
    if (!scan_number(&digits, &out->offset) || digits != close || memchr(open, ' ', plus - open))
        return NULL;
    if (plus == open + 1) {
        out->address = out->offset;
    } else {
        out->form = FORM_SYMBOL;
        out->symbol = must_strndup(open + 1, plus - open - 1);
    }
    return open;
}

bool parse_glibc_frame(const char *line, struct logged_frame *out)
{
    const char *bracket = strrchr(line, '['), *at = bracket;
    if (!at || !scan_word(&at, "[0x") || !scan_hex(&at, &out->runtime) || strcmp(at, "]") != 0)
        return refuse(out);
    /* With neither a symbol nor an offset, the program lies where it was linked. */
    out->form = FORM_LINKED;
    out->address = out->runtime;
    out->role = ADDRESS_RETURN;
    out->is_low = out->runtime <= UINT32_MAX;
    const char *end = bracket - scan_follows(line, bracket, ") ");
    bool has_place = scan_follows(line, end, ")");
    if (has_place && !(end = read_glibc_place(line, end - 1, out)))
        return refuse(out);
    const char *space = memrchr(line, ' ', end - line), *path = space ? space + 1 : line;
    out->path = must_strndup(path, end - path);
    /* "table[0x10]" is no frame. */
    if (path == end || has_prefix(out->path, "linux-vdso") || has_prefix(out->path, "linux-gate") ||
        (!has_place && !strchr(out->path, '/')))
        out->form = FORM_NO_FILE;
    return true;
}

/* Since Linux 6.10, x86 puts the pc's offset in the file before the mapping. */
static bool read_mapping(const char *at, struct faulted_mapping *mapping, uint64_t *file_offset)
{
    if (!scan_past(&at, " in "))
        return false;
    const char *name = at;
    if (!scan_past(&at, "["))
        return false;
    size_t length = at - 1 - name;
    if (scan_hex(&at, &mapping->start) && scan_word(&at, ",")) {
        *file_offset = mapping->start;
        scan_hex(&at, &mapping->start);
    }
    if (!length || !scan_word(&at, "+") || !scan_hex(&at, &mapping->size) || *at != ']')
        return false;
    mapping->name = must_strndup(name, length);
    return true;
}

static bool place_in_mapping(const struct faulted_mapping *mapping, uint64_t address,
                             enum address_role role, struct logged_frame *out)
{
    for (unsigned step = 0; address - mapping->start >= mapping->size;) {
        if (!address_strip_further(&address, &step))
            return false;
    }
    *out = (struct logged_frame){.form = FORM_MAPPING,
                                 .role = role,
                                 .path = must_strdup(mapping->name),
                                 .offset = address - mapping->start,
                                 .size = mapping->size,
                                 .runtime = address,
                                 .is_low = address <= UINT32_MAX};
    return true;
}

static bool parse_x86_fault(const char *line, struct logged_frame *out)
{
    const char *at = line;
    struct faulted_mapping mapping = {0};
    uint64_t pc, file_offset = 0;
    if ((!scan_past(&at, " ip ") && !scan_past(&at, " ip:")) || !scan_hex(&at, &pc) ||
        !scan_word(&at, " sp") || !read_mapping(at, &mapping, &file_offset))
        return false;
    /* A breakpoint traps once it has run. */
    bool is_after = strstr(line, "trap int3");
    bool is_inside = place_in_mapping(&mapping, pc - is_after, ADDRESS_PC, out);
    free(mapping.name);
    if (is_inside && file_offset) {
        out->form = FORM_FILE_OFFSET;
        out->offset = file_offset - is_after;
    }
    return is_inside;
}

bool parse_fault_frame(const char *line, struct faulted_mapping *mapping, struct logged_frame *out)
{
    const char *at = line;
    if (scan_past(&at, "]: unhandled ")) {
        free(TAKE(mapping->name));
        read_mapping(at, mapping, &(uint64_t){0});
        return false;
    }
    bool is_pc = mapping->name && scan_past(&at, "pc : ");
    if (!is_pc && !(mapping->name && scan_past(&at, "lr : ")))
        return parse_x86_fault(line, out);
    uint64_t address;
    scan_word(&at, "[<");
    bool is_found = scan_hex(&at, &address) &&
                    place_in_mapping(mapping, address, is_pc ? ADDRESS_PC : ADDRESS_LINK, out);
    if (!is_pc)
        free(TAKE(mapping->name));
    return is_found;
}

uint64_t parse_writer(const char *line)
{
    for (const char *at = line; *at && *at != '{' && *at != '#';) {
        const char *next = at;
        uint64_t pid, tid;
        if (!isdigit((unsigned char)*at)) {
            at++;
            continue;
        }
        if (scan_decimal(&next, &pid) && (has_prefix(next, "]: ") || has_prefix(next, "): ") ||
                                          (scan_spaces(&next) && scan_decimal(&next, &tid) &&
                                           scan_spaces(&next) && isupper((unsigned char)*next))))
            return pid;
        at += strspn(at, "0123456789");
    }
    return 0;
}
