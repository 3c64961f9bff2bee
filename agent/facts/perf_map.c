#include "agent/facts/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>

#include "shared/base/file.h"
#include "shared/perf/perf_map_line.h"

/* Shorter than the time for which `top` holds samples back. */
static const uint64_t wait_for_newline = 250 * NS_PER_MS;

static const char *const folder_paths[PERF_MAP_FOLDERS] = {"/tmp", "/data/local/tmp"};

static struct map_folder *hold_folder(struct perf_map *map, const char *root, const char *path)
{
    AUTO_FREE char *full_path = must_format("%s%s", root, path);
    AUTO_CLOSE int fd = open(full_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    struct map_folder *folder = map->pool->first;
    while (folder && !file_is_same(&folder->status, &status))
        folder = folder->next;
    if (!folder) {
        if (!jit_process_may_keep_descriptor(map->process))
            return NULL;
        folder = must_malloc(sizeof(*folder));
        *folder = (struct map_folder){map->pool->first, status, take_fd(&fd), 0};
        map->pool->first = folder;
    }
    folder->users++;
    return folder;
}

static void release_folder(struct perf_map *map, struct map_folder *folder)
{
    if (!folder || --folder->users)
        return;
    struct map_folder **link = &map->pool->first;
    while (*link && *link != folder)
        link = &(*link)->next;
    *link = folder->next;
    jit_process_close(map->process, &folder->fd);
    free(folder);
}

void perf_map_init(struct perf_map *map, struct jit_process *process, struct map_folders *pool)
{
    *map = (struct perf_map){.process = process, .pool = pool};
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++)
        map->files[i].file = (struct growing_file){.fd = -1, .write.source = JIT_SOURCE_PERF_MAP};
}

void perf_map_deinit(struct perf_map *map)
{
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++) {
        release_folder(map, TAKE(map->folders[i]));
        jit_process_close(map->process, &map->files[i].file.fd);
    }
}

void perf_map_find_folders(struct perf_map *map)
{
    const struct jit_process *process = map->process;
    AUTO_FREE char *root = must_format("/proc/%u/root", process->pid);
    bool reachable = !access(root, F_OK);
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++) {
        /*
         * If the process is gone or inaccessible, assume that it saw the same folder as the agent.
         */
        if (!reachable && (map->folders[i] || process->own_pid != process->pid))
            continue;
        struct map_folder *folder = hold_folder(map, reachable ? root : "", folder_paths[i]);
        if (folder) {
            release_folder(map, map->folders[i]);
            map->folders[i] = folder;
        }
    }
}

static bool parse_line(char *line, struct jit_function *function)
{
    *function = (struct jit_function){0};
    return perf_map_line_parse(line, &function->address, &function->size, &function->name);
}

static void report_junk(struct jit_process *process, uint64_t offset)
{
    jit_process_trouble(process,
                        "its perf map has a line at byte %" PRIu64 " that is not \"START SIZE "
                        "NAME\"; have the runtime write that form, with hexadecimal numbers",
                        offset);
}

/* A line without a name still replaces the earlier code at its address. */
static void add_line(struct jit_batch *batch, char *line, uint64_t offset, struct time_window came)
{
    struct jit_function function;
    if (!parse_line(line, &function))
        report_junk(batch->process, offset);
    function.came = came;
    if (function.name && function.size)
        jit_batch_add(batch, &function);
}

static void read_lines(struct perf_map_file *map, struct jit_process *process)
{
    struct growing_file *file = &map->file;
    AUTO(jit_batch_finish) struct jit_batch batch = {process, file, {0}};
    AUTO_BUFFER struct buffer piece = {0};
    if (!file->offset && file->write.bulk)
        map->began.by = 0; /* it may have been written anew */
    map->is_pending = false;
    while (growing_file_peek(file, &piece)) {
        char *text = buffer_string(&piece), *line = text;
        for (char *end; (end = memchr(line, '\n', text + piece.size - line)); line = end + 1) {
            *end = 0;
            /* If it was sent too soon, the same time makes this one replace it. */
            add_line(&batch, line, file->offset + (line - text),
                     map->began.by ? map->began : file->write.window);
            map->began.by = 0;
        }
        if (line == text && piece.size < FACT_PIECE_SIZE) {
            map->began = map->began.by ? map->began : file->write.window;
            file->write.held |= !parse_line(line, &(struct jit_function){0});
            map->is_pending = !file->write.held;
            return;
        }
        if (line == text)
            report_junk(process, file->offset);
        growing_file_advance(file, line == text ? piece.size : (size_t)(line - text));
    }
}

static void read_last_line(struct perf_map_file *map, struct jit_process *process)
{
    AUTO(jit_batch_finish) struct jit_batch batch = {process, &map->file, {0}};
    AUTO_BUFFER struct buffer line = {0};
    map->is_pending = false;
    if (growing_file_peek(&map->file, &line))
        add_line(&batch, buffer_string(&line), map->file.offset, map->began);
}

void perf_map_poll(struct perf_map *map, uint64_t limit, bool is_last)
{
    AUTO_FREE char *name = must_format("perf-%u.map", map->process->own_pid);
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++) {
        struct perf_map_file *each = &map->files[i];
        struct growing_file *file = &each->file;
        const struct map_folder *folder = map->folders[i];
        struct stat status;
        if (folder && !fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) &&
            (file->fd < 0 || !file_is_same(&status, &file->status)))
            growing_file_adopt(file, map->process,
                               jit_process_open(map->process, folder->fd, name));
        if (growing_file_check(file, map->process, name, limit))
            read_lines(each, map->process);
        if (each->is_pending && file->size_seen == (uint64_t)file->status.st_size &&
            (is_last || clock_now() - file->write.window.by >= wait_for_newline))
            read_last_line(each, map->process);
    }
}
