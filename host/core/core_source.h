/* A core file as a source: its mappings, with the build IDs in it, and then its stopped threads. */
#pragma once

#include "host/capture/source.h"

/* Whether a file that starts so is ELF or compressed, and so can only be meant as a core. */
bool core_source_recognizes(struct cursor head);

/* `head` is what has been read from `fd` already. A truncated core gives what it has, and warns. */
struct error *core_source_run(int fd, struct cursor head, const struct source_sink *sink,
                              const struct warning_sink *warnings);
