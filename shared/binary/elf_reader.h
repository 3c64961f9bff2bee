/* Reads the headers of a little-endian ELF file of either width, for code that has no libelf. */
#pragma once

#include <elf.h>

#include "shared/base/file.h"

struct elf_reader {
    struct file_span span;
    const uint8_t *memory; /* if not NULL, it holds the file, and only the span's size counts */
    bool is_64;
    Elf64_Ehdr header;
};

/* False if the file is not ELF. */
bool elf_reader_over_span(struct elf_reader *reader, const struct file_span *span);
bool elf_reader_over_memory(struct elf_reader *reader, const void *bytes, size_t size);

/* Each is false if what it should read is not all within the file. */
bool elf_reader_read(const struct elf_reader *reader, uint64_t offset, void *out, size_t size);
bool elf_reader_segment(const struct elf_reader *reader, unsigned index, Elf64_Phdr *out);
bool elf_reader_section(const struct elf_reader *reader, unsigned index, Elf64_Shdr *out);

/* The size of the ELF header, with the program headers if they follow it directly. */
uint64_t elf_reader_headers_size(const struct elf_reader *reader);
