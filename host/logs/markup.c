#include "host/logs/markup.h"

#include "host/logs/scan.h"

/* Beyond this the oldest are forgotten, which bounds the cost of a look-up. */
enum { MAX_MAPPINGS = 8192 };

struct module {
    struct identity build_id;
    char name[];
};

void markup_deinit(struct markup *markup)
{
    table_for_each (entry, &markup->modules)
        free(table_entry_pointer(entry));
    table_deinit(&markup->modules);
    vector_deinit(&markup->mappings);
    *markup = (struct markup){0};
}

static bool scan_field(const char **at, uint64_t *out)
{
    return scan_number(at, out) && scan_word(at, ":");
}

/* module:0:libc.so:elf:12ab */
static void add_module(struct markup *markup, const char *at)
{
    uint64_t number;
    if (!scan_field(&at, &number))
        return;
    const char *name = at;
    if (!scan_past(&at, ":elf:"))
        return;
    size_t length = at - strlen(":elf:") - name;
    struct module *module = must_calloc(1, sizeof(*module) + length + 1);
    memcpy(module->name, name, length);
    module->build_id = identity_parse(IDENTITY_BUILD_ID, at);
    free(table_get_pointer(&markup->modules, number));
    table_put_pointer(&markup->modules, number, module);
}

/* mmap:0x7f001000:0x2000:load:0:rx:0x1000 */
static void add_mapping(struct markup *markup, const char *at)
{
    struct markup_mapping mapping;
    if (!scan_field(&at, &mapping.start) || !scan_field(&at, &mapping.size) ||
        !scan_word(&at, "load:") || !scan_field(&at, &mapping.module) || !scan_past(&at, ":") ||
        !scan_number(&at, &mapping.link_address))
        return;
    if (markup->mappings.count == MAX_MAPPINGS)
        vector_splice(&markup->mappings, 0, MAX_MAPPINGS / 2, 0);
    vector_push(&markup->mappings, mapping);
}

static const struct markup_mapping *mapping_at(const struct markup *markup, uint64_t address)
{
    for (size_t i = markup->mappings.count; i--;) {
        if (address - markup->mappings.items[i].start < markup->mappings.items[i].size)
            return &markup->mappings.items[i];
    }
    return NULL;
}

/* 0x7f001139, and perhaps ":ra" or ":pc". */
static bool read_frame(const struct markup *markup, const char *at, bool is_return,
                       struct logged_frame *out)
{
    uint64_t address;
    if (!scan_number(&at, &address))
        return false;
    /* The writer says which it is, so nothing is left to be inferred from the code. */
    address -= scan_word(&at, ":ra") || (is_return && !scan_word(&at, ":pc"));
    const struct markup_mapping *mapping;
    for (unsigned step = 0; !(mapping = mapping_at(markup, address));) {
        if (!address_strip_further(&address, &step))
            return false;
    }
    const struct module *module = table_get_pointer(&markup->modules, mapping->module);
    if (!module)
        return false;
    *out = (struct logged_frame){.form = FORM_LINKED,
                                 .path = must_strdup(module->name),
                                 .build_id = module->build_id,
                                 .address = address - mapping->start + mapping->link_address,
                                 .is_low = address <= UINT32_MAX};
    return true;
}

bool markup_parse(struct markup *markup, const char *line, struct logged_frame *out)
{
    for (const char *end; scan_past(&line, "{{{") && (end = strstr(line, "}}}")); line = end) {
        AUTO_FREE char *element = must_strndup(line, end - line);
        const char *at = element;
        if (!strcmp(at, "reset"))
            markup_deinit(markup);
        else if (scan_word(&at, "module:"))
            add_module(markup, at);
        else if (scan_word(&at, "mmap:"))
            add_mapping(markup, at);
        else if (!out->form && scan_word(&at, "bt:") && scan_past(&at, ":"))
            read_frame(markup, at, true, out);
        else if (!out->form && scan_word(&at, "pc:"))
            read_frame(markup, at, false, out);
    }
    return out->form;
}
