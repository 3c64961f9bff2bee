/* Code that is only ever inlined. */
#pragma once

static inline __attribute__((always_inline)) unsigned mix(unsigned value)
{
    return value * 2654435761U ^ value >> 13; /* line: mix */
}
