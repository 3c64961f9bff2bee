#include "host/import/user_maps.h"

#include <sys/mman.h>

#include "host/import/simpleperf.h"
#include "shared/base/affix.h"
#include "shared/binary/dex_probe.h"
#include "shared/model/openharmony.h"

void user_maps_deinit(struct user_maps *maps)
{
    table_deinit(&maps->process_names);
    table_deinit(&maps->announced);
}

/* A pointer's signature lies above the address width, whereas no mapping or stack does. */
static void widen_addresses(struct user_maps *maps, uint64_t address)
{
    static const uint8_t widths[] = {36, 39, 42, 47, 48, 52};
    if ((maps->header->arch && !arch_table[maps->header->arch].signs_pointers) ||
        (maps->address_bits && !(address >> maps->address_bits)))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
        if (address >> widths[i])
            continue;
        maps->address_bits = widths[i];
        MESSAGE_WRITER(fact, MESSAGE_ADDRESS_MASK);
        message_put_uint(&fact, "address_mask", (UINT64_C(1) << widths[i]) - 1);
        fact_emit(maps->facts, &fact);
        return;
    }
}

/* hiperf writes "a.hap!b.so", and sandbox paths, which are the same in every app. */
static char *openharmony_path(const struct user_maps *maps, const struct event *event)
{
    const char *path = event->map.path, *mark = strstr(path, ".hap!") ? strchr(path, '!') : NULL;
    AUTO_FREE char *joined = mark && mark[1] != '/'
                                 ? must_format("%.*s!/%s", (int)(mark - path), path, mark + 1)
                                 : must_strdup(path);
    const char *process = table_get_pointer(&maps->process_names, event->pid);
    return openharmony_bundle_path(joined, process ?: "") ?: TAKE(joined);
}

static const char *usual_path(struct user_maps *maps, const struct event *event)
{
    static const char deleted[] = " (deleted)";
    AUTO_FREE char *path =
        dex_probe_unpacked_path(event->map.path) ?: openharmony_path(maps, event);
    size_t length = strlen(path);
    if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
        path[length - strlen(deleted)] = 0;
    return string_pool_keep(&maps->files->strings, path);
}

static bool is_bytecode(const struct recorded_file *file)
{
    const char *ending = strrchr(file->path, '.') ?: "";
    return file->space == SPACE_FILE || openharmony_is_arkts(file->path) ||
           !strcmp(ending, ".dex") || !strcmp(ending, ".vdex") || !strcmp(ending, ".jar");
}

/* The recorders that unwind on the device put frames into maps that are not executable. */
static enum map_kind kind_of(const struct user_maps *maps, const struct perf_record *record,
                             const struct recorded_file *file)
{
    const struct map_event *map = &record->event.map;
    bool is_data =
        map->kind == MAP_DATA || (record->protection && !(record->protection & PROT_EXEC));
    if ((is_data || !has_suffix(map->path, ".apk")) && dex_probe_is_likely(map->path))
        return MAP_BYTECODE;
    bool has_frames = is_bytecode(file) || (record->protection & SIMPLEPERF_PROT_JIT) ||
                      (file->space == SPACE_RUNTIME && file->symbols.count);
    if (maps->header->tool != TOOL_PERF && has_frames)
        return MAP_FILE_CODE;
    return is_data ? MAP_DATA : map->kind;
}

static void announce(struct user_maps *maps, const struct event *event, struct recorded_file *file,
                     bool generated)
{
    enum { PAGE_MASK = 0xfff };
    const struct map_event *map = &event->map;
    if (table_get(&maps->announced, (uintptr_t)map->path))
        return;
    table_put(&maps->announced, (uintptr_t)map->path, true);
    struct symbols_fact list = {.path = map->path,
                                .absolute = generated || file->space == SPACE_RUNTIME,
                                .generated = generated,
                                .service = file->open_ended ? event->pid : 0};
    if (!list.absolute && file->space == SPACE_LINKED)
        list.bias = file->text_address - file->text_offset;
    else if (!list.absolute && file->space == SPACE_MAP_START)
        list.bias = (file->text_address & ~(uint64_t)PAGE_MASK) - map->offset;
    bool thumb = (!maps->header->arch || arch_mode_bits(arch_of_32_bit_task(maps->header->arch))) &&
                 !is_bytecode(file);
    if (file->symbols.count || generated)
        recorded_file_send(file, list, 0, UINT64_MAX, thumb, maps->facts);
}

static void apply_map(struct user_maps *maps, struct perf_record *record)
{
    struct map_event *map = &record->event.map;
    bool is_devhost = has_prefix(map->path, HONGMENG_DEVHOST_LIBRARY);
    struct recorded_file *file =
        recorded_files_get(maps->files, is_devhost ? HONGMENG_DEVHOST_LIBRARY : map->path);
    widen_addresses(maps, map->start + map->size - 1);
    map->kind = kind_of(maps, record, file);
    if (dex_probe_is_in_memory(map->path))
        map->offset = 0;
    map->path = usual_path(maps, &record->event);
    if (map->kind == MAP_BYTECODE)
        announce(maps, &record->event, file, false);
    if (map->kind != MAP_FILE_CODE)
        return;

    bool generated = record->protection & SIMPLEPERF_PROT_JIT;
    if (!map->identity.kind && !generated)
        map->identity = file->identity;
    /* perf records one build ID for the vDSO, which is not that of 32-bit tasks. */
    if (!strcmp(map->path, "[vdso]") && maps->header->tool == TOOL_PERF) {
        if (map->start <= UINT32_MAX && maps->header->arch != ARCH_ARM)
            map->identity = recorded_files_get(maps->files, "[vdso32]")->identity;
        else if (!map->identity.kind)
            map->identity = maps->own_vdso;
        map->offset = 0;
    }
    /* Such a mapping may be one of several with one path and offset. */
    if (generated || (file->space == SPACE_RUNTIME && file->symbols.count))
        map->offset = map->start;
    announce(maps, &record->event, file, generated);
}

void user_maps_apply(struct user_maps *maps, struct perf_record *record)
{
    enum { TAG_BITS = 8 };
    const struct event *event = &record->event;
    if (event->type == EVENT_MAP) {
        apply_map(maps, record);
    } else if (event->type == EVENT_SAMPLE && event->sample.snapshot.arch) {
        widen_addresses(maps, snapshot_sp(&event->sample.snapshot) << TAG_BITS >> TAG_BITS);
    } else if ((event->type == EVENT_NAME || event->type == EVENT_EXEC) &&
               event->pid == event->tid) {
        /* The kernel truncates long names, and only a complete name identifies the app. */
        const char *name = strlen(event->name) == TASK_NAME_SIZE - 1 ? "" : event->name;
        table_put_pointer(&maps->process_names, event->pid,
                          string_pool_keep(&maps->files->strings, name));
    }
}
