#include "host/symbolize/plt_decode.h"

#include <elf.h>

/* Steps over the next `size` bytes if, under `mask`, they are `pattern`. */
static bool accept_bits(struct cursor *code, size_t size, uint32_t mask, uint32_t pattern,
                        uint32_t *out)
{
    struct cursor ahead = *code;
    *out = cursor_uint(&ahead, size);
    if (ahead.failed || (*out & mask) != pattern)
        return false;
    *code = ahead;
    return true;
}

static bool accept_code(struct cursor *code, size_t size, uint32_t pattern)
{
    uint32_t ignored;
    return accept_bits(code, size, UINT32_MAX, pattern, &ignored);
}

static uint64_t decode_arm64(struct cursor *code, uint64_t base)
{
    uint32_t adrp, load, other;
    accept_code(code, 4, 0xd503245f); /* bti c */
    uint64_t page = (base + cursor_offset(code)) & ~0xfffULL;
    if (!accept_bits(code, 4, 0x9f00001f, 0x90000010, &adrp) || /* adrp x16, page */
        !accept_bits(code, 4, 0xffc003ff, 0xf9400211, &load))   /* ldr x17, [x16, #offset] */
        return 0;
    accept_bits(code, 4, 0xffc003ff, 0x91000210, &other); /* add x16, x16, #offset */
    accept_bits(code, 4, 0xffffffbf, 0xd503219f, &other); /* autia1716 or autib1716 */
    if (!accept_code(code, 4, 0xd61f0220))                /* br x17 */
        return 0;
    while (accept_code(code, 4, 0xd503201f)) /* nop */
        continue;
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    return page + (int64_t)(int32_t)(pages << 11) * 2 + (load >> 10 & 0xfff) * 8;
}

static uint32_t arm_immediate(uint32_t instruction)
{
    uint32_t value = instruction & 0xff, rotation = (instruction >> 8 & 0xf) * 2;
    return value >> rotation | value << (-rotation & 31);
}

static uint64_t decode_arm(struct cursor *code, uint64_t base)
{
    uint32_t word;
    accept_bits(code, 4, 0xffff, 0x4778, &word); /* Thumb callers enter at a bx pc */
    uint32_t pc = base + cursor_offset(code) + 8;
    if (accept_code(code, 4, 0xe59fc004)) {      /* ldr ip, [pc, #4] */
        if (!accept_code(code, 4, 0xe08cc00f) || /* add ip, ip, pc */
            !accept_code(code, 4, 0xe59cf000))   /* ldr pc, [ip] */
            return 0;
        return pc + 4 + cursor_u32(code);
    }
    if (!accept_bits(code, 4, 0xfffff000, 0xe28fc000, &word)) /* add ip, pc, #high */
        return 0;
    uint32_t slot = pc + arm_immediate(word);
    while (accept_bits(code, 4, 0xfffff000, 0xe28cc000, &word)) /* add ip, ip, #middle */
        slot += arm_immediate(word);
    if (!accept_bits(code, 4, 0xfffff000, 0xe5bcf000, &word)) /* ldr pc, [ip, #low]! */
        return 0;
    return slot + (word & 0xfff);
}

static uint64_t decode_x86_64(struct cursor *code, uint64_t base)
{
    accept_code(code, 4, 0xfa1e0ff3); /* endbr64 */
    if (accept_code(code, 2, 0xbb41)) /* mov $index, %r11d */
        cursor_u32(code);
    accept_code(code, 1, 0xf2);        /* bnd */
    if (!accept_code(code, 2, 0x25ff)) /* jmp *slot(%rip) */
        return 0;
    int32_t displacement = cursor_u32(code);
    uint64_t slot = base + cursor_offset(code) + displacement;
    if (accept_code(code, 1, 0x68)) /* push $index; jmp header */
        cursor_take(code, 9);
    return slot;
}

const struct plt_format *plt_format_of(enum arch arch)
{
    static const struct plt_format formats[] = {
        {ARCH_ARM64, 4, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, decode_arm64},
        {ARCH_ARM, 4, R_ARM_JUMP_SLOT, R_ARM_GLOB_DAT, R_ARM_IRELATIVE, decode_arm},
        {ARCH_X86_64, 8, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, decode_x86_64},
    };
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (formats[i].arch == arch)
            return &formats[i];
    return NULL;
}
