#include "host/cli/steps/diff_sides.h"

#include "host/analysis/diff_event.h"
#include "host/capture/capture_list.h"

void diff_sides_deinit(struct diff_sides *sides)
{
    vector_for_each (file, &sides->files) {
        free(file->path);
        sample_selection_deinit(&file->selection);
    }
    vector_deinit(&sides->files);
}

struct error *diff_sides_add(struct diff_sides *sides, enum diff_side side, const char *operand)
{
    AUTO(string_list_deinit) string_list paths = {0};
    TRY(capture_list_add(&paths, operand));
    vector_for_each (path, &paths)
        vector_push(&sides->files, (struct diff_file){.path = must_strdup(*path), .side = side});
    return NULL;
}

struct error *diff_sides_load(struct diff_sides *sides, const struct symbol_options *symbols,
                              const struct profile_filter *filter, diff_captures *out)
{
    vector_for_each (file, &sides->files) {
        struct error *error =
            load_selection(&(struct operands){&file->path, 1}, symbols, filter, &file->selection);
        if (error)
            return strstr(error->message, file->path) ? error
                                                      : error_prefix(error, "%s", file->path);
        vector_push(out, (struct diff_capture){.path = file->path,
                                               .profile = &file->selection.profile,
                                               .side = file->side,
                                               .filtered_out = file->selection.filtered_out});
    }
    diff_choose_event(out, filter, &stderr_warnings);
    return NULL;
}
