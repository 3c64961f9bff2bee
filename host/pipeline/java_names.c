#include "host/pipeline/java_names.h"

#include "shared/binary/dex_probe.h"

void java_names_deinit(struct java_names *names)
{
    string_pool_deinit(&names->strings);
    table_deinit(&names->marked_by_pid);
    vector_deinit(&names->retraced);
}

static const struct dex_index *index_of(const struct site *site)
{
    return site_is_bytecode(site) ? bytecode_index(site->file->bytecode) : NULL;
}

/* Of several builds in one process, such as an app and a library of the system, the user's wins. */
void java_names_note_site(struct java_names *names, const struct site *site)
{
    const struct dex_index *index = index_of(site);
    if (!index || !index->map_id)
        return;
    if (!table_get(&names->marked_by_pid, site->first_pid) ||
        java_store_mapping(names->store, index->map_id, NULL))
        table_put_pointer(&names->marked_by_pid, site->first_pid, site->file->bytecode);
}

static bool find_place(const struct site *site, struct buffer *name, struct dex_place *place)
{
    const struct dex_index *index = index_of(site);
    return index && dex_index_find(index, site->place.address, name, place);
}

void java_names_find(struct java_names *names, const struct site *site, struct source_frames *out)
{
    AUTO_BUFFER struct buffer name = {0};
    struct dex_place place;
    if (!find_place(site, &name, &place))
        return;
    /* That is how ART itself names code that several methods share. */
    if (place.is_shared)
        buffer_printf(&name, " [DEDUPED]");
    struct source_frame frame = {.function =
                                     string_pool_keep(&names->strings, buffer_string(&name))};
    if (names->lines) {
        frame.file = place.source;
        frame.line = site_is_whole_method(site) ? 0 : place.line;
    }
    vector_push(&out->frames, frame);
    out->start = place.start;
}

/* With full debug information ART writes "int a.B.c(int, long)", and otherwise "a.B.c". */
static const char *without_signature(struct java_names *names, const char *name)
{
    size_t type = strcspn(name, " (:");
    const char *method = name + type + 1;
    size_t length = name[type] == ' ' ? strcspn(method, " (:") : 0;
    if (!length || method[length] != '(' || !memchr(method, '.', length) ||
        !has_suffix(method, ")") || strpbrk(method, ":/"))
        return name;
    return string_pool_get(&names->strings,
                           string_pool_intern_length(&names->strings, method, length));
}

/* Compiled code does not say which dex it came from, and not every dex of an app need be marked. */
static struct proguard *mapping_of(struct java_names *names, const struct site *site)
{
    const struct dex_index *index = index_of(site);
    const struct bytecode *marked = index && index->map_id
                                        ? site->file->bytecode
                                        : table_get_pointer(&names->marked_by_pid, site->first_pid);
    return marked ? java_store_mapping(names->store, marked->index.map_id, marked->search.path)
                  : java_store_mapping(names->store, NULL, NULL);
}

/* R8 may leave the lines out of a dex, and then its mapping has instructions in their place. */
static uint32_t position_of(const struct site *site, const struct source_frame *frame)
{
    if (!site_is_bytecode(site))
        return frame->line ?: PROGUARD_NO_LINE;
    AUTO_BUFFER struct buffer name = {0};
    struct dex_place place;
    if (site_is_whole_method(site) || !find_place(site, &name, &place) || place.is_shared ||
        strcmp(buffer_string(&name), frame->function) != 0)
        return PROGUARD_NO_LINE;
    if (place.has_lines)
        return place.line ?: PROGUARD_NO_LINE;
    return index_of(site)->map_id ? (site->place.address - place.start) / DEX_CODE_UNIT
                                  : PROGUARD_NO_LINE;
}

static void add_originals(struct java_names *names, struct proguard *mapping,
                          const struct site *site, const struct source_frame *frame,
                          struct source_frames *out)
{
    const char *note = frame->function + strcspn(frame->function, " ");
    AUTO_FREE char *method = must_strndup(frame->function, note - frame->function);
    if (!proguard_retrace(mapping, method, position_of(site, frame), &names->retraced)) {
        vector_push(&out->frames, *frame);
        return;
    }
    for (size_t i = 0; i < (names->lines ? names->retraced.count : 1); i++) {
        const struct java_frame *original = &names->retraced.items[i];
        AUTO_FREE char *name = must_format("%s%s", original->method, note);
        vector_push(&out->frames, (struct source_frame){string_pool_keep(&names->strings, name),
                                                        names->lines ? original->source : NULL,
                                                        names->lines ? original->line : 0});
    }
}

void java_names_restore(struct java_names *names, const struct site *site, bool is_generated,
                        struct source_frames *found)
{
    const char *path = site->file ? site->file->path : "";
    /* A capture may have its own name for the frame, which is then kept as it is. */
    if (site_is_bytecode(site) && !found->frames.items[0].function)
        java_store_warn_of_unused_mapping(names->store, path);
    if (!found->frames.count || !found->frames.items[0].function ||
        !(is_generated || site_is_bytecode(site) || dex_probe_is_compiled(path)))
        return;
    struct proguard *mapping = mapping_of(names, site);
    struct source_frames restored = {.start = found->start};
    vector_for_each (frame, &found->frames) {
        if (frame->function)
            frame->function = without_signature(names, frame->function);
        if (mapping && frame->function)
            add_originals(names, mapping, site, frame, &restored);
        else
            vector_push(&restored.frames, *frame);
    }
    vector_deinit(&found->frames);
    *found = restored;
}
