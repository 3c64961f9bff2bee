/* Reads a stream from its start, and unpacks it if it is zstd, xz or LZ4, as systemd keeps cores.
 */
#pragma once

#include "shared/base/cursor.h"

struct unpacker;

bool unpacker_recognizes(struct cursor head);

/* `head` is what has been read from `fd` already. The descriptor is borrowed. */
struct error *unpacker_create(int fd, struct cursor head, struct unpacker **out);
void unpacker_destroy(struct unpacker *unpacker);

/* Returns less than `size` only where the stream ends or is damaged. */
size_t unpacker_read(struct unpacker *unpacker, void *out, size_t size);
