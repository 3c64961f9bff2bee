#include "host/logs/call_site.h"

#include "host/arch/backend.h"

static uint32_t word_before(const struct code_place *place, int64_t distance)
{
    struct cursor code = code_at(place, -distance);
    return cursor_u32(&code);
}

/* BL and BLX, and "mov lr, pc" before a jump. A log does not say which mode the code is in. */
static bool follows_arm_or_thumb_call(const struct code_place *place)
{
    uint32_t word = word_before(place, 4);
    if ((word & 0xc000f800) == 0xc000f000 || (word >> 16 & 0xff87) == 0x4780)
        return true;
    return place->address % 4 == 0 &&
           ((word >> 24 & 0xf) == 0xb || word >> 25 == 0x7d || (word & 0x0ffffff0) == 0x012fff30 ||
            (word_before(place, 8) & 0x0fffffff) == 0x01a0e00f);
}

static const struct arch_backend *backend_of(struct object *object)
{
    return object_code(object) ? arch_backend_of(object_arch(object)) : NULL;
}

enum call_evidence call_before(struct object *object, uint64_t address)
{
    const struct arch_backend *backend = backend_of(object);
    const struct code_place place = {object, address, .is_return = true};
    if (backend == &backend_arm)
        return follows_arm_or_thumb_call(&place) ? CALL_FOUND : CALL_ABSENT;
    if (!backend || !backend->call_before)
        return CALL_UNKNOWN;
    return backend->call_before(&place).kind ? CALL_FOUND : CALL_ABSENT;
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
    const struct arch_backend *backend = backend_of(object);
    if (!backend || !backend->signal_rule)
        return false;
    for (uint64_t mode = 0; mode <= arch_mode_bits(backend->arch); mode++) {
        const struct code_place place = {object, address, mode, .is_return = true};
        if (backend->signal_rule(&place, &(struct rule){0}))
            return true;
    }
    return false;
}
