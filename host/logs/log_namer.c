#include "host/logs/log_namer.h"

#include "host/logs/java_lines.h"
#include "host/logs/markup.h"
#include "host/logs/scan.h"
#include "host/logs/user_frames.h"
#include "host/logs/user_lines.h"
#include "host/symbolize/demangle.h"

/* A process whose lines may be mixed with those of others. */
struct log_writer {
    struct markup markup;
    enum callee_kind callee;
    size_t last_frame_line;
};

struct log_namer {
    struct log_files files;
    struct kernel_frames *kernel;
    log_lines lines;
    struct buffer clean;
    struct source_frames other;

    /* Of the present log. */
    size_t line_number;
    struct table writers; /* by process */
    VECTOR(struct kernel_boot *) boots;
    struct kernel_trace trace;
    struct faulted_mapping mapping;
    struct placed_frame fault; /* the last frame, if it was a program's fault on x86 */
};

static void clear_lines(struct log_namer *namer)
{
    vector_for_each (line, &namer->lines) {
        logged_frame_deinit(&line->frame);
        free(line->code);
    }
    namer->lines.count = 0;
}

void log_namer_start_log(struct log_namer *namer)
{
    clear_lines(namer);
    table_for_each (entry, &namer->writers) {
        markup_deinit(&((struct log_writer *)table_entry_pointer(entry))->markup);
        free(table_entry_pointer(entry));
    }
    table_clear(&namer->writers);
    vector_for_each (boot, &namer->boots)
        free(*boot);
    namer->boots.count = 0;
    free(TAKE(namer->mapping.name));
    namer->trace = (struct kernel_trace){0};
    namer->fault = (struct placed_frame){0};
}

struct error *log_namer_create(struct object_store *store, const struct kernel_sources *kernel,
                               struct log_namer **out)
{
    AUTO(log_namer_destroy_at) struct log_namer *namer = must_calloc(1, sizeof(*namer));
    namer->files = (struct log_files){.store = store, .symbolizer = symbolizer_create(true)};
    TRY(kernel_frames_create(&namer->files, kernel, &namer->kernel));
    *out = TAKE(namer);
    return NULL;
}

void log_namer_destroy(struct log_namer *namer)
{
    if (!namer)
        return;
    log_namer_start_log(namer);
    table_deinit(&namer->writers);
    vector_deinit(&namer->boots);
    vector_deinit(&namer->lines);
    vector_deinit(&namer->other.frames);
    buffer_deinit(&namer->clean);
    kernel_frames_destroy(namer->kernel);
    log_files_deinit(&namer->files);
    symbolizer_destroy(namer->files.symbolizer);
    free(namer);
}

const struct log_files *log_namer_files(const struct log_namer *namer)
{
    return &namer->files;
}

static struct log_writer *writer_of(struct log_namer *namer, const char *text)
{
    uint64_t pid = parse_writer(text);
    struct log_writer *writer = table_get_pointer(&namer->writers, pid);
    if (!writer)
        table_put_pointer(&namer->writers, pid, writer = must_calloc(1, sizeof(*writer)));
    return writer;
}

static struct kernel_boot *add_boot(struct log_namer *namer)
{
    return *vector_push(&namer->boots, must_calloc(1, sizeof(struct kernel_boot)));
}

static struct kernel_boot *present_boot(struct log_namer *namer)
{
    struct kernel_boot *last =
        namer->boots.count ? namer->boots.items[namer->boots.count - 1] : NULL;
    return last && !last->has_panicked ? last : add_boot(namer);
}

static void note_boot(struct log_namer *namer, const char *text)
{
    struct kernel_version version;
    bool is_boot;
    uint64_t slide;
    if (parse_kernel_version(text, &version, &is_boot)) {
        struct kernel_boot *boot = present_boot(namer);
        const struct kernel_version *known = &boot->version;
        if (is_boot || (*known->release && (strcmp(known->release, version.release) != 0 ||
                                            strcmp(known->build, version.build) != 0)))
            boot = add_boot(namer);
        /* The line about a hung task lacks the build ID. */
        if (!version.build_id.kind)
            version.build_id = boot->version.build_id;
        boot->version = version;
    } else if (parse_kernel_offset(text, &slide)) {
        struct kernel_boot *boot = present_boot(namer);
        boot->has_panicked = true;
        boot->slide = slide;
    }
}

