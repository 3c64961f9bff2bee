#pragma once

int sort_and_sum(int count);

static inline __attribute__((always_inline)) void innermost(void)
{
    __asm__ volatile(".globl probe\nprobe: nop"); /* innermost */
}
