/* How a filter's output leaves: in batches, and only if the files behind it were sound. */
#pragma once

#include <errno.h>
#include <stdio.h>

#include "host/objects/object_store.h"
#include "shared/base/buffer.h"

/* What every line that farstack adds begins with. */
#define ADDED_LINE "    -> "

enum { BATCH_OUTPUT_SIZE = 64 << 10 };

/* Writes and flushes `text`, and empties it. */
static inline struct error *batch_write(const struct object_store *store, struct buffer *text,
                                        FILE *out)
{
    TRY(error_remedy(object_store_check(store), "run the command again"));
    if ((text->size && !fwrite(text->bytes, text->size, 1, out)) || fflush(out))
        return error_errno(errno, "cannot write the output");
    text->size = 0;
    return NULL;
}
