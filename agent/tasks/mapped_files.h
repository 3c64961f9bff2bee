/*
 * The files that the profiled programs have mapped as code. They are all that the agent will send.
 * The most recent ones are held open, so that one that is deleted can still be sent. Any thread may
 * use the table, but only one may add to it.
 */
#pragma once

#include "shared/base/file.h"
#include "shared/model/event.h"

/* These fields never change, and a file lives as long as its table. */
struct mapped_file {
    uint32_t number; /* from 1 */
    enum map_kind kind;
    char *path;               /* "archive!/member" for a file inside a zip */
    struct identity identity; /* its build ID, if it has one */
    uint64_t start;           /* where it begins in the archive */
    bool is_measurable;       /* it is an ELF file that the agent could open */
    bool is_image;            /* the vDSO, which the host cannot get elsewhere */
};

struct mapped_files;

struct mapped_files *mapped_files_create(void);
void mapped_files_destroy(struct mapped_files *files);

/* The file behind an EVENT_MAP. It has no identity if it cannot be verified. */
struct mapped_file *mapped_files_add(struct mapped_files *files, const struct event *mapping,
                                     bool *is_new);

/* NULL unless the span, which is of `outer_path`, holds bytecode. That may be /proc/PID/mem. */
struct mapped_file *mapped_files_add_dex(struct mapped_files *files, uint32_t pid, const char *path,
                                         const char *outer_path, const struct file_span *span);

/* The caller closes `span->fd`. */
struct error *mapped_files_open(struct mapped_files *files, const struct mapped_file *file,
                                struct file_span *span);

struct measurement {
    struct identity identity; /* only the build ID, if the file has changed since it was mapped */
    struct file_segment segments[IDENTITY_MAX_SEGMENTS];
    size_t segment_count; /* 0 if there are more */
};

/* Takes the file's fingerprint. Without a build ID it also reads all of the code, for a hash. */
void mapped_files_measure(struct mapped_files *files, const struct mapped_file *file,
                          struct measurement *out);

/* NULL if no profiled program has mapped it. A label alone finds the latest file with it. */
const struct mapped_file *mapped_files_find(struct mapped_files *files,
                                            const struct identity *identity);
