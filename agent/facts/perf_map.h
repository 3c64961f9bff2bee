/* Follows a process's perf-PID.map, whose lines are "START SIZE NAME" and carry no time. */
#pragma once

#include "agent/facts/growing_file.h"
#include "shared/base/vector.h"

enum { PERF_MAP_FOLDERS = 2 };

/*
 * The folders in which perf maps appear. They are held open, because a process's view of the file
 * system ends with the process. Most processes share the same folders. Start with a zeroed struct;
 * it needs no release once its maps are gone.
 */
struct map_folders {
    struct map_folder {
        struct map_folder *next;
        struct stat status;
        int fd;
        unsigned users;
    } * first;
};

struct perf_map {
    struct jit_process *process;
    struct map_folders *pool;
    struct map_folder *folders[PERF_MAP_FOLDERS];
    struct perf_map_file {
        struct growing_file file;
        struct time_window began; /* of a last line that lacks its newline, or 0 */
        bool is_pending;          /* that line seems whole, and has not been sent */
    } files[PERF_MAP_FOLDERS];
};

void perf_map_init(struct perf_map *map, struct jit_process *process, struct map_folders *pool);
void perf_map_deinit(struct perf_map *map);

/* Looks up the folders as the process sees them now. */
void perf_map_find_folders(struct perf_map *map);

/*
 * Sends the new lines, unless the file was written after `limit`. A line without a newline waits
 * until the file has been left alone for a while, or for the last poll.
 */
void perf_map_poll(struct perf_map *map, uint64_t limit, bool is_last);
