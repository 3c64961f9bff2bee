#include "host/logs/kernel_lines.h"

#include <ctype.h>
#include <stdio.h>
#include <xxhash.h>

#include "host/logs/scan.h"
#include "shared/base/affix.h"

enum { BUILD_ID_DIGITS = 40 };

static bool is_in_symbol(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_' || letter == '.' || letter == '$';
}

bool is_exception_entry(const char *name, size_t length)
{
    static const char *const entries[] = {
        "el1h_64_sync", "el1h_64_irq", "el1h_64_fiq",      "el1h_64_error",
        "el1_sync",     "el1_irq",     "el1_error",        "el1_da",
        "el1_dbg",      "el1_ia",      "__irq_svc",        "__dabt_svc",
        "__pabt_svc",   "__und_svc",   "__und_svc_finish", "__fiq_svc"};
    for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
        if (strlen(entries[i]) == length && !memcmp(entries[i], name, length))
            return true;
    }
    return has_prefix(name, "asm_exc_") || has_prefix(name, "asm_sysvec_") ||
           has_prefix(name, "asm_common_interrupt");
}

/* What the text before an address says of it. */
static enum address_role role_after(const char *line, const char *at, struct kernel_trace *trace)
{
    static const struct {
        const char *label;
        enum address_role role;
        enum arch arch;
    } labels[] = {
        {"PC is at ", ADDRESS_PC, ARCH_ARM},
        {"LR is at ", ADDRESS_LINK, ARCH_ARM},
        {"pc : [<", ADDRESS_PC, ARCH_UNKNOWN},
        {"pc : ", ADDRESS_PC, ARCH_ARM64},
        {"lr : ", ADDRESS_LINK, ARCH_UNKNOWN},
        {"RIP: ", ADDRESS_PC, ARCH_X86_64},
        {"EIP: ", ADDRESS_PC, ARCH_X86},
        {"IP: ", ADDRESS_PC, ARCH_UNKNOWN},
        {"WARNING: ", ADDRESS_UNKNOWN, ARCH_UNKNOWN},
    };
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        if (memmem(line, at - line, labels[i].label, strlen(labels[i].label))) {
            trace->arch = labels[i].arch ?: trace->arch;
            return labels[i].role;
        }
    }
    return ADDRESS_RETURN;
}

/* " [wp512]", or " [wp512 12ab]" with CONFIG_STACKTRACE_BUILD_ID. */
static void read_module(const char **at, struct logged_frame *out)
{
    const char *name = *at;
    if (!scan_word(&name, " [") || !is_in_symbol(*name))
        return;
    size_t length = strcspn(name, " ]");
    const char *end = name + length;
    if (scan_word(&end, " ")) {
        AUTO_FREE char *digits = must_strndup(end, scan_hex_length(end));
        end += strlen(digits);
        out->build_id = identity_parse(IDENTITY_BUILD_ID, *end == ']' ? digits : "");
    }
    out->path = must_strndup(name, length);
    *at = end + (*end == ']');
}

/* The last "[<ffff800008012345>]" before `end`, or 0. */
static const char *find_bracketed(const char *line, const char *end, uint64_t *address)
{
    const char *found = NULL;
    for (const char *at = line; scan_past(&at, "[<") && at < end;) {
        const char *digits = at;
        uint64_t value;
        if (scan_hex_length(at) >= 2 * sizeof(uint32_t) && scan_hex(&at, &value) && *at == '>') {
            found = digits;
            *address = value;
        }
    }
    return found;
}

/* ARM names the callee too: "(__irq_svc) from [<c0101234>] (work+0x10/0x20)". */
static bool is_from_exception(const char *line, const char *name)
{
    const char *end = memmem(line, name - line, " from ", strlen(" from "));
    if (!end)
        return false;
    end -= scan_follows(line, end, ")");
    const char *start = end;
    while (start > line && is_in_symbol(start[-1]))
        start--;
    return is_exception_entry(start, end - start);
}

/* The last "work+0x1c/0x40". Returns its start, and moves `end` past it. */
static const char *find_symbol(const char *line, const char **end, struct logged_frame *out)
{
    const char *plus = NULL;
    for (const char *at = line; scan_past(&at, "+0x");) {
        const char *sign = at - strlen("+0x");
        uint64_t offset, size;
        if (sign > line && is_in_symbol(sign[-1]) && scan_hex(&at, &offset) &&
            scan_word(&at, "/0x") && scan_hex(&at, &size) && offset <= size) {
            plus = sign;
            *end = at;
            out->offset = offset;
            out->size = size;
        }
    }
    const char *name = plus;
    while (name && name > line && is_in_symbol(name[-1]))
        name--;
    if (name)
        out->symbol = must_strndup(name, plus - name);
    return name;
}

/* Without CONFIG_KALLSYMS the kernel prints addresses. */
static const char *find_address(const char *line, const struct kernel_trace *trace,
                                uint64_t *address)
{
    const char *label = strstr(line, "pc : [<"), *end = line + strlen(line);
    const char *found = find_bracketed(line, label ? label + strlen("pc : [<0") : end, address);
    if (found)
        return *address > INT32_MAX ? found : NULL;
    const char *start = strstr(line, "0xffff"), *at = start;
    if (!at || !scan_number(&at, address) || at - start != strlen("0x") + 2 * sizeof(uint64_t) ||
        (*at && !has_prefix(at, " (")))
        return NULL;
    const char *before = start;
    while (before > line && before[-1] == ' ')
        before--;
    bool is_alone = before == line || strchr("]:?", before[-1]);
    return (trace->is_in_trace && is_alone) || scan_follows(line, start, "pc : ") ||
                   scan_follows(line, start, "lr : ") || scan_follows(line, start, "RIP: 0010:")
               ? start
               : NULL;
}

