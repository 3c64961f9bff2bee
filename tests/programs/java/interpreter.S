/*
 * void NAME(const void *dex_pc, void (*callee)(void))
 *
 * Two frames with the CFI of ART's: `nterp` finds its CFA through memory, and `switch_stub` is the
 * few instructions around the interpreter that is written in C++.
 */
#define DEX_PC(scratch, holder)                                                                    \
    .cfi_escape 0x16, scratch, 9, 0x0c, 0x44, 0x45, 0x58, 0x31, 0x13, 0x92, holder, 0
#define CFA_BELOW(holder, size) .cfi_escape 0x0f, 6, 0x92, holder, 0x78, 0x06, 0x23, size

    .text
    .globl nterp, switch_stub
    .type nterp, %function
    .type switch_stub, %function

#ifdef __aarch64__
nterp:
    .cfi_startproc
    stp x22, x25, [sp, -32]!
    .cfi_def_cfa_offset 32
    .cfi_offset x22, -32
    .cfi_offset x25, -24
    str x30, [sp, 24]
    .cfi_offset x30, -8
    mov x2, sp
    str x2, [sp, 16]
    add x25, sp, 24
    CFA_BELOW(25, 32)
    mov x22, x0
    DEX_PC(0, 22)
    blr x1
    .cfi_def_cfa sp, 32
    .cfi_restore x0
    ldr x30, [sp, 24]
    ldp x22, x25, [sp], 32
    .cfi_def_cfa_offset 0
    .cfi_restore x22
    .cfi_restore x25
    .cfi_restore x30
    ret
    .space 64
    .cfi_endproc
    .size nterp, . - nterp

switch_stub:
    .cfi_startproc
    stp x19, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x19, -16
    .cfi_offset x30, -8
    mov x19, x0
    DEX_PC(0, 19)
    blr x1
    ldp x19, x30, [sp], 16
    .cfi_def_cfa_offset 0
    .cfi_restore x0
    .cfi_restore x19
    .cfi_restore x30
    ret
    .cfi_endproc
#else
nterp:
    .cfi_startproc
    push %r12
    .cfi_def_cfa_offset 16
    .cfi_offset %r12, -16
    push %r15
    .cfi_def_cfa_offset 24
    .cfi_offset %r15, -24
    mov %rsp, %r15
    push %r15
    CFA_BELOW(15, 24)
    mov %rdi, %r12
    DEX_PC(5, 12)
    call *%rsi
    .cfi_def_cfa %rsp, 32
    .cfi_restore %rdi
    pop %r15
    .cfi_def_cfa_offset 24
    pop %r15
    .cfi_def_cfa_offset 16
    pop %r12
    .cfi_def_cfa_offset 8
    ret
    .space 64
    .cfi_endproc
    .size nterp, . - nterp

switch_stub:
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rdi, %rbx
    DEX_PC(0, 3)
    call *%rsi
    pop %rbx
    .cfi_def_cfa_offset 8
    .cfi_restore %rax
    ret
    .cfi_endproc
#endif
    .size switch_stub, . - switch_stub

    .section .note.GNU-stack, "", %progbits
