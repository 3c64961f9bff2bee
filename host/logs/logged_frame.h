/* What one line of a log says of a frame, before any file is looked at. */
#pragma once

#include "shared/base/alloc.h"
#include "shared/model/identity.h"

/* How the line gives the place. */
enum frame_form {
    FORM_NONE,
    FORM_LINKED,         /* `address` is a link-time address */
    FORM_SYMBOL,         /* `symbol` and `offset` */
    FORM_MAPPING,        /* `offset` in a mapping of `size` bytes */
    FORM_FILE_OFFSET,    /* `offset` in the file */
    FORM_KERNEL_SYMBOL,  /* `symbol`, `offset` and `size`; `path` is a module's name, or NULL */
    FORM_KERNEL_ADDRESS, /* `runtime` alone */
    FORM_NO_FILE,        /* a frame of a backtrace that cannot be named */
};

enum address_role {
    ADDRESS_PC,      /* of the instruction itself */
    ADDRESS_CALL,    /* within a call: the log's writer has stepped back from the return address */
    ADDRESS_RETURN,  /* just after a call, unless a signal or an exception came there */
    ADDRESS_LINK,    /* a link register, which may be stale */
    ADDRESS_UNKNOWN, /* a pc or a return address */
};

/* It owns its strings. */
struct logged_frame {
    enum frame_form form;
    enum address_role role;
    char *path, *symbol; /* or NULL */
    char *outer_symbol;  /* one that holds the address, at no stated offset; or NULL */
    struct identity build_id;
    uint64_t address, offset, size;
    uint64_t runtime;        /* the address in the process or the kernel, or 0 */
    uint64_t archive_offset; /* of the file within an APK, or 0 */
    bool is_low;             /* the process seems to be a 32-bit one */
};

static inline void logged_frame_deinit(struct logged_frame *frame)
{
    free(frame->path);
    free(frame->symbol);
    free(frame->outer_symbol);
    *frame = (struct logged_frame){0};
}

/* Drops ever more of the upper bits, where ARM64 keeps tags and signatures. False after the last.
 */
static inline bool address_strip_further(uint64_t *address, unsigned *step)
{
    static const uint8_t kept_bits[] = {56, 48, 47, 42, 39};
    if (*step == ARRAY_SIZE(kept_bits))
        return false;
    *address &= (UINT64_C(1) << kept_bits[(*step)++]) - 1;
    return true;
}
