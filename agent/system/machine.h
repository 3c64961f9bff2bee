/* What the host needs to know about this device, and can learn at once. */
#pragma once

#include "shared/model/arch.h"
#include "shared/wire/message.h"

/* The kernel's architecture, which may differ from that of a 32-bit agent. */
enum arch machine_arch(void);

bool machine_is_android(void);

/* The bits of a 64-bit user pointer that are its address, without signature and tag. */
uint64_t machine_address_mask(void);

/* Adds the keys of "hello" that describe the device. */
void machine_describe(struct message_writer *hello);
