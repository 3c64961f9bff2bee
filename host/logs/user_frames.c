#include "host/logs/user_frames.h"

#include <inttypes.h>

#include "shared/base/affix.h"

enum { SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10 };

/* The store's "app.apk!/lib/arm64-v8a/libapp.so" for Android's "app.apk!libapp.so" and an offset.
 */
static char *store_path(struct object_store *store, const struct logged_frame *frame,
                        const struct map_hint *hint)
{
    const char *mark = strrchr(frame->path, '!');
    if (mark && mark[1] == '/')
        return must_strdup(frame->path);
    AUTO_FREE char *archive =
        must_strndup(frame->path, mark ? (size_t)(mark - frame->path) : SIZE_MAX);
    uint64_t offset = frame->archive_offset;
    AUTO_FREE char *member =
        offset ? object_store_find_member(store, archive, hint, &offset) : NULL;
    if (member && (!mark || !strcmp(basename(member), mark + 1)))
        return TAKE(member);
    return mark ? must_format("%s!/%s", archive, mark + 1) : TAKE(archive);
}

static struct log_file *file_of(struct log_files *files, const struct logged_frame *frame)
{
    AUTO_FREE char *context = must_format("%" PRIx64, frame->archive_offset);
    bool is_new;
    struct log_file *file = log_files_get(files, frame->path, &frame->build_id, context, &is_new);
    if (!is_new)
        return file;
    const struct map_hint hint = {.is_low = frame->is_low};
    AUTO_FREE char *path = store_path(files->store, frame, &hint);
    log_file_set_object(file, frame->build_id.kind
                                  ? object_store_get(files->store, &frame->build_id, path)
                                  : object_store_get_by_path(files->store, path, &hint));
    return file;
}

static uint64_t without_mode(const struct log_file *file, uint64_t address)
{
    return address & ~arch_mode_bits(object_arch(file->object));
}

/* Several versions of a symbol can have one name. A file is loaded at the start of a page. */
static bool find_from_symbol(struct log_files *files, struct log_file *file,
                             const struct logged_frame *frame, uint64_t *address)
{
    AUTO_VECTOR symbol_extents found = {0};
    symbolizer_find_symbols(files->symbolizer, file->object, frame->symbol, &found);
    size_t fitting = 0;
    vector_for_each (symbol, &found) {
        /* The offset counts from a symbol's value, which has the Thumb bit. */
        uint64_t mode = arch_mode_bits(object_arch(file->object));
        uint64_t candidate = without_mode(file, symbol->start + frame->offset + mode);
        if ((candidate ^ without_mode(file, frame->runtime)) % SMALLEST_PAGE == 0 &&
            candidate <= symbol->end) {
            *address = candidate;
            fitting++;
        }
    }
    if (!fitting)
        log_file_contradict(file, "%s is not where the log has it", frame->symbol);
    return fitting == 1;
}

/* The kernel names the mapping alone. Its size tells which segment it is, and the page size. */
static bool find_in_mapping(struct log_file *file, const struct logged_frame *frame,
                            uint64_t *address)
{
    size_t fitting = 0;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(object_code(file->object), i, &segment); i++) {
        for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
            uint64_t start = segment.p_vaddr & -page;
            uint64_t end = (segment.p_vaddr + segment.p_filesz + page - 1) & -page;
            if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
                end - start != frame->size || (frame->runtime - frame->offset) % page)
                continue;
            fitting += !fitting || *address != start + frame->offset;
            *address = start + frame->offset;
        }
    }
    if (!fitting)
        log_file_contradict(file, "it has no code of the size of the log's mapping");
    return fitting == 1;
}

/* The last word of a C++ name before its arguments, on which all demanglers agree. */
static char *plain_name(const char *name)
{
    AUTO_BUFFER struct buffer word = {0};
    size_t depth = 0;
    for (const char *at = name; *at && (depth || *at != '(' || !word.size); at++) {
        if (strchr("<([{", *at))
            depth++;
        else if (strchr(">)]}", *at))
            depth -= depth > 0;
        else if (!depth && strchr(": ", *at))
            word.size = 0;
        else if (!depth)
            buffer_put_u8(&word, *at);
    }
    return must_strdup(buffer_string(&word));
}

static bool has_function(struct log_files *files, struct log_file *file,
                         const struct logged_frame *frame, uint64_t address)
{
    uint64_t start = without_mode(file, address) - (frame->offset & without_mode(file, UINT64_MAX));
    AUTO_VECTOR symbol_extents found = {0};
    symbolizer_find_symbols(files->symbolizer, file->object, frame->symbol, &found);
    vector_for_each (symbol, &found) {
        if (symbol->start == start)
            return true;
    }
    struct source_frames names = {0};
    symbolizer_name(files->symbolizer, file->object, start, &names);
    const char *ours = names.frames.count ? names.frames.items[0].function : NULL;
    vector_deinit(&names.frames);
    AUTO_FREE char *theirs = plain_name(frame->symbol);
    bool is_comparable = ours && !strstr(frame->symbol, "operator") && !strchr(frame->symbol, '$');
    /* A stripped copy may lack the name, and then its unwind tables may still have the start. */
    return !found.count && (!ours || names.start == start) &&
           (!is_comparable || strstr(ours, theirs));
}

