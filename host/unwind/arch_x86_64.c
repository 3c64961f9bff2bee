#include "host/objects/frame_tables.h"
#include "host/unwind/arch.h"

enum { RBP = 6, RSP = 7, RIP = 16, WORD = 8 };

#define MATCHES(place, distance, bytes) code_matches(place, distance, bytes, sizeof(bytes) - 1)
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOV_RBP_RSP "\x48\x89\xe5"

static bool signal_rule(const struct code_place *place, struct rule *rule)
{
    /* mov $15, %rax; syscall */
    static const char trampoline[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05";
    if (!MATCHES(place, 0, trampoline) &&
        (place->is_return || (!MATCHES(place, -7, trampoline) && !MATCHES(place, -9, trampoline))))
        return false;

    /* The order of struct sigcontext, which starts 40 bytes into the ucontext at sp. */
    static const uint8_t order[] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, RBP, 3, 1, 0, 2, RSP, RIP};
    *rule = rule_from_register(RSP, 40, RIP);
    rule->is_signal_frame = true;
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        rule_save(rule, order[i], WORD * i);
    return true;
}

static struct rule pushed_words_rule(int pushed)
{
    struct rule rule = rule_from_register(RSP, WORD * (pushed + 1), RIP);
    rule_save(&rule, RIP, -WORD);
    return rule;
}

static struct rule frame_record_rule(void)
{
    struct rule rule = rule_from_register(RBP, 2 * WORD, RIP);
    rule_save(&rule, RIP, -WORD);
    rule_save(&rule, RBP, -2 * WORD);
    return rule;
}

/* lld and mold give the PLT no CFI. Only lazy binding pushes: an index, then the GOT's link map. */
static int words_pushed_in_plt(const struct code_place *place)
{
    static const char push_got[] = "\xff\x35", push_r11[] = "\x41\x53";
    if (MATCHES(place, -6, push_got))
        return 2;
    if (MATCHES(place, 0, push_got))
        return 1;
    if (MATCHES(place, 0, push_r11))
        return 0;
    return MATCHES(place, -5, "\x68") &&
           (MATCHES(place, 0, "\xe9") || MATCHES(place, 0, "\xf2\xe9"));
}

/* A return that pops no rbp, with an aligned function or its padding after it. */
static bool is_frameless_end(const struct code_place *place, int distance)
{
    if (!MATCHES(place, distance, "\xc3") || MATCHES(place, distance - 1, "\x5d") ||
        MATCHES(place, distance - 1, "\xc9"))
        return false;
    return MATCHES(place, distance + 1, "\x0f\x1f") ||
           MATCHES(place, distance + 1, "\x66\x0f\x1f") ||
           MATCHES(place, distance + 1, "\x66\x2e\x0f\x1f") ||
           MATCHES(place, distance + 1, "\x66\x66\x2e") ||
           MATCHES(place, distance + 1, "\x66\x90") || MATCHES(place, distance + 1, "\xcc");
}

/* Code that has CFI belongs to another function than code that has none. */
static bool has_cfi(const struct code_place *place, int distance)
{
    struct fde fde;
    return frame_tables_find(place->object, place->address + distance, &fde);
}

/*
 * In a function that keeps no frame record, rbp is that of some caller, and following it would skip
 * frames. So the record's set-up has to be found before any sign of another function.
 */
static bool sets_up_frame_record(const struct code_place *place)
{
    enum { LONGEST_FUNCTION = 1 << 14 };
    for (int back = 1; back < LONGEST_FUNCTION; back++) {
        struct cursor code = code_at(place, -back);
        if (!cursor_left(&code) || MATCHES(place, -back, ENDBR64) || is_frameless_end(place, -back))
            return false;
        if (MATCHES(place, -back, MOV_RBP_RSP))
            return !has_cfi(place, -back);
    }
    return false;
}

/* glibc ends clone3's CFI before the system call. The child's new stack holds no return address. */
static bool is_in_clone3(const struct code_place *place)
{
    static const char call[] = "\xb8\xb3\x01\0\0\x0f\x05"; /* mov $435, %eax; syscall */
    return MATCHES(place, -5, call) || MATCHES(place, -7, call);
}

/* glibc's _init and _fini only align the stack. -1 outside them. */
static int words_pushed_in_init(const struct code_place *place)
{
    static const char *const sections[] = {".init", ".fini"};
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        uint64_t start, size;
        if (!object_section_address(place->object, sections[i], &start, &size) ||
            place->address - start >= size)
            continue;
        int64_t to_sub = (int64_t)(start - place->address);
        to_sub += MATCHES(place, to_sub, ENDBR64) ? (int64_t)strlen(ENDBR64) : 0;
        if (MATCHES(place, to_sub, "\x48\x83\xec\x08")) /* sub $8, %rsp */
            return to_sub < 0 && place->address + 1 < start + size;
    }
    return -1;
}

static bool rule_without_cfi(const struct code_place *place, struct rule *rule)
{
    static const char push_rbp[] = "\x55", ret[] = "\xc3";
    bool interrupted = !place->is_return;
    int pushed_in_init = words_pushed_in_init(place);
    if (pushed_in_init >= 0)
        *rule = pushed_words_rule(pushed_in_init);
    else if (interrupted && code_is_in_plt(place))
        *rule = pushed_words_rule(words_pushed_in_plt(place));
    else if (interrupted && (MATCHES(place, 0, ENDBR64) || MATCHES(place, 0, push_rbp) ||
                             MATCHES(place, 0, ret) || is_in_clone3(place)))
        *rule = pushed_words_rule(0);
    else if (interrupted && MATCHES(place, 0, MOV_RBP_RSP))
        *rule = pushed_words_rule(1);
    else if (sets_up_frame_record(place))
        *rule = frame_record_rule();
    else
        return false;
    return true;
}

static bool exits_thread(const struct code_place *place)
{
    return MATCHES(place, 0, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05") || /* musl */
           MATCHES(place, 0, "\x48\x89\xc7\xb8\x3c\0\0\0\x0f\x05"); /* glibc */
}

const struct unwind_arch unwind_x86_64 = {
    .arch = ARCH_X86_64,
    .fp = RBP,
    .return_register = RIP,
    .signal_rule = signal_rule,
    .rule_without_cfi = rule_without_cfi,
    .frame_record_rule = frame_record_rule,
    .exits_thread = exits_thread,
};
