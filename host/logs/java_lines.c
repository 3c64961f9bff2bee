#include "host/logs/java_lines.h"

#include "host/logs/scan.h"
#include "shared/base/affix.h"

/* R8 can put the mapping's ID in the place of every source file's name. */
#define MAP_ID_SOURCE "r8-map-id-"

static void retrace(struct proguard *mapping, const char *method, size_t length, uint32_t line,
                    struct source_frames *out)
{
    AUTO_FREE char *name = must_strndup(method, length);
    AUTO_VECTOR java_frames frames = {0};
    if (mapping)
        proguard_retrace(mapping, name, line, &frames);
    vector_for_each (frame, &frames)
        vector_push(&out->frames, (struct source_frame){frame->method, frame->source, frame->line});
}

/* False if `at` is not followed by "METHOD(SOURCE)". */
static bool read_call(struct java_store *store, const char *method, struct source_frames *out)
{
    /* A JVM may put "loader/module/" first. */
    const char *open = method + strcspn(method, " (");
    const char *slash = memrchr(method, '/', open - method), *source = open + 1;
    if (*open != '(' || !strchr(source, ')'))
        return false;
    method = slash ? slash + 1 : method;
    const char *after = source + strcspn(source, ":)");
    AUTO_FREE char *name = must_strndup(source, after - source);
    uint64_t line;
    if (!scan_word(&after, ":") || !scan_decimal(&after, &line) || line > PROGUARD_NO_LINE)
        line = PROGUARD_NO_LINE;
    const char *id = has_prefix(name, MAP_ID_SOURCE) ? name + strlen(MAP_ID_SOURCE) : NULL;
    retrace(java_store_mapping(store, id, "the log"), method, open - method, line, out);
    return true;
}

/* The offset is in bytes of a method whose lines the log does not have. */
static void read_tombstone_frame(struct proguard *mapping, const char *text,
                                 struct source_frames *out)
{
    if (!scan_past(&text, " pc "))
        return;
    while (!out->frames.count && scan_past(&text, " (")) {
        size_t length = strcspn(text, " +()");
        if (text[length] == '+' || text[length] == ')')
            retrace(mapping, text, length, PROGUARD_NO_LINE, out);
    }
}

/* Short names are common words, so only these places count. */
static void read_exception(struct proguard *mapping, const char *text, struct source_frames *out)
{
    if (!scan_past(&text, "Caused by: ") && !scan_past(&text, "Suppressed: ") &&
        !scan_past(&text, "AndroidRuntime: ") &&
        !(scan_past(&text, "Exception in thread \"") && scan_past(&text, "\" ")))
        return;
    AUTO_FREE char *name = must_strndup(text, strcspn(text, ":"));
    const char *original = proguard_find_class(mapping, name);
    if (original && strcmp(original, name) != 0)
        vector_push(&out->frames, (struct source_frame){.function = original});
}

void java_line_retrace(struct java_store *store, const char *text, struct source_frames *out)
{
    for (const char *at = text; scan_past(&at, "at ");) {
        if ((at - text == strlen("at ") || scan_follows(text, at, " at ")) &&
            read_call(store, at, out))
            return;
    }
    struct proguard *mapping = java_store_mapping(store, NULL, NULL);
    if (mapping)
        read_tombstone_frame(mapping, text, out);
    if (mapping && !out->frames.count)
        read_exception(mapping, text, out);
}
