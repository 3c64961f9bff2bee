/* Just enough of the BPF Type Format to find a function's name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Points into `btf`; "" if there is no such type, or one of an unknown kind comes before it. */
const char *btf_type_name(const void *btf, size_t size, uint32_t type_id);
