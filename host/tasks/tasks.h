/* Processes, threads and their code, as of the last event applied. One thread. */
#pragma once

#include "host/objects/object_store.h"
#include "shared/address_space.h"
#include "shared/event.h"
#include "shared/message.h"
#include "shared/string_pool.h"

/* What a mapping maps. It lives as long as the tasks. */
struct code_file {
    uint32_t index; /* dense from 0 */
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
    uint64_t versions;
    uint32_t lives;
};

void tasks_init(struct tasks *tasks, struct object_store *store);
void tasks_deinit(struct tasks *tasks);

/* Takes any fact, and passes over those that are not about mapped files. */
void tasks_add_fact(struct tasks *tasks, const struct message *fact);

void tasks_apply(struct tasks *tasks, const struct event *event);

/* Made up, without a name, if no event has told of it. Valid until the next call. */
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);