static void parse_line(struct log_namer *namer, struct log_line *line)
{
    scan_clean(line->line.text, line->line.size, &namer->clean);
    const char *text = buffer_string(&namer->clean);
    struct logged_frame *frame = &line->frame;
    struct logged_code code;
    namer->line_number += !!*text;
    if ((strstr(text, "{{{") && markup_parse(&writer_of(namer, text)->markup, text, frame)) ||
        parse_tombstone_frame(text, frame) || parse_glibc_frame(text, frame) ||
        parse_sanitizer_frame(text, frame) || parse_fault_frame(text, &namer->mapping, frame)) {
        line->writer = writer_of(namer, text);
        line->follows_frame = line->writer->last_frame_line &&
                              line->writer->last_frame_line + 1 == namer->line_number;
        line->writer->last_frame_line = namer->line_number;
    } else if (parse_kernel_frame(text, &namer->trace, frame)) {
        line->boot = present_boot(namer);
    } else if (parse_code(text, &namer->trace, &code)) {
        line->code = must_memdup(&code, sizeof(code));
    } else {
        note_boot(namer, text);
    }
}

static void place_line(struct log_namer *namer, struct log_line *line)
{
    const struct logged_code *code = line->code;
    struct log_writer *writer = line->writer;
    if (writer) {
        /* After other lines, this may be the first frame of another backtrace. */
        if (!line->follows_frame && writer->callee == CALLEE_PLAIN)
            writer->callee = CALLEE_NONE;
        user_frame_place(&namer->files, &line->frame, &writer->callee, &line->place);
    } else if (line->boot) {
        kernel_frames_place(namer->kernel, line->boot, &line->frame, &line->place);
    } else if (code && code->arch == ARCH_X86_64) {
        user_frame_compare_code(&namer->fault, code->bytes + code->pc, code->size - code->pc);
    }
    bool is_fault = line->frame.form == FORM_MAPPING || line->frame.form == FORM_FILE_OFFSET;
    namer->fault = is_fault ? line->place : (struct placed_frame){0};
    if (line->place.file && !line->place.file->build_id.kind)
        line->place.is_unverified = true;
}

const log_lines *log_namer_take(struct log_namer *namer, struct line_reader *reader)
{
    enum { MAX_LINES = 1 << 15 };
    clear_lines(namer);
    for (struct line line; namer->lines.count < MAX_LINES && line_reader_next(reader, &line);)
        parse_line(namer, vector_push(&namer->lines, (struct log_line){.line = line}));
    vector_for_each (line, &namer->lines)
        place_line(namer, line);
    return &namer->lines;
}

/* Keeps the outer frames, as far as they are the same for both. */
static void keep_common(struct source_frames *names, const struct source_frames *other)
{
    size_t count = 0;
    while (names->start == other->start && count < names->frames.count &&
           count < other->frames.count) {
        struct source_frame *ours = &names->frames.items[count];
        const struct source_frame *theirs = &other->frames.items[count];
        if (ours->function != theirs->function)
            break;
        count++;
        if (ours->file != theirs->file || ours->line != theirs->line) {
            *ours = (struct source_frame){.function = ours->function};
            break;
        }
    }
    names->frames.count = count;
}

void log_namer_name(struct log_namer *namer, const struct log_line *line, struct source_frames *out)
{
    const struct placed_frame *place = &line->place;
    struct log_file *file = place->file;
    struct symbolizer *symbolizer = namer->files.symbolizer;
    *out = (struct source_frames){.frames = out->frames};
    out->frames.count = 0;
    struct java_store *java = object_store_java(namer->files.store);
    if (java_store_may_have_mappings(java)) {
        scan_clean(line->line.text, line->line.size, &namer->clean);
        java_line_retrace(java, buffer_string(&namer->clean), out);
    }
    if (!file || out->frames.count)
        return;
    bool is_refused = log_file_objection(file);
    if (place->is_placed && !is_refused) {
        symbolizer_name(symbolizer, file->object, place->address, out);
        if (place->is_in_doubt) {
            symbolizer_name(symbolizer, file->object, place->address - 1, &namer->other);
            keep_common(out, &namer->other);
        }
    } else if (place->symbol && !is_refused) {
        const char *name = demangle_symbol(symbolizer_strings(symbolizer), place->symbol);
        vector_push(&out->frames, (struct source_frame){.function = name});
    }
    if (out->frames.count == 1 && !out->frames.items[0].function && !out->frames.items[0].file)
        out->frames.count = 0;
    file->frames++;
    file->frames_unnamed += !out->frames.count;
    file->frames_without_line += !out->frames.count || !out->frames.items[0].file;
}