static bool may_lie_in(struct log_files *files, struct log_file *file, const char *name,
                       uint64_t address)
{
    AUTO_VECTOR symbol_extents found = {0};
    symbolizer_find_symbols(files->symbolizer, file->object, name, &found);
    vector_for_each (symbol, &found) {
        if (address >= symbol->start && address < symbol->end)
            return true;
    }
    return !found.count;
}

static bool find_linked(struct log_files *files, struct log_file *file,
                        const struct logged_frame *frame, uint64_t *address)
{
    *address = frame->address;
    for (unsigned step = 0; arch_table[object_arch(file->object)].signs_pointers;) {
        if (!address_strip_further(address, &step))
            break;
    }
    if (!file->build_id.kind && frame->symbol && !has_function(files, file, frame, *address))
        log_file_contradict(file, "%s is not where the log has it", frame->symbol);
    if (!file->build_id.kind && frame->outer_symbol &&
        !may_lie_in(files, file, frame->outer_symbol, *address))
        log_file_contradict(file, "%s is not where the log has it", frame->outer_symbol);
    return true;
}

static bool find_address(struct log_files *files, struct log_file *file,
                         const struct logged_frame *frame, uint64_t *address)
{
    switch (frame->form) {
    case FORM_SYMBOL:
        return find_from_symbol(files, file, frame, address);
    case FORM_MAPPING:
        return find_in_mapping(file, frame, address);
    case FORM_FILE_OFFSET:
        return object_link_address(file->object, frame->offset, frame->runtime, address);
    default:
        return find_linked(files, file, frame, address);
    }
}

/* For a frame whose code we lack. A trampoline lies in the vDSO, in a page of its own, or in libc.
 */
static enum callee_kind guess_callee(const struct logged_frame *frame)
{
    if (frame->symbol)
        return strstr(frame->symbol, "sigreturn") || strstr(frame->symbol, "restore")
                   ? CALLEE_SIGNAL
                   : CALLEE_PLAIN;
    const char *name = basename(frame->path ?: "");
    return frame->form == FORM_NO_FILE || has_prefix(name, "libc.") || has_prefix(name, "libc-") ||
                   has_prefix(name, "libpthread") || has_prefix(name, "ld-musl")
               ? CALLEE_UNKNOWN
               : CALLEE_PLAIN;
}

/* False if the code rules the frame out. */
static bool settle_role(struct log_file *file, uint64_t address, enum callee_kind callee,
                        enum address_role *role)
{
    if (*role == ADDRESS_CALL)
        return callee != CALLEE_PLAIN || file->build_id.kind ||
               log_file_weigh(file, call_around(file->object, address));
    if (*role == ADDRESS_LINK)
        return call_before(file->object, address) != CALL_ABSENT;
    if (*role != ADDRESS_RETURN)
        return true;
    enum call_evidence evidence = call_before(file->object, address);
    /* Handlers often put the pc from their context in place of the first frame. */
    if (callee == CALLEE_SIGNAL || (callee == CALLEE_NONE && evidence == CALL_ABSENT))
        *role = ADDRESS_PC;
    else if (callee == CALLEE_UNKNOWN)
        *role = ADDRESS_UNKNOWN;
    else
        return log_file_weigh(file, evidence);
    return true;
}

void user_frame_place(struct log_files *files, const struct logged_frame *frame,
                      enum callee_kind *callee, struct placed_frame *out)
{
    enum callee_kind before = *callee;
    *callee = guess_callee(frame);
    if (frame->form == FORM_NO_FILE)
        return;
    struct log_file *file = out->file = file_of(files, frame);
    uint64_t address = 0;
    if (!file->object || !find_address(files, file, frame, &address))
        return;
    address = without_mode(file, address);
    enum address_role role = frame->role;
    /* A log with build IDs has stepped back already, so only the other kind needs the code. */
    bool needs_code = !file->build_id.kind;
    bool is_trampoline =
        needs_code && (is_signal_return(file->object, address) ||
                       (role == ADDRESS_CALL && is_signal_return(file->object, address + 1)));
    if (is_trampoline)
        *callee = CALLEE_SIGNAL;
    else if (needs_code && object_code(file->object) && !log_file_objection(file))
        *callee = CALLEE_PLAIN;
    if (is_trampoline || settle_role(file, address, before, &role))
        placed_frame_set(out, address, is_trampoline ? ADDRESS_PC : role);
    else
        *callee = guess_callee(frame);
}

void user_frame_compare_code(const struct placed_frame *frame, const uint8_t *bytes, size_t size)
{
    size_t left;
    const uint8_t *ours =
        frame->is_placed ? object_bytes_at(frame->file->object, frame->address, &left) : NULL;
    if (ours && memcmp(ours, bytes, left < size ? left : size) != 0)
        log_file_contradict(frame->file, "its code differs from the log's");
}
