#include "host/annotate/disassembler.h"

#include <capstone/capstone.h>
#include <dlfcn.h>
#include <inttypes.h>
#include <string.h>

#include "host/arch/backend.h"
#include "shared/base/affix.h"

#define FIND(handle, library, name)                                                                \
    ((library)->name = (typeof((library)->name))dlsym(handle, "cs_" #name))

struct disassembler {
    typeof(cs_open) *open;
    typeof(cs_close) *close;
    typeof(cs_option) *option;
    typeof(cs_malloc) *malloc;
    typeof(cs_free) *free;
    typeof(cs_disasm_iter) *disasm_iter;
    struct engine {
        csh handle;
        cs_insn *instruction;  /* NULL until the mode is first used */
    } engines[2 * ARCH_COUNT]; /* for each, its usual mode and its other one */
};

struct error *disassembler_create(struct disassembler **out)
{
    AUTO_FREE char *name = must_format("libcapstone.so.%d", CS_API_MAJOR);
    AUTO_FREE struct disassembler *it = must_calloc(1, sizeof(*it));
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!handle || !FIND(handle, it, open) || !FIND(handle, it, close) ||
        !FIND(handle, it, option) || !FIND(handle, it, malloc) || !FIND(handle, it, free) ||
        !FIND(handle, it, disasm_iter))
        return error_create("cannot load Capstone: %s; install libcapstone%d", dlerror(),
                            CS_API_MAJOR);
    *out = TAKE(it);
    return NULL;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    for (size_t mode = 0; disassembler && mode < ARRAY_SIZE(disassembler->engines); mode++) {
        struct engine *engine = &disassembler->engines[mode];
        if (engine->instruction)
            disassembler->free(engine->instruction, 1);
        if (engine->handle)
            disassembler->close(&engine->handle);
    }
    free(disassembler);
}

static bool is_x86(struct code_mode mode)
{
    return mode.arch && arch_backend_of(mode.arch)->capstone.arch == CS_ARCH_X86;
}

static struct engine *engine_for(struct disassembler *disassembler, struct code_mode mode)
{
    const struct arch_backend *backend = arch_backend_of(mode.arch);
    int setting = mode.is_thumb ? backend->capstone.other_mode : backend->capstone.mode;
    struct engine *engine = &disassembler->engines[2 * mode.arch + mode.is_thumb];
    if (!engine->handle &&
        disassembler->open(backend->capstone.arch, setting, &engine->handle) == CS_ERR_OK) {
        disassembler->option(engine->handle, CS_OPT_DETAIL, CS_OPT_ON);
        if (is_x86(mode))
            disassembler->option(engine->handle, CS_OPT_SYNTAX, CS_OPT_SYNTAX_ATT);
        engine->instruction = disassembler->malloc(engine->handle);
    }
    return engine->instruction ? engine : NULL;
}

static bool in_group(const cs_insn *instruction, int group)
{
    return memchr(instruction->detail->groups, group, instruction->detail->groups_count);
}

/* A direct branch's target is its last operand, and the only one that stands without brackets. */
static void find_target(struct code_mode mode, const cs_insn *instruction, struct decoded *out)
{
    const char *name = instruction->mnemonic;
    bool links = !strcmp(name, "bl") || !strcmp(name, "blr") || !strcmp(name, "blx");
    out->is_call = links || in_group(instruction, CS_GRP_CALL);
    if (!out->is_call && !in_group(instruction, CS_GRP_JUMP) &&
        !in_group(instruction, CS_GRP_BRANCH_RELATIVE))
        return;
    const char *last = strrchr(instruction->op_str, ' ');
    last = last ? last + 1 : instruction->op_str;
    if (!is_x86(mode) && (*last++ != '#' || has_prefix(instruction->op_str, "pc")))
        return;
    char *end;
    out->target = strtoull(last, &end, 0);
    out->has_target = end > last && !*end;
}

/* Pointer authentication and BTI open or close most functions, and Capstone 4 predates them. */
static const char *newer_arm64_name(uint32_t word)
{
    static const struct {
        uint32_t word;
        const char *name;
    } known[] = {
        {0xd503233f, "paciasp"}, {0xd503237f, "pacibsp"}, {0xd50323bf, "autiasp"},
        {0xd50323ff, "autibsp"}, {0xd50320ff, "xpaclri"}, {0xd65f0bff, "retaa"},
        {0xd65f0fff, "retab"},   {0xd503241f, "bti"},     {0xd503245f, "bti c"},
        {0xd503249f, "bti j"},   {0xd50324df, "bti jc"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        if (known[i].word == word)
            return known[i].name;
    }
    return NULL;
}

static struct decoded directive(struct code_mode mode, const uint8_t *bytes, size_t size,
                                uint64_t address)
{
    enum { FIRST_WIDE_THUMB = 0xe8 };
    bool is_narrow = mode.is_thumb ? size > 1 && bytes[1] < FIRST_WIDE_THUMB : address % 4;
    struct decoded out = {.size = is_x86(mode) || size < 2 ? 1 : is_narrow || size < 4 ? 2 : 4};
    uint32_t value = 0;
    memcpy(&value, bytes, out.size);
    if (mode.is_thumb && out.size == 4)
        value = value << 16 | value >> 16;
    const char *name = out.size == 1   ? ".byte"
                       : mode.arch     ? ".inst"
                       : out.size == 2 ? ".short"
                                       : ".word";
    snprintf(out.text, sizeof(out.text), "%-7s 0x%0*" PRIx32, name, (int)out.size * 2, value);
    return out;
}

struct decoded disassembler_decode(struct disassembler *disassembler, struct code_mode mode,
                                   const uint8_t *bytes, size_t size, uint64_t address)
{
    uint32_t word = 0;
    if (mode.arch == ARCH_ARM64 && size >= sizeof(word))
        memcpy(&word, bytes, sizeof(word));
    struct decoded out = {.size = sizeof(word)};
    if (newer_arm64_name(word)) {
        snprintf(out.text, sizeof(out.text), "%s", newer_arm64_name(word));
        return out;
    }
    struct engine *engine = !mode.arch ? NULL : engine_for(disassembler, mode);
    if (!engine ||
        !disassembler->disasm_iter(engine->handle, &(const uint8_t *){bytes}, &(size_t){size},
                                   &(uint64_t){address}, engine->instruction))
        return directive(mode, bytes, size, address);
    const cs_insn *instruction = engine->instruction;
    out.size = instruction->size;
    snprintf(out.text, sizeof(out.text), "%-*s%s", *instruction->op_str ? 7 : 0,
             instruction->mnemonic, *instruction->op_str ? " " : "");
    size_t used = strlen(out.text);
    snprintf(out.text + used, sizeof(out.text) - used, "%.160s", instruction->op_str);
    find_target(mode, instruction, &out);
    return out;
}
