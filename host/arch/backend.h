/* All that the unwinder knows of one instruction set. Each has one file, and a row in arch.c. */
#pragma once

#include "host/objects/object.h"
#include "host/arch/code_symbols.h"
#include "host/arch/rule.h"
#include "shared/base/cursor.h"

/* A pc in a file that the host has. */
struct code_place {
    struct object *object;
    uint64_t address;            /* at link time, without mode bits */
    uint64_t mode;               /* the mode bits of a return address */
    bool is_return;              /* or else the thread was interrupted here */
    struct code_symbols *symbols; /* or NULL, to do without symbols */
};

struct call {
    enum { CALL_NONE, CALL_DIRECT, CALL_INDIRECT } kind;
    uint64_t target; /* of a direct one */
};

struct arch_backend {
    enum arch arch;
    uint8_t fp, return_register;
    uint64_t mode_bits; /* the part of a return address that is no address */

    /* Recognizes a signal trampoline by its code. This comes before any CFI. */
    bool (*signal_rule)(const struct code_place *place, struct rule *rule);

    /* For a trampoline in a vDSO that the host lacks. May be NULL. */
    struct rule (*signal_frame_rule)(void);

    /* For an offset in the kernel's [sigpage], whose code the host never has. May be NULL. */
    struct rule (*signal_page_rule)(uint64_t offset, bool is_return);

    /* For code that has no CFI. False if that gives nothing to go by. */
    bool (*rule_without_cfi)(const struct code_place *place, struct rule *rule);

    /* How many bytes after an interrupted pc its true row of CFI begins. May be NULL. */
    unsigned (*cfi_lag)(const struct code_place *place);

    /* Mends an interrupted pc's rule where the CFI is right only at calls. May be NULL. */
    void (*correct_cfi)(const struct code_place *place, struct rule *rule);

    /* For generated code, of which only the frame records can be seen. May be NULL. */
    struct rule (*frame_record_rule)(void);

    /* The call that ends at this place. NULL if frame_record_rule is. */
    struct call (*call_before)(const struct code_place *place);

    /* The size of the system call instruction that ends at this place, or 0. */
    unsigned (*system_call_before)(const struct code_place *place);

    /* The register in which that instruction leaves its own end, or 0. */
    uint8_t system_call_link;

    /* Whether a fiber's function returns here. Such an address is planted, and follows no call. */
    bool (*ends_fiber)(const struct code_place *place);

    /* Whether main or a thread's function returns here, into a C library. May be NULL. */
    bool (*ends_first_function)(const struct code_place *place);

    /* Whether the code goes straight on to end the thread, as only clone(2)'s child does. */
    bool (*exits_thread)(const struct code_place *place);

    /*
     * Just after clone(2), whose CFI is the parent's: the register that names the child's stack, so
     * that it equals sp only in the child. Elsewhere 0. May be NULL.
     */
    unsigned (*child_stack_register)(const struct code_place *place);
};

/* Whether a call leaves its return address in a register, and not on the stack. */
static inline bool backend_has_link_register(const struct arch_backend *arch)
{
    return arch->return_register != registers_pc(arch->arch);
}

/* NULL if that instruction set cannot be unwound. */
const struct arch_backend *arch_backend_of(enum arch arch);

extern const struct arch_backend backend_arm, backend_arm64, backend_x86_64;

/* The code from `distance` bytes after the place to the end of its segment. */
struct cursor code_at(const struct code_place *place, int64_t distance);

bool code_matches(const struct code_place *place, int64_t distance, const void *bytes, size_t size);

/* Whether the place is in .plt, .plt.sec, .plt.got or .iplt. */
bool code_is_in_plt(const struct code_place *place);
