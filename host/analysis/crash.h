/* What kind of crash a stopped thread had, and a name for it that other builds share. */
#pragma once

#include "host/profile/profile.h"

/* The frames of a stack, the innermost first. */
typedef VECTOR(uint32_t) frame_list;
void crash_list_frames(const struct profile *profile, uint32_t stack, frame_list *out);

/* Such as "address not mapped", from the signal's code; or NULL. */
const char *crash_cause(const struct profile_stop *stop);

/*
 * Such as "SIGSEGV in parse_digit < parse < main". It has no address or line, and counts inlined
 * functions like the others, so it outlasts a rebuild. The caller frees it.
 */
char *crash_signature(const struct profile *profile, const struct profile_stop *stop);
