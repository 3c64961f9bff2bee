#include "host/logs/call_site.h"

#include "host/unwind/arch.h"

/* The `size` bytes that end at `address`, or 0, which is no call in any instruction set. */
static uint64_t bytes_before(struct object *object, uint64_t address, size_t size)
{
    size_t left;
    uint64_t value = 0;
    const uint8_t *bytes = object_bytes_at(object, address - size, &left);
    if (bytes && left >= size)
        memcpy(&value, bytes, size);
    return value;
}

/* BL, BLR, and BLRAA with its kin. */
static bool follows_arm64_call(struct object *object, uint64_t address)
{
    uint32_t word = address % 4 ? 0 : bytes_before(object, address, 4);
    return word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000 ||
           (word & 0xfefff800) == 0xd63f0800;
}

/* BL and BLX in both modes, and "mov lr, pc" before a jump. The mode is not known. */
static bool follows_arm_call(struct object *object, uint64_t address)
{
    uint32_t word = bytes_before(object, address, 4);
    if ((word & 0xc000f800) == 0xc000f000 || (word >> 16 & 0xff87) == 0x4780)
        return true;
    return address % 4 == 0 &&
           ((word >> 24 & 0xf) == 0xb || word >> 25 == 0x7d || (word & 0x0ffffff0) == 0x012fff30 ||
            (bytes_before(object, address - 4, 4) & 0x0fffffff) == 0x01a0e00f);
}

/* Of an instruction with one opcode byte, from its ModRM and SIB bytes. */
static size_t x86_length(uint8_t modrm, uint8_t sib)
{
    unsigned mode = modrm >> 6, base = modrm & 7;
    bool has_sib = mode != 3 && base == 4;
    bool is_absolute = mode == 0 && (has_sib ? sib & 7 : base) == 5;
    return 2 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

/* E8 with a displacement, or FF /2. */
static bool follows_x86_call(struct object *object, uint64_t address)
{
    enum { DIRECT_SIZE = 5, LONGEST = 7 };
    if ((uint8_t)bytes_before(object, address, DIRECT_SIZE) == 0xe8)
        return true;
    for (size_t size = 2; size <= LONGEST; size++) {
        uint64_t bytes = bytes_before(object, address, size);
        if ((bytes & 0x38ff) == 0x10ff && x86_length(bytes >> 8, bytes >> 16) == size)
            return true;
    }
    return false;
}

enum call_evidence call_before(struct object *object, uint64_t address)
{
    enum arch arch = object_code(object) ? object_arch(object) : ARCH_UNKNOWN;
    if (!arch)
        return CALL_UNKNOWN;
    bool is_found = arch == ARCH_ARM64 ? follows_arm64_call(object, address)
                    : arch == ARCH_ARM ? follows_arm_call(object, address)
                                       : follows_x86_call(object, address);
    return is_found ? CALL_FOUND : CALL_ABSENT;
}

enum call_evidence call_around(struct object *object, uint64_t address)
{
    enum arch arch = object_arch(object);
    if (arch == ARCH_ARM64)
        return call_before(object, (address | 3) + 1);
    if (arch != ARCH_ARM)
        return call_before(object, address + 1);
    enum call_evidence near = call_before(object, address + 2);
    return near == CALL_ABSENT ? call_before(object, address + 4) : near;
}

bool is_signal_return(struct object *object, uint64_t address)
{
    const struct unwind_arch *arch =
        object_code(object) ? unwind_arch_of(object_arch(object)) : NULL;
    for (uint64_t mode = 0; arch && mode <= arch->mode_bits; mode++) {
        const struct code_place place = {object, address, mode, .is_return = true};
        if (arch->signal_rule(&place, &(struct rule){0}))
            return true;
    }
    return false;
}
