/* A stream that compresses into another. */
#pragma once

#include <stdio.h>

/* fclose() ends the gzip data, and leaves `out` open. Write errors show on `out`. */
FILE *gzip_stream_open(FILE *out);
