/* Frames that no compiler can be made to emit on demand. Each calls spin(). */
#define BEGIN(name) .globl name; .type name, %function; .balign 16; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

/* DW_CFA_def_cfa_expression: DW_OP_bregN 8; DW_OP_deref; DW_OP_plus_uconst 16 */
#define CFA_THROUGH_SLOT(sp) .cfi_escape 0x0f, 5, 0x70 + sp, 8, 0x06, 0x23, 16

    .text
#if defined(__aarch64__)
BEGIN(computed_cfa)
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x9, sp
    sub sp, sp, 96
    str x9, [sp, 8]
    CFA_THROUGH_SLOT(31)
    bl spin
    add sp, sp, 96
    ldp x29, x30, [sp], 16
    ret
END(computed_cfa)

/* The CFA comes from a register with a tag in its top byte, which the processor ignores. */
BEGIN(tagged_frame)
    stp x29, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov x29, sp
    orr x29, x29, 0x3c00000000000000
    .cfi_def_cfa_register x29
    bl spin
    ldp x29, x30, [sp], 16
    ret
END(tagged_frame)

/* As in musl's thread entry, the CFI says that the caller is this same frame. */
BEGIN(stuck_entry)
    mov x29, 0
    bl spin
    mov w0, 0
    bl _exit
END(stuck_entry)
#elif defined(__x86_64__)
BEGIN(computed_cfa)
    lea -8(%rsp), %rax
    sub $104, %rsp
    mov %rax, 8(%rsp)
    CFA_THROUGH_SLOT(7)
    call spin
    add $104, %rsp
    .cfi_def_cfa %rsp, 8
    ret
END(computed_cfa)

BEGIN(stuck_entry)
    push %rbp
    xor %ebp, %ebp
    .cfi_def_cfa %rsp, 0
    .cfi_same_value %rip
    call spin
    xor %edi, %edi
    call _exit@PLT
END(stuck_entry)
#endif

    .text
    .p2align 12 /* see the shape `plt` */

    .section .note.GNU-stack, "", %progbits
