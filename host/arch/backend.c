#include "host/arch/backend.h"

const struct arch_backend *arch_backend_of(enum arch arch)
{
    static const struct arch_backend *const table[ARCH_COUNT] = {
        [ARCH_ARM] = &backend_arm,
        [ARCH_ARM64] = &backend_arm64,
        [ARCH_X86_64] = &backend_x86_64,
        [ARCH_X86] = &backend_x86,
    };
    return table[arch];
}

struct cursor code_at(const struct code_place *place, int64_t distance)
{
    size_t size = 0;
    const uint8_t *bytes = object_bytes_at(place->object, place->address + distance, &size);
    return cursor_over(bytes, size);
}

bool code_matches(const struct code_place *place, int64_t distance, const void *bytes, size_t size)
{
    struct cursor code = code_at(place, distance);
    return cursor_left(&code) >= size && !memcmp(code.at, bytes, size);
}

bool code_is_in_plt(const struct code_place *place)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        uint64_t start, size;
        if (object_section_address(place->object, names[i], &start, &size) &&
            place->address - start < size)
            return true;
    }
    return false;
}

bool accept_bits(struct cursor *code, size_t size, uint32_t mask, uint32_t pattern, uint32_t *out)
{
    struct cursor ahead = *code;
    *out = cursor_uint(&ahead, size);
    if (ahead.failed || (*out & mask) != pattern)
        return false;
    *code = ahead;
    return true;
}

bool accept_code(struct cursor *code, size_t size, uint32_t pattern)
{
    uint32_t ignored;
    return accept_bits(code, size, UINT32_MAX, pattern, &ignored);
}
