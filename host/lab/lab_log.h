/* The log of a lab. docs/reference/serve.md lists the events. */
#pragma once

#include <stdint.h>

struct lab_event {
    const char *name;
    const char *device, *address, *path, *message, *signature; /* each may be NULL */
    const char *const *labels; /* KEY=VALUE, up to a NULL; or NULL */
    struct lab_count {
        const char *name;
        uint64_t value;
    } counts[5]; /* up to one with no name */
};

struct lab_log {
    void (*write)(void *context, const struct lab_event *event);
    void *context;
};

/* LAB_LOG(log, "name", .device = ...) */
#define LAB_LOG(log, ...) (log)->write((log)->context, &(struct lab_event){.name = __VA_ARGS__})
