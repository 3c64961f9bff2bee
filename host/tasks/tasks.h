/* Processes, threads and their code, as of the last event applied. One thread. */
#pragma once

#include "host/base/string_pool.h"
#include "host/objects/object_store.h"
#include "shared/model/address_space.h"
#include "shared/model/event.h"
#include "shared/wire/message.h"

/* A process with more mappings forgets them. Past the other two, no event is applied. */
enum { TASKS_MAX_PROCESS_MAPS = 1 << 17, TASKS_MAX_MAPS = 1 << 23, TASKS_MAX_THREADS = 1 << 20 };

/* What a mapping maps. It lives as long as the tasks. */
struct code_file {
    uint32_t index; /* dense from 0 */
    uint64_t key;   /* the same for that file in any tasks that share a store */
    const char *path;
    struct identity identity;
    struct object *object; /* NULL for anonymous code */
};

struct process {
    uint32_t pid;
    const char *name;
    struct address_space code; /* its files are struct code_file */
    uint64_t code_version;     /* shared by no other state of any process's code */
    uint32_t threads;
};

struct thread {
    uint32_t tid;
    const char *name;
    struct process *process;
    uint32_t life; /* differs for each use of a tid, and after an exec */
    bool has_exited;

    /* The user's own: what it made of these names. */
    struct {
        const char *name, *process_name;
        uint32_t index;
    } seen;
};

struct tasks {
    struct object_store *store;
    struct recording_origin origin;
    bool match_by_path; /* the recording was imported, and may lack identities */
    struct string_pool names;
    struct table processes, threads, life_by_tid, file_by_key, identity_by_number;
    VECTOR(struct code_file *) files;
    VECTOR(struct identity) late_identities;
    struct table awaited; /* by number, the files that were mapped before their identity came */
    uint64_t versions;
    uint32_t lives;
    size_t maps;          /* in all processes, of which forks share those that they inherited */
    size_t exits;         /* threads that have exited and are still kept */
    uint32_t crowded_pid; /* the last process that had too many mappings, or 0 */
    bool is_overfull;
};

void tasks_init(struct tasks *tasks, struct object_store *store);

/* For another thread: no tasks, but all that facts have told `first`. */
void tasks_init_beside(struct tasks *tasks, const struct tasks *first);
void tasks_deinit(struct tasks *tasks);

/* Takes any fact, and passes over those that are not about mapped files. */
void tasks_add_fact(struct tasks *tasks, const struct message *fact);

void tasks_apply(struct tasks *tasks, const struct event *event);

/* At the end: reports any limit that was passed. */
struct error *tasks_check(const struct tasks *tasks, const struct warning_sink *warnings);

/* Made up, without a name, if no event has told of it. Valid until the next call. */
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
