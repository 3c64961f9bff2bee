/*
 * Follows a process's jit-PID.dump (tools/perf/Documentation/jitdump-specification.txt in Linux):
 * loads, moves and lines. Code bytes and unwind records stay on the device.
 */
#pragma once

#include "agent/facts/growing_file.h"
#include "agent/facts/jit_watch.h"

struct jitdump {
    struct jit_process *process;
    struct growing_file file;
    bool foreign_clock;
    uint64_t line_bias;     /* by how much the writer shifts the addresses of lines */
    uint64_t lines_address; /* of the function that `lines` announce */
    struct buffer lines;
};

void jitdump_init(struct jitdump *dump, struct jit_process *process);
void jitdump_deinit(struct jitdump *dump);

/* A runtime announces its file by mapping it. */
bool jitdump_is_marker(const struct jit_mapping *mapping);
void jitdump_open(struct jitdump *dump, const struct jit_mapping *marker);

/* Sends the new records, unless the file was written after `limit`. */
void jitdump_poll(struct jitdump *dump, uint64_t limit);
