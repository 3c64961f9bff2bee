/*
 * The identity of a little-endian ELF file, from its program headers alone. The agent has no
 * libelf, and both sides must arrive at the same hash. Sections are never read, so a relocatable
 * file, such as a kernel module, has no identity here.
 */
#pragma once

#include "shared/binary/elf_reader.h"
#include "shared/model/identity.h"

bool elf_probe_is_elf(const struct file_span *file);

/* Reads a page or two. */
struct identity elf_probe_build_id(const struct file_span *file);

/*
 * XXH3-128 of the executable and the read-only segments, less the ELF and program headers, which
 * stripping rewrites. The code alone is not enough: two plug-ins may differ only in what they
 * export. For a Go program it is the hash of Go's own build ID.
 */
struct identity elf_probe_code_hash(const struct file_span *file);
struct identity elf_probe_hash_code(const struct elf_reader *file);

/* The build ID among raw notes, such as those of /sys/kernel/notes. */
struct identity elf_probe_notes(const void *notes, size_t size, size_t alignment);
