/* 32-bit x86 is unwound by its CFI alone. */
#include <capstone/capstone.h>

#include "host/arch/backend.h"

enum { EIP = 8 };

const struct arch_backend backend_x86 = {
    .arch = ARCH_X86,
    .return_register = EIP,
    .capstone = {.arch = CS_ARCH_X86, .mode = CS_MODE_32},
};
