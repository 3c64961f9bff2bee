/* Executes ARM and Thumb-2 instructions on a path, as far as they affect the frame. */
#pragma once

#include "host/arch/path_search.h"

enum { ARM_IP = 12, ARM_SP, ARM_LR, ARM_PC };
enum { ARM_WORD = 4, ARM_ALWAYS = 14 };
enum { ARM_EXIT = 1, ARM_SIGRETURN = 119, ARM_RT_SIGRETURN = 173, ARM_EXIT_GROUP = 248 };

enum path_event arm_run(struct path_search *search, struct code_path *path);
enum path_event thumb_run(struct path_search *search, struct code_path *path);

/* The rest is what the two encodings share. While an instruction runs, pc reads as a constant. */

/* How memory is accessed, in the bits that the ARM encoding uses. */
enum {
    ARM_LOADS = 1 << 20,
    ARM_WRITES_BACK = 1 << 21,
    ARM_ADDS = 1 << 23,
    ARM_INDEXES_FIRST = 1 << 24,
};

struct arm_access {
    unsigned how, base;
    struct value offset;
    unsigned size;          /* in bytes; 8 for two registers */
    unsigned first, second; /* registers */
};

enum path_event arm_transfer(struct path_search *search, struct code_path *path,
                             struct arm_access access);
enum path_event arm_transfer_many(struct code_path *path, unsigned base, unsigned mask,
                                  unsigned how);

/* Whether a conditional instruction runs on this path. If it may or may not, the path forks. */
bool arm_passes(struct path_search *search, struct code_path *path, unsigned condition);

enum path_event arm_write(struct code_path *path, unsigned number, struct value value);
enum path_event arm_move(struct code_path *path, unsigned target, unsigned source);
enum path_event arm_move_top(struct code_path *path, unsigned target, uint32_t half);
enum path_event arm_system_call(struct code_path *path);
enum path_event arm_coprocessor(struct path_search *search, struct code_path *path,
                                uint32_t instruction);

/* For a field that names no register when it is 15. */
enum path_event arm_clobber(struct code_path *path, unsigned number);

static inline uint32_t arm_rotate(uint32_t value, unsigned right)
{
    return value >> right | value << (-right & 31);
}
