/* Whether a file is of the build that a fingerprint was taken of, though perhaps another copy. */
#pragma once

#include "host/elf/elf_file.h"

/*
 * NULL if nothing says otherwise, or else what does, such as "its code differs". A part that either
 * side lacks, because it was stripped or is a debug file, says nothing.
 */
const char *build_mismatch(const struct fingerprint *wanted, struct elf_file *file);

/* The same for two files. Code is not compared, since the kernel patches a vDSO's at boot. */
const char *build_mismatch_between(struct elf_file *known, struct elf_file *file);
