/*
 * The facts about the kernel, each with its writer and its reader. docs/internals/protocol.md has
 * the formats. A reader returns false for a fact of another type or a damaged one. It fills a
 * zeroed struct, which is to be released either way.
 */
#pragma once

#include "shared/base/vector.h"
#include "shared/wire/fact.h"

/* The values are part of the wire and capture formats. */
enum kallsyms_access { KALLSYMS_READABLE, KALLSYMS_ZEROED, KALLSYMS_UNREADABLE };

struct kernel_fact {
    struct identity build_id;
    enum kallsyms_access access;
    unsigned kptr_restrict;
};

void kernel_fact_emit(const struct kernel_fact *kernel, const struct fact_sink *sink);
bool kernel_fact_read(const struct message *fact, struct kernel_fact *kernel);

struct module_section {
    char *name;
    uint64_t address;
};

/* Code that came into the kernel: one load of a module, or one generated function. */
struct kernel_code_fact {
    uint64_t id; /* unique in a recording */
    char *name;
    uint64_t base, size;
    struct time_window came;
    bool polled; /* polling will notice its removal, so it is present until then */

    bool module;
    struct identity build_id;
    VECTOR(struct module_section) sections;
};

void kernel_code_fact_emit(const struct kernel_code_fact *code, const struct fact_sink *sink);
bool kernel_code_fact_read(const struct message *fact, struct kernel_code_fact *code);
void kernel_code_fact_deinit(struct kernel_code_fact *code);

/* The same for every load of one build of a module at one address, and never 0. */
uint64_t kernel_code_fact_owner(const struct kernel_code_fact *module);

struct kernel_gone_fact {
    uint64_t id;
    struct time_window went;
};

void kernel_gone_fact_emit(const struct kernel_gone_fact *gone, const struct fact_sink *sink);
bool kernel_gone_fact_read(const struct message *fact, struct kernel_gone_fact *gone);
