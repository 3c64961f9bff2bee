/* Judges the files that a search turns up: each is verified, then kept or refused, and logged. */
#pragma once

#include "host/objects/object_private.h"

#define PLACE_DEVICE "the device"

/* Takes over a file whose identity is not in doubt, and keeps it if it adds something. */
void candidate_accept(struct object *object, const char *place, struct elf_file *file);

/* Each place is judged once for each object. `member` is a name within a zip archive, or NULL. */
void candidate_offer_path(struct object *object, const char *path, const char *member);

/* A file that came from a server or the device. If it is the right one, the cache gets a copy. */
void candidate_offer_download(struct object *object, const char *place, int fd);

/* Logs that a file, or a part of it, cannot be read, and warns once. Consumes `cause`. */
void candidate_report_damage(struct object *object, const char *place, struct error *cause);

/* "build ID" or "code hash". */
const char *candidate_identity_name(const struct identity *identity);
