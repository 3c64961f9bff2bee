/* Names kernel addresses from vmlinux and module files, or else from kallsyms. */
#pragma once

#include "host/symbolize/symbolizer.h"
#include "host/tasks/kernel.h"

/*
 * Replaces `out` with what is known of an address for which kernel_locate() gave `unit`. Its
 * `start` is a run-time address. The strings live as long as both the kernel and the symbolizer.
 */
void kernel_name(struct kernel *kernel, struct symbolizer *symbolizer, uint32_t unit,
                 uint64_t address, struct source_frames *out);
