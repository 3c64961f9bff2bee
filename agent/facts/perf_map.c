#include "agent/facts/perf_map.h"

#include <ctype.h>
#include <fcntl.h>

#include "shared/base/file.h"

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
        map->files[i].fd = -1;
}

void perf_map_deinit(struct perf_map *map)
{
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++) {
        release_folder(map, TAKE(map->folders[i]));
        jit_process_close(map->process, &map->files[i].fd);
    }
}

void perf_map_find_folders(struct perf_map *map)
{
    const struct jit_process *process = map->process;
    AUTO_FREE char *root = must_format("/proc/%u/root", process->pid);
    bool reachable = !access(root, F_OK);
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++) {
        /* One that is gone or out of reach most likely saw what the agent sees. */
        if (!reachable && (map->folders[i] || process->own_pid != process->pid))
            continue;
        struct map_folder *folder = hold_folder(map, reachable ? root : "", folder_paths[i]);
        if (folder) {
            release_folder(map, map->folders[i]);
            map->folders[i] = folder;
        }
    }
}

static bool parse_number(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t");
    *number = strtoull(start, text, 16);
    return isxdigit((unsigned char)*start) && isblank((unsigned char)**text);
}

static void add_line(struct jit_batch *batch, char *line, struct time_window written)
{
    struct jit_function function = {.came = written};
    line[strcspn(line, "\r")] = 0;
    if (!parse_number(&line, &function.address) || !parse_number(&line, &function.size))
        return;
    function.name = line + strspn(line, " \t");
    if (function.size && *function.name)
        jit_batch_add(batch, &function);
}

static void read_lines(struct growing_file *file, struct jit_process *process)
{
    AUTO(jit_batch_finish) struct jit_batch batch = {process, JIT_SOURCE_PERF_MAP, {0}};
    AUTO_BUFFER struct buffer piece = {0};
    while (growing_file_peek(file, &piece)) {
        char *text = (char *)piece.bytes, *line = text;
        for (char *end; (end = memchr(line, '\n', text + piece.size - line)); line = end + 1) {
            *end = 0;
            add_line(&batch, line, file->written);
        }
        /* The last line may be half written; one that fills a whole piece is junk. */
        if (line == text && piece.size < FACT_PIECE_SIZE)
            return;
        growing_file_advance(file, line == text ? piece.size : (size_t)(line - text));
    }
}

void perf_map_poll(struct perf_map *map, uint64_t limit)
{
    AUTO_FREE char *name = must_format("perf-%u.map", map->process->own_pid);
    for (size_t i = 0; i < PERF_MAP_FOLDERS; i++) {
        struct growing_file *file = &map->files[i];
        const struct map_folder *folder = map->folders[i];
        struct stat status;
        if (folder && !fstatat(folder->fd, name, &status, AT_SYMLINK_NOFOLLOW) &&
            (file->fd < 0 || !file_is_same(&status, &file->status)))
            growing_file_adopt(file, map->process,
                               jit_process_open(map->process, folder->fd, name));
        if (growing_file_check(file, map->process, name, limit))
            read_lines(file, map->process);
    }
}
