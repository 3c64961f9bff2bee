#include "agent/facts/module_list.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>

#include "shared/base/clock.h"
#include "shared/binary/elf_probe.h"

/* The sections of one module take at most 1 MiB as a fact, with names of up to 255 bytes. */
enum { MAX_LIST_SIZE = 4 << 20, MAX_NOTES_SIZE = 64 << 10, MAX_SECTIONS = 3500 };

struct module_line {
    char name[64], state[16];
    uint64_t size, base;
};

void module_list_deinit(struct module_list *list)
{
    vector_for_each (module, &list->modules)
        kernel_code_fact_deinit(&module->fact);
    vector_deinit(&list->modules);
    buffer_deinit(&list->text);
}

struct module *module_list_find(const struct module_list *list, const char *name)
{
    vector_for_each (module, &list->modules) {
        if (!strcmp(module->fact.name, name))
            return module;
    }
    return NULL;
}

struct identity sysfs_build_id(const char *root, const char *path)
{
    AUTO_FREE char *full_path = must_format("%s/sys/%s", root, path);
    AUTO_BUFFER struct buffer notes = {0};
    error_destroy(file_read(full_path, MAX_NOTES_SIZE, &notes));
    return elf_probe_notes(notes.bytes, notes.size, 4);
}

static struct identity module_build_id(const struct module_list *list, const char *name)
{
    AUTO_FREE char *path = must_format("module/%s/notes/.note.gnu.build-id", name);
    return sysfs_build_id(list->root, path);
}

/*
 * Reads all sections or none. The code of a missing one would be taken for the section before it.
 */
static bool read_sections(const char *root, struct kernel_code_fact *module)
{
    AUTO_FREE char *path = must_format("%s/sys/module/%s/sections", root, module->name);
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool whole = true;
    for (const struct dirent *entry; whole && (entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, ".."))
            continue;
        AUTO_FREE char *address = file_read_line("%s/%s", path, entry->d_name);
        whole = address && module->sections.count < MAX_SECTIONS;
        if (whole) {
            vector_push(&module->sections, (struct module_section){must_strdup(entry->d_name),
                                                                   strtoull(address, NULL, 16)});
        }
    }
    closedir(folder);
    return whole;
}

static void add_module(struct module_list *list, const struct module_line *line,
                       const struct fact_sink *sink)
{
    struct kernel_code_fact fact = {
        .id = ++*list->next_id,
        .name = must_strdup(line->name),
        .base = line->base,
        .size = line->size,
        .came = {list->alone_at, list->seen_at ? clock_now() : 0},
        .polled = true,
        .module = true,
        .build_id = module_build_id(list, line->name),
    };
    AUTO(kernel_code_fact_deinit) struct kernel_code_fact with_sections = fact;
    with_sections.name = must_strdup(line->name);
    kernel_code_fact_emit(read_sections(list->root, &with_sections) ? &with_sections : &fact, sink);
    vector_push(&list->modules, (struct module){.fact = fact, .listed = true});
}

static struct module *find_same(const struct module_list *list, const struct module_line *line,
                                bool suspicious)
{
    vector_for_each (module, &list->modules) {
        const struct kernel_code_fact *fact = &module->fact;
        if (fact->base != line->base || strcmp(fact->name, line->name) != 0)
            continue;
        struct identity build_id = suspicious ? module_build_id(list, line->name) : fact->build_id;
        return !build_id.size || identity_equal(&build_id, &fact->build_id) ? module : NULL;
    }
    return NULL;
}

/* False for a module that is still loading: its sections and symbols are about to change. */
static bool scan_line(struct module_list *list, const char *text, bool suspicious,
                      const struct fact_sink *sink)
{
    struct module_line line;
    if (sscanf(text, "%63s %" SCNu64 " %*s %*s %15s %" SCNx64, line.name, &line.size, line.state,
               &line.base) != 4 ||
        !line.base)
        return true;
    if (!strcmp(line.state, "Loading"))
        return false;
    struct module *known = find_same(list, &line, suspicious);
    if (known) {
        known->listed = true;
    } else {
        add_module(list, &line, sink);
        list->changes++;
    }
    return true;
}

static void drop_unlisted(struct module_list *list, const struct fact_sink *sink)
{
    size_t kept = 0;
    vector_for_each (module, &list->modules) {
        if (module->listed) {
            list->modules.items[kept++] = *module;
            continue;
        }
        struct kernel_gone_fact gone = {module->fact.id, {list->seen_at, clock_now()}};
        kernel_gone_fact_emit(&gone, sink);
        kernel_code_fact_deinit(&module->fact);
        list->changes++;
    }
    list->modules.count = kept;
}

void module_list_scan(struct module_list *list, bool suspicious, const struct fact_sink *sink)
{
    uint64_t started = clock_now();
    AUTO_FREE char *path = must_format("%s/proc/modules", list->root);
    list->text.size = 0;
    AUTO_ERROR struct error *error = file_read(path, MAX_LIST_SIZE, &list->text);
    if (error)
        return;

    vector_for_each (module, &list->modules)
        module->listed = false;
    bool settled = true;
    char *rest = buffer_string(&list->text);
    for (const char *line; (line = strsep(&rest, "\n"));)
        settled &= scan_line(list, line, suspicious, sink);
    drop_unlisted(list, sink);
    list->seen_at = started;
    if (settled)
        list->alone_at = started;
    else
        list->changes++;
}
