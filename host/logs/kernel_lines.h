/* The lines of the kernel's own backtraces, on ARM64, ARM and x86. */
#pragma once

#include "host/logs/logged_frame.h"
#include "shared/model/arch.h"

/* What the lines so far mean for the next. It starts zeroed. */
struct kernel_trace {
    enum arch arch;     /* as the labels of registers suggest */
    bool is_in_trace;   /* after "Call trace:" */
    bool was_exception; /* the last frame was the entry of an exception */
    uint64_t pc;        /* a hash of the place on the last "pc :" line, until it recurs */
};

/* Takes every line. It fills a zeroed `out` if the line has a frame. */
bool parse_kernel_frame(const char *line, struct kernel_trace *trace, struct logged_frame *out);

/* Whether the frame after one in that function is the instruction that was interrupted. */
bool is_exception_entry(const char *name, size_t length);

enum { KERNEL_RELEASE_SIZE = 65 };

struct kernel_version {
    char release[KERNEL_RELEASE_SIZE], build[KERNEL_RELEASE_SIZE]; /* "6.1.0" and "#1" */
    struct identity build_id;
};

/* "CPU: 0 PID: 1 Comm: init Not tainted 6.1.0 #1", or the "Linux version" of a boot. */
bool parse_kernel_version(const char *line, struct kernel_version *out, bool *is_boot);

/* "Kernel Offset: 0x1000 from 0xffff800008000000", which a panic ends with. */
bool parse_kernel_offset(const char *line, uint64_t *slide);

enum { LOGGED_CODE_MAX_SIZE = 128 };

struct logged_code {
    enum arch arch;
    bool is_thumb;
    uint8_t bytes[LOGGED_CODE_MAX_SIZE];
    size_t size, pc; /* `pc` is an index in `bytes` */
};

/* "Code: d2800000 (b9000001)", or "Code: 31 c0 <89> 08". */
bool parse_code(const char *line, const struct kernel_trace *trace, struct logged_code *out);
