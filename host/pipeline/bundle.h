/* ELF files that travel inside a capture, as "image" facts: the vDSO, and those of --bundle. */
#pragma once

#include "host/capture/capture_writer.h"
#include "host/objects/object_store.h"
#include "host/profile/profile.h"

/* Takes any fact, and offers the store the file that it holds, if any. */
void bundle_add_fact(struct object_store *store, const struct message *fact);

/* Whether the fact is a file that bundle_write() wrote. */
bool bundle_is_bundled(const struct message *fact);

/* Adds the files that unwinding reads, for every program and library that the profile has. */
struct error *bundle_write(struct object_store *store, const struct profile *profile,
                           const struct warning_sink *warnings, struct capture_writer *writer);
