/*
 * Takes the fingerprint of an ELF file. The agent takes it of what is mapped, and the host of each
 * file that claims to be the same build. However large the file is, this reads a few MiB at most,
 * and of a stripped library little more than 128 KiB.
 */
#pragma once

#include "shared/binary/elf_reader.h"
#include "shared/model/identity.h"

/* All zeros if the file describes no code. Of a debug file, `code` means nothing. */
struct fingerprint fingerprint_take(const struct elf_reader *file);

/* The digest that `code` would hold for that range of link-time addresses; 0 if it is not there. */
uint32_t fingerprint_code_at(const struct elf_reader *file, uint64_t address, uint64_t size);
