/*
 * The readers of machine code, in a file without unwind tables: a walk by the instruction decoders
 * and the names of PLT stubs. Parts: the architecture, the sample, the code.
 */
#include "host/arch/backend.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"

enum { FUNCTION_SIZE = 32, FUNCTIONS = 4 };

static void decode_stubs(enum arch arch, struct cursor code)
{
    const struct arch_backend *backend = arch_backend_of(arch);
    for (int i = 0; i < FUNCTIONS && cursor_left(&code); i++)
        backend->decode_plt_stub(&code, IMAGE_FIRST);
}

static size_t run(struct cursor input)
{
    static const char names[] = "\0f";
    uint8_t settings = cursor_u8(&input);
    enum arch arch = ARCH_ARM64 + (settings & 3) % 3;
    bool has_symbols = settings & 4, thumb = settings & 8;
    struct cursor sample = part_next(&input);
    AUTO_BUFFER struct buffer symbols = {0};
    image_put_symbol(&symbols, arch, 0, 0, 0);
    for (int i = 0; has_symbols && i < FUNCTIONS; i++)
        image_put_symbol(&symbols, arch, 1, IMAGE_FIRST + i * FUNCTION_SIZE + thumb, FUNCTION_SIZE);
    const struct image_section sections[] = {
        {settings & 16 ? ".plt" : ".text", SHT_PROGBITS, input, 0},
        {".symtab", SHT_SYMTAB, cursor_over(symbols.bytes, symbols.size), 0},
        {".strtab", SHT_STRTAB, cursor_over(names, sizeof(names)), 0},
    };
    decode_stubs(arch, input);
    return scene_walk_sections(arch, sections, ARRAY_SIZE(sections), sample);
}

static void put_seed(seed_list *seeds, enum arch arch, bool thumb, const void *code, size_t size)
{
    struct buffer *out = seed_add(seeds);
    buffer_put_u8(out, (arch - ARCH_ARM64) | 4 | thumb << 3);
    scene_put_sample(out, thumb, 0, 12);
    buffer_put(out, code, size);
}

static void seed(seed_list *seeds)
{
    /* Each has a frame, a call, a branch and a return, and then a PLT stub. */
    static const uint32_t arm64[] = {0xa9be7bfd, 0x910003fd, 0x97fffffe, 0xb4000020,
                                     0xa8c27bfd, 0xd65f03c0, 0xd503201f, 0xd503201f,
                                     0x90000010, 0xf9400211, 0x91000210, 0xd61f0220};
    static const uint32_t arm[] = {0xe92d4810, 0xe24dd008, 0xebfffffc, 0x0affffff,
                                   0xe28dd008, 0xe8bd8810, 0xe12fff1e, 0xe320f000,
                                   0xe28fc600, 0xe28cca10, 0xe5bcf004};
    static const uint16_t thumb[] = {0xe92d, 0x4ff0, 0xed2d, 0x8b02, 0xf7ff, 0xfffa, 0xb100,
                                     0xbf08, 0x2000, 0xecbd, 0x8b02, 0xe8bd, 0x8ff0, 0x4770};
    static const char x86_64[] = "\xf3\x0f\x1e\xfa\xff\x25\0\0\0\0\x68\0\0\0\0\xe9\0\0\0\0\xc3";
    put_seed(seeds, ARCH_ARM64, false, arm64, sizeof(arm64));
    put_seed(seeds, ARCH_ARM, false, arm, sizeof(arm));
    put_seed(seeds, ARCH_ARM, true, thumb, sizeof(thumb));
    put_seed(seeds, ARCH_X86_64, false, x86_64, sizeof(x86_64));
}

FUZZ_TARGET(code, 768);
