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
    bool needs_hash;          /* it is ELF without a build ID */
    bool is_image;            /* the vDSO, which the host cannot get elsewhere */
};

struct mapped_files;

struct mapped_files *mapped_files_create(void);
void mapped_files_destroy(struct mapped_files *files);

/* The file behind an EVENT_MAP. It has no identity if it cannot be verified. */
struct mapped_file *mapped_files_add(struct mapped_files *files, const struct event *mapping,
                                     bool *is_new);

/* The caller closes `span->fd`. */
struct error *mapped_files_open(struct mapped_files *files, const struct mapped_file *file,
                                struct file_span *span);

/* Reads all of the code of a file that needs a hash, and remembers the result. */
struct identity mapped_files_hash(struct mapped_files *files, const struct mapped_file *file);

/* NULL if no profiled program has mapped it. */
const struct mapped_file *mapped_files_find(struct mapped_files *files,
                                            const struct identity *identity);
