/* Finds the file and the link-time address of a kernel's frame, and tests them against the log. */
#pragma once

#include "host/logs/kernel_lines.h"
#include "host/logs/log_file.h"
#include "host/tasks/kernel.h"

/* What a log says of one boot, in lines before or after a frame. */
struct kernel_boot {
    struct kernel_version version; /* its release is empty if the log has none */
    bool has_panicked;             /* and so `slide` is known */
    uint64_t slide;
};

/* What the user and the device know of the kernel. The strings are borrowed, or NULL. */
struct kernel_sources {
    const char *vmlinux, *kallsyms;
    /* Passes each fact about the device's kernel to `take`. It may block. NULL without a device. */
    void (*ask_device)(void *context, void (*take)(void *taker, const struct message *fact),
                       void *taker);
    void *context;
};

struct kernel_frames;

struct error *kernel_frames_create(struct log_files *files, const struct kernel_sources *sources,
                                   struct kernel_frames **out);
void kernel_frames_destroy(struct kernel_frames *frames);

/* `out` starts zeroed. */
void kernel_frames_place(struct kernel_frames *frames, const struct kernel_boot *boot,
                         const struct logged_frame *frame, struct placed_frame *out);
