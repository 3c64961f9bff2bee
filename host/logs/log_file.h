/* A file that a log's frames lie in, and what the log has shown for and against our copy of it. */
#pragma once

#include "host/logs/call_site.h"
#include "host/logs/logged_frame.h"
#include "host/objects/object_store.h"
#include "host/symbolize/symbolizer.h"

struct log_file {
    char *path;               /* as the log has it; "vmlinux" or "NAME.ko" for the kernel's */
    struct identity build_id; /* from the log, or none */
    struct object *object;    /* NULL if it is missing */
    bool is_kernel, has_bare_addresses;

    /* Only a file without `build_id` is tested. */
    char *contradiction; /* or NULL */
    size_t calls_found, calls_absent;

    size_t frames, frames_unnamed, frames_without_line;
};

/* A frame in its file. */
struct placed_frame {
    struct log_file *file; /* NULL if the line has no frame */
    bool is_placed;
    uint64_t address;   /* at link time, within the instruction */
    bool is_in_doubt;   /* the instruction may also be the one that ends just before `address` */
    const char *symbol; /* from kallsyms, for a frame that has no file; or NULL */
    bool is_unverified;
};

/* Zero it, and set `store` and `symbolizer`, which are borrowed. */
struct log_files {
    struct object_store *store;
    struct symbolizer *symbolizer;
    VECTOR(struct log_file *) all;
    struct table by_key;
};

void log_files_deinit(struct log_files *files);

/*
 * If the file is new, the caller looks for it and calls log_file_set_object(). Files with another
 * `context`, such as a kernel's version, are tested apart.
 */
struct log_file *log_files_get(struct log_files *files, const char *path,
                               const struct identity *build_id, const char *context, bool *is_new);
void log_file_set_object(struct log_file *file, struct object *object);

/* Records the first proof that our copy is of another build. */
void log_file_contradict(struct log_file *file, const char *format, ...) PRINTF_LIKE(2, 3);

/* Counts what was found before a return address. False if the frame cannot be right. */
bool log_file_weigh(struct log_file *file, enum call_evidence evidence);

/* Why our copy is not used, or NULL. */
const char *log_file_objection(const struct log_file *file);

/* Steps back from a return address, as far as `role` and the code show it to be one. */
void placed_frame_set(struct placed_frame *frame, uint64_t address, enum address_role role);
