/* The lines of a log that name a Java method or exception, given back their original names. */
#pragma once

#include "host/java/java_store.h"
#include "host/symbolize/source_frame.h"

/*
 * Reads "at a.b.c(SourceFile:12)", the "(a.b.c+24)" of a tombstone, and "Caused by: a.b: text".
 * `text` comes from scan_clean(). `out` is left empty unless a mapping has the class.
 */
void java_line_retrace(struct java_store *store, const char *text, struct source_frames *out);
