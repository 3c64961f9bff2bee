/*
 * How the host reads one instruction set's code: to unwind it, to name its PLT stubs and to show
 * it. Each has one file here, and a row in shared/model/arch.c. Any of its functions may be NULL.
 */
#pragma once

#include "host/arch/code_symbols.h"
#include "host/arch/rule.h"
#include "host/objects/object.h"
#include "shared/base/cursor.h"

/* A pc in a file that the host has. */
struct code_place {
    struct object *object;
    uint64_t address;             /* at link time, without mode bits */
    uint64_t mode;                /* the mode bits of a return address */
    bool is_return;               /* or else the thread was interrupted here */
    struct code_symbols *symbols; /* or NULL, to do without symbols */
};

struct call {
    enum { CALL_NONE, CALL_DIRECT, CALL_INDIRECT } kind;
    uint64_t target; /* of a direct one */
};

struct arch_backend {
    enum arch arch;
    uint8_t return_register;

    struct {
        int arch, mode;
        int other_mode; /* for an address that has mode bits */
    } capstone;

    /*
     * If a stub of bfd, gold, lld or mold starts at the cursor, steps over it and returns the
     * address of the GOT slot that it jumps through; otherwise 0. `base` is that of the cursor's
     * first byte.
     */
    uint64_t (*decode_plt_stub)(struct cursor *code, uint64_t base);
    unsigned plt_alignment;

    /* Recognizes a signal trampoline by its code. This comes before any CFI. */
    bool (*signal_rule)(const struct code_place *place, struct rule *rule);

    /* For a trampoline in a vDSO that the host lacks. */
    struct rule (*signal_frame_rule)(void);

    /* For an offset in the kernel's [sigpage], whose code the host never has. */
    struct rule (*signal_page_rule)(uint64_t offset, bool is_return);

    /* For code that has no CFI. False if that gives nothing to go by. */
    bool (*rule_without_cfi)(const struct code_place *place, struct rule *rule);

    /* How many bytes after an interrupted pc its true row of CFI begins. */
    unsigned (*cfi_lag)(const struct code_place *place);

    /* Mends an interrupted pc's rule where the CFI is right only at calls. */
    void (*correct_cfi)(const struct code_place *place, struct rule *rule);

    /* For generated code, of which only the frame records can be seen. */
    struct rule (*frame_record_rule)(void);

    /* The call that ends at this place. It comes with frame_record_rule. */
    struct call (*call_before)(const struct code_place *place);

    /* The size of the system call instruction that ends at this place, or 0. */
    unsigned (*system_call_before)(const struct code_place *place);

    /* The register in which that instruction leaves its own end, or 0. */
    uint8_t system_call_link;

    /* Whether a fiber's function returns here. Such an address is planted, and follows no call. */
    bool (*ends_fiber)(const struct code_place *place);

    /* Whether main or a thread's function returns here, into a C library. */
    bool (*ends_first_function)(const struct code_place *place);

    /* Whether the code goes straight on to end the thread, as only clone(2)'s child does. */
    bool (*exits_thread)(const struct code_place *place);

    /*
     * Just after clone(2), whose CFI is the parent's: the register that names the child's stack, so
     * that it equals sp only in the child. Elsewhere 0.
     */
    unsigned (*child_stack_register)(const struct code_place *place);
};

/* Whether a call leaves its return address in a register, and not on the stack. */
static inline bool backend_has_link_register(const struct arch_backend *arch)
{
    return arch->return_register != registers_pc(arch->arch);
}

/* NULL for ARCH_UNKNOWN. */
const struct arch_backend *arch_backend_of(enum arch arch);

extern const struct arch_backend backend_arm, backend_arm64, backend_x86, backend_x86_64;

/* The code from `distance` bytes after the place to the end of its segment. */
struct cursor code_at(const struct code_place *place, int64_t distance);

bool code_matches(const struct code_place *place, int64_t distance, const void *bytes, size_t size);

/* Whether the place is in .plt, .plt.sec, .plt.got or .iplt. */
bool code_is_in_plt(const struct code_place *place);

/* Each steps over the next `size` bytes if they are `pattern`, the first under a mask. */
bool accept_bits(struct cursor *code, size_t size, uint32_t mask, uint32_t pattern, uint32_t *out);
bool accept_code(struct cursor *code, size_t size, uint32_t pattern);
