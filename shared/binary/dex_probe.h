/* Recognizes Android's bytecode: a dex file, or a vdex file, which holds several. */
#pragma once

#include "shared/base/file.h"
#include "shared/model/identity.h"

enum { DEX_HEADER_SIZE = 112, DEX_PROBE_SIZE = 4096, DEX_MAX_SIZE = 1 << 30 };

/* Whether a mapping of that path may hold bytecode, though it is not executable. */
bool dex_probe_is_likely(const char *path);

/* Whether it is the path of an oat file: an ELF file of methods that ART has compiled. */
bool dex_probe_is_compiled(const char *path);

/* Whether it is the name that ART gives to anonymous memory with a dex in it. */
bool dex_probe_is_in_memory(const char *path);

/* "a.apk!/classes.dex" for memory that ART has unpacked that member into, or NULL. Free it. */
char *dex_probe_unpacked_path(const char *path);

/*
 * A hash of the size and of the first DEX_PROBE_SIZE bytes, which have the checksums of all the
 * rest. None if this is no bytecode.
 */
struct identity dex_probe_identify(const void *head, uint64_t size);
struct identity dex_probe_identify_span(const struct file_span *span);

/* The size that the dex at the span's start gives itself, or 0. */
uint32_t dex_probe_size(const struct file_span *span);