/* ARM64's trace begins with the pc once more. Any goes on from a pc after an exception. */
static void find_pcs_in_trace(struct kernel_trace *trace, struct logged_frame *frame, bool is_guess)
{
    const char *symbol = frame->symbol ?: "";
    uint64_t place =
        XXH3_64bits_withSeed(symbol, strlen(symbol), *symbol ? frame->offset : frame->runtime);
    bool is_repeat = trace->pc == place;
    if (frame->role == ADDRESS_PC) {
        trace->pc = place;
    } else if (is_guess) {
        frame->role = is_repeat || trace->was_exception ? ADDRESS_UNKNOWN : ADDRESS_LINK;
    } else if (frame->role == ADDRESS_RETURN) {
        if (trace->was_exception || (is_repeat && trace->arch == ARCH_ARM64))
            frame->role = ADDRESS_PC;
        trace->pc = is_repeat ? 0 : trace->pc;
    }
    trace->was_exception = !is_guess && is_exception_entry(symbol, strlen(symbol));
}

bool parse_kernel_frame(const char *line, struct kernel_trace *trace, struct logged_frame *out)
{
    if (strstr(line, "Call trace:") || strstr(line, "Call Trace:"))
        trace->is_in_trace = true;
    else if (trace->is_in_trace && (strstr(line, "---[ end") || strstr(line, "</TASK>")))
        *trace = (struct kernel_trace){.arch = trace->arch};
    const char *end = "", *start = find_symbol(line, &end, out);
    if (start) {
        out->form = FORM_KERNEL_SYMBOL;
        read_module(&end, out);
        find_bracketed(line, start, &out->runtime);
    } else if ((start = find_address(line, trace, &out->runtime))) {
        out->form = FORM_KERNEL_ADDRESS;
    } else {
        logged_frame_deinit(out);
        return false;
    }
    out->role = role_after(line, start, trace);
    /* Since Linux 6.13, ARM64 marks where an address came from. */
    if (has_suffix(line, " (P)") || is_from_exception(line, start))
        out->role = ADDRESS_PC;
    else if (has_suffix(line, " (L)"))
        out->role = ADDRESS_LINK;
    /* x86 also lists what merely looks like an address of code on the stack. */
    find_pcs_in_trace(trace, out, scan_follows(line, start, "? "));
    return true;
}

static void copy_word(char *out, const char *word)
{
    snprintf(out, KERNEL_RELEASE_SIZE, "%.*s", (int)strcspn(word, " "), word);
}

bool parse_kernel_version(const char *line, struct kernel_version *out, bool *is_boot)
{
    const char *at = line;
    *is_boot = scan_past(&at, "Linux version ");
    if (!*is_boot && !scan_past(&at, "Not tainted") && !scan_past(&at, "Tainted:"))
        return false;
    const char *build = strstr(at, " #"), *release = build;
    if (!build)
        return false;
    while (release > at && release[-1] != ' ')
        release--;
    release = *is_boot ? at : release;
    if (!isdigit((unsigned char)*release) || memchr(release, '/', strcspn(release, " ")))
        return false;
    *out = (struct kernel_version){0};
    copy_word(out->release, release);
    copy_word(out->build, build + 1);
    const char *last = strrchr(build, ' ') + 1;
    if (!*is_boot && strlen(last) == BUILD_ID_DIGITS)
        out->build_id = identity_parse(IDENTITY_BUILD_ID, last);
    return true;
}

bool parse_kernel_offset(const char *line, uint64_t *slide)
{
    *slide = 0;
    return scan_past(&line, "Kernel Offset: ") &&
           (scan_word(&line, "disabled") ||
            (scan_number(&line, slide) && scan_word(&line, " from ")));
}

/* Most ARM instructions have the condition "always", which is rare at that place in ARM64's. */
static enum arch guess_word_arch(const struct logged_code *code)
{
    size_t always = 0;
    for (size_t i = sizeof(uint32_t) - 1; i < code->size; i += sizeof(uint32_t))
        always += code->bytes[i] >> 4 == 0xe;
    return 2 * always * sizeof(uint32_t) > code->size ? ARCH_ARM : ARCH_ARM64;
}

bool parse_code(const char *line, const struct kernel_trace *trace, struct logged_code *out)
{
    if (!scan_past(&line, "Code: "))
        return false;
    *out = (struct logged_code){.pc = SIZE_MAX};
    size_t width = 0;
    while (scan_spaces(&line), *line) {
        bool is_pc = scan_word(&line, "(") || scan_word(&line, "<");
        size_t digits = scan_hex_length(line);
        uint64_t value;
        /* What could not be read is a run of question marks, before or after the rest. */
        if (*line == '?' && !is_pc) {
            if (out->pc != SIZE_MAX)
                break;
            out->size = 0;
            line += strspn(line, "?");
            continue;
        }
        if ((digits != 2 && digits != 4 && digits != 8) || (width && digits != 2 * width) ||
            out->size + digits / 2 > sizeof(out->bytes) || !scan_hex(&line, &value) ||
            (is_pc && !scan_word(&line, ")") && !scan_word(&line, ">")))
            return false;
        width = digits / 2;
        out->pc = is_pc ? out->size : out->pc;
        memcpy(out->bytes + out->size, &value, width);
        out->size += width;
    }
    bool is_arm_known = trace->arch == ARCH_ARM || trace->arch == ARCH_ARM64;
    out->is_thumb = width == sizeof(uint16_t);
    out->arch = width == 1      ? (trace->arch == ARCH_X86 ? ARCH_X86 : ARCH_X86_64)
                : out->is_thumb ? ARCH_ARM
                : is_arm_known  ? trace->arch
                                : guess_word_arch(out);
    return out->pc != SIZE_MAX;
}
