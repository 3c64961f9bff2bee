#include "host/views/log/missing_files.h"

#include "host/output/json.h"
#include "host/output/text.h"

enum cause { NOTHING, NOT_FOUND, OTHER_BUILD, NO_DEBUG_INFO, NOT_PLACED, CAUSE_COUNT };

static enum cause cause_of(const struct log_file *file)
{
    return !file->frames_without_line    ? NOTHING
           : !file->object               ? NOT_FOUND
           : log_file_objection(file)    ? OTHER_BUILD
           : !object_dwarf(file->object) ? NO_DEBUG_INFO
           : file->frames_unnamed        ? NOT_PLACED
                                         : NOTHING;
}

static size_t frames_of(const struct log_file *file)
{
    return cause_of(file) == NOT_PLACED ? file->frames_unnamed : file->frames_without_line;
}

static void print_file(const struct log_file *file, enum cause cause, FILE *out)
{
    static const char *const texts[CAUSE_COUNT] = {
        [NOT_FOUND] = "not found",
        [OTHER_BUILD] = "the file at hand is another build: ",
        [NO_DEBUG_INFO] = "it has no debug information",
        [NOT_PLACED] = "the log does not show where in it they lie"};
    bool has_id = file->build_id.kind;
    text_print_line(out, "  %s%s%s%s, %zu frame%s: %s%s", file->path, has_id ? " (build ID " : "",
                    identity_format(&file->build_id).text, has_id ? ")" : "", frames_of(file),
                    text_plural(frames_of(file)), texts[cause], log_file_objection(file) ?: "");
}

void missing_files_print(const struct log_files *files, bool has_device, FILE *out)
{
    size_t count = 0;
    bool needs_program = false, needs_kernel = false, needs_boot = false, may_be_on_device = false;
    vector_for_each (item, &files->all) {
        const struct log_file *file = *item;
        enum cause cause = cause_of(file);
        if (!cause)
            continue;
        if (!count++)
            fputs("farstack: some frames have no source line:\n", out);
        print_file(file, cause, out);
        needs_program |= !file->is_kernel && cause != NOT_PLACED;
        needs_kernel |= file->is_kernel && cause != NOT_PLACED;
        needs_boot |= file->has_bare_addresses && cause == NOT_PLACED;
        may_be_on_device |= !file->is_kernel && cause == NOT_FOUND && !has_device;
    }
    if (needs_program)
        fputs("Give --symbols the unstripped files of the build that crashed.\n", out);
    if (may_be_on_device)
        fputs("For the system's files, add --device or --sysroot; --sysroot / is this machine.\n",
              out);
    if (needs_kernel)
        fputs("Give --vmlinux the kernel that ran, and --symbols its unstripped modules.\n", out);
    if (needs_boot)
        fputs("A bare kernel address needs the log's \"Kernel Offset\" line, or --kallsyms or "
              "--device in the same boot.\n",
              out);
}

void missing_files_print_json(const struct log_files *files, FILE *out)
{
    static const char *const keys[CAUSE_COUNT] = {[NOT_FOUND] = "not-found",
                                                  [OTHER_BUILD] = "other-build",
                                                  [NO_DEBUG_INFO] = "no-debug-info",
                                                  [NOT_PLACED] = "not-placed"};
    struct json root = json_open(out, JSON_COMPACT), list = json_put_array(root, "missing");
    vector_for_each (item, &files->all) {
        const struct log_file *file = *item;
        if (!cause_of(file))
            continue;
        struct json entry = json_put_object(list, NULL);
        json_put_string(entry, "file", file->path);
        json_put_string(entry, "build_id",
                        file->build_id.kind ? identity_format(&file->build_id).text : NULL);
        json_put_uint(entry, "frames", frames_of(file));
        json_put_string(entry, "cause", keys[cause_of(file)]);
    }
    json_close(root);
}
