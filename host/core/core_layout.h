/* What the headers and notes of a Linux core file say, whether the kernel or GDB wrote it. */
#pragma once

#include <elf.h>

#include "host/core/core_file.h"
#include "shared/model/stopped_thread.h"

/* A part of the process's memory. The file holds its first `stored` bytes. */
struct core_segment {
    uint64_t start, size, offset, stored;
    uint32_t flags;
};

struct core_layout {
    enum arch arch;
    uint32_t pid;
    char name[TASK_NAME_SIZE + 1], arguments[81];
    uint64_t vdso, address_mask;
    uint32_t sve_vector_length;
    uint64_t whole_size;                   /* that the file should have */
    VECTOR(struct core_segment) segments;  /* in order of address */
    VECTOR(struct map_event) files;        /* every mapping of a file; the paths lie in `notes` */
    VECTOR(struct stopped_thread) threads; /* without stacks; one that crashed comes first */
    struct buffer notes;
};

/* `layout` starts zeroed. Call core_layout_deinit() whether or not this succeeds. */
struct error *core_layout_read(struct core_layout *layout, struct core_file *file);
void core_layout_deinit(struct core_layout *layout);

/* The segment that holds an address, or NULL. */
const struct core_segment *core_layout_segment(const struct core_layout *layout, uint64_t address);
