/*
 * Names Java and Kotlin methods in one way, whether they were interpreted, compiled by the JIT or
 * compiled into an oat file, and undoes their obfuscation. One thread.
 */
#pragma once

#include "host/symbolize/source_frame.h"
#include "host/unwind/site.h"

struct java_names {
    struct java_store *store;
    bool lines;
    struct string_pool strings;
    struct table marked_by_pid; /* the first bytecode of each process that has a mapping's ID */
    java_frames retraced;
};

void java_names_deinit(struct java_names *names);

/* Call it for the site of each frame, before any is named. */
void java_names_note_site(struct java_names *names, const struct site *site);

/* The method and line at a site in bytecode. The strings live as long as `names`. */
void java_names_find(struct java_names *names, const struct site *site, struct source_frames *out);

/* Gives `found` its final form. It leaves alone what is no method. */
void java_names_restore(struct java_names *names, const struct site *site, bool is_generated,
                        struct source_frames *found);
