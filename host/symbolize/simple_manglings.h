/* The manglings that no library reads. Each appends the name to `out`, or returns false. */
#pragma once

#include <stdbool.h>

#include "shared/base/buffer.h"

/* As perf's JVMTI agent writes a method: "Ljava/lang/String;charAt(I)C". */
bool demangle_java(const char *symbol, struct buffer *out);

/* "camlStdlib__List__map_482". The number stays, since it tells namesakes apart. */
bool demangle_ocaml(const char *symbol, struct buffer *out);
