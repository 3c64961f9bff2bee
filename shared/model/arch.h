/* The instruction sets that a sampled task can run. */
#pragma once

#include <stdbool.h>

/* The values are part of the wire and capture formats. */
enum arch { ARCH_UNKNOWN, ARCH_ARM64, ARCH_ARM, ARCH_X86_64, ARCH_X86, ARCH_COUNT };

#if defined(__aarch64__)
#define ARCH_NATIVE ARCH_ARM64
#elif defined(__arm__)
#define ARCH_NATIVE ARCH_ARM
#elif defined(__x86_64__)
#define ARCH_NATIVE ARCH_X86_64
#else
#define ARCH_NATIVE ARCH_UNKNOWN
#endif

static inline const char *arch_name(enum arch arch)
{
    static const char *const names[ARCH_COUNT] = {"unknown", "arm64", "arm", "x86-64", "x86"};
    return names[arch < ARCH_COUNT ? arch : ARCH_UNKNOWN];
}

static inline unsigned arch_word_size(enum arch arch)
{
    return arch == ARCH_ARM || arch == ARCH_X86 ? 4 : 8;
}
