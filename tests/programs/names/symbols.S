/* Every kind of symbol, for any architecture. Each NOPS is 16 bytes. */
#if defined(__x86_64__)
#define NOPS .fill 16, 1, 0x90
#elif defined(__aarch64__)
#define NOPS nop; nop; nop; nop
#else
#define NOPS nop.w; nop.w; nop.w; nop.w
    .syntax unified
    .thumb
#endif
#define FUNCTION(name) .type name, %function; name:
#define END(name) .size name, . - name

    .text
    .globl exported, __exported, exported_longer, sizeless, sizeless_unwound, indirect
    .weak a_weak
FUNCTION(a_local)
FUNCTION(a_weak)
FUNCTION(__exported)
FUNCTION(exported_longer)
FUNCTION(exported)
    NOPS
inner_label:
    NOPS
    .long 0, 0, 0, 0 /* between mapping symbols on ARM */
    NOPS
END(a_local); END(a_weak); END(__exported); END(exported_longer); END(exported)
    NOPS /* 64: padding */

FUNCTION(sizeless) /* 80 */
    NOPS
    NOPS
FUNCTION(hidden) /* 112 */
    NOPS
END(hidden)

FUNCTION(sizeless_unwound) /* 128 */
    .cfi_startproc
    NOPS
    .cfi_endproc
    .cfi_startproc /* 144: a function without a symbol */
    NOPS
    .cfi_endproc

    .type indirect, %gnu_indirect_function
indirect:
FUNCTION(resolver) /* 160 */
    NOPS
END(indirect); END(resolver)

    .globl old_name, current
    .symver old_name, old@V1
    .symver current, newer@@V2
FUNCTION(old_name) /* 176 */
FUNCTION(current)
    NOPS
END(old_name); END(current)

FUNCTION(_ZN5space4workEi.isra.0.cold) /* 192 */
    NOPS
END(_ZN5space4workEi.isra.0.cold)

FUNCTION(last_in_section) /* 208 */
    NOPS

    .section other_code, "ax", %progbits
    NOPS
    .section .note.GNU-stack, "", %progbits
