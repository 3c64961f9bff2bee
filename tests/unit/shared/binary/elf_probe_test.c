/* Program headers that all name the same bytes. */
#include "shared/binary/elf_probe.h"

#include <elf.h>
#include <sys/mman.h>

#include "tests/unit/unit.h"

enum { CODE_SIZE = 1 << 20 };
static const char note[] = "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0abc";

/* `copies` segments of that type over zeros, and then the note's. */
static struct file_span write_file(uint32_t type, uint64_t size, uint16_t copies)
{
    AUTO_BUFFER struct buffer bytes = {0};
    Elf64_Ehdr header = {.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                         .e_phoff = sizeof(header),
                         .e_phnum = copies + 1};
    uint64_t end = sizeof(header) + header.e_phnum * sizeof(Elf64_Phdr);
    Elf64_Phdr segment = {type, PF_X, .p_offset = end + sizeof(note), .p_filesz = size};
    buffer_put(&bytes, &header, sizeof(header));
    for (unsigned i = 0; i < copies; i++)
        buffer_put(&bytes, &segment, sizeof(segment));
    segment = (Elf64_Phdr){PT_NOTE, .p_offset = end, .p_filesz = sizeof(note)};
    buffer_put(&bytes, &segment, sizeof(segment));
    buffer_put(&bytes, note, sizeof(note));
    struct file_span file = {memfd_create("elf", MFD_CLOEXEC), 0, bytes.size + size};
    assert_true(file_write_all(file.fd, bytes.bytes, bytes.size) && !ftruncate(file.fd, file.size));
    return file;
}

static enum identity_kind probe(struct identity (*identify)(const struct file_span *),
                                struct file_span file)
{
    struct identity identity = identify(&file);
    close(file.fd);
    return identity.kind;
}

TEST(code_is_not_hashed_a_thousand_times_over)
{
    assert_int_equal(probe(elf_probe_code_hash, write_file(PT_LOAD, CODE_SIZE, 2)),
                     IDENTITY_CODE_HASH);
    assert_int_equal(probe(elf_probe_code_hash, write_file(PT_LOAD, CODE_SIZE, 1000)),
                     IDENTITY_NONE);
}

TEST(notes_are_not_read_a_thousand_times_over)
{
    assert_int_equal(probe(elf_probe_build_id, write_file(PT_NOTE, 1200, 10)), IDENTITY_BUILD_ID);
    assert_int_equal(probe(elf_probe_build_id, write_file(PT_NOTE, 1200, 1000)), IDENTITY_NONE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_not_hashed_a_thousand_times_over),
        cmocka_unit_test(notes_are_not_read_a_thousand_times_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
