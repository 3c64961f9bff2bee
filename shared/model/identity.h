/*
 * What a file is, whatever its path. The label, a build ID or else a hash of the code, finds
 * candidates. The fingerprint, which the device took of the file it had mapped, decides among them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The values are part of the wire and capture formats. */
enum identity_kind { IDENTITY_NONE, IDENTITY_BUILD_ID, IDENTITY_CODE_HASH };

enum { IDENTITY_MAX_SIZE = 32 };

/* The functions of one symbol table. A table too large to read has a count and no digest. */
struct function_digest {
    uint32_t count, digest;
};

/*
 * A part that the file lacks is 0. All but `copy` outlast stripping and patchelf, if they are still
 * there. The layout is part of the wire and capture formats.
 */
struct fingerprint {
    uint64_t code_address;
    uint32_t code_size, code; /* a digest of the code at that link-time address */
    uint32_t layout;          /* of the addresses and sizes of sections, which a debug file keeps */
    uint32_t lines;           /* of .debug_line */
    struct function_digest symbols, exports;
    uint32_t debuglink_crc;
    uint32_t copy; /* of all these and the headers: it tells apart the copies of one build */
};

/* One loaded part of a file, from its program headers. */
struct file_segment {
    uint64_t offset, address, size;
};

enum { IDENTITY_MAX_SEGMENTS = 64 };

/* Bytes past `size` are zero and there is no padding, so it can be hashed and compared whole. */
struct identity {
    uint8_t kind, size;
    uint8_t bytes[IDENTITY_MAX_SIZE + 6];
    struct fingerprint fingerprint;
};

struct identity_text {
    char text[2 * IDENTITY_MAX_SIZE + 1];
};

/* Keeps the first IDENTITY_MAX_SIZE bytes. No bytes, or an unknown kind, give IDENTITY_NONE. */
struct identity identity_make(enum identity_kind kind, const void *bytes, size_t size);

bool identity_equal(const struct identity *a, const struct identity *b);

/* False for a perf.data, a capture of format 1, a kernel, or a file that the agent cannot open. */
static inline bool identity_is_measured(const struct identity *identity)
{
    return identity->fingerprint.code_size;
}

/* The identity without its fingerprint. */
struct identity identity_label(const struct identity *identity);

/* Whether the labels are equal, and the code too as far as both have been measured. */
bool identity_same_code(const struct identity *a, const struct identity *b);

/* The form in messages and stored profiles: a tag, then the fingerprint if any, then the label. */
struct packed_identity {
    uint8_t tag, size;
    uint8_t bytes[sizeof(struct fingerprint) + IDENTITY_MAX_SIZE];
};
struct packed_identity identity_pack(const struct identity *identity);
struct identity identity_unpack(uint8_t tag, const uint8_t *bytes, size_t size);

/* The label in lower-case hexadecimal; "" for none. */
struct identity_text identity_format(const struct identity *identity);

/* The reverse of identity_format(); none if `text` is not hexadecimal. */
struct identity identity_parse(enum identity_kind kind, const char *text);
