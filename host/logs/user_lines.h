/*
 * The lines in which logs give a frame of a program. Anything may come before the frame. A parser
 * fills a zeroed frame, and leaves it so if it returns false.
 */
#pragma once

#include "host/logs/logged_frame.h"

/*
 * Android:     #01 pc 000000000004e8f4  /lib/libc.so (offset 0x1000) (abort+164) (BuildId: 12ab)
 * OpenHarmony: #01 pc 000000000004e8f4 /lib/libc.so(abort+164)(12ab)
 */
bool parse_tombstone_frame(const char *line, struct logged_frame *out);

/* #1 0x55d0c0a01139 in main (/bin/app+0x1139) (BuildId: 12ab) */
bool parse_sanitizer_frame(const char *line, struct logged_frame *out);

/* ./app(main+0x1d) [0x55d0c0a01139], or ./app(+0x1139)[0x55d0c0a01139] */
bool parse_glibc_frame(const char *line, struct logged_frame *out);

/* The mapping in the kernel's line about a fault: "in app[55d0c0a01000+1000]". */
struct faulted_mapping {
    char *name; /* NULL if there is none; to be freed */
    uint64_t start, size;
};

/*
 * x86 gives the pc on the same line. ARM64 gives it and the link register on later ones, so
 * `mapping` is kept between calls.
 */
bool parse_fault_frame(const char *line, struct faulted_mapping *mapping, struct logged_frame *out);

/* The process that the prefix of logcat, hilog or journald names, or 0. */
uint64_t parse_writer(const char *line);
