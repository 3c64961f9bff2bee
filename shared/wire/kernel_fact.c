#include "shared/wire/kernel_fact.h"

#include <xxhash.h>

void kernel_fact_emit(const struct kernel_fact *kernel, const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, MESSAGE_KERNEL);
    message_put_identity(&fact, "build_id", &kernel->build_id);
    message_put_uint(&fact, "kallsyms", kernel->access);
    message_put_uint(&fact, "kptr_restrict", kernel->kptr_restrict);
    fact_emit(sink, &fact);
}

bool kernel_fact_read(const struct message *fact, struct kernel_fact *kernel)
{
    if (fact->type != MESSAGE_KERNEL)
        return false;
    kernel->build_id = message_get_identity(fact->root, "build_id");
    kernel->access = message_get_uint(fact->root, "kallsyms");
    kernel->kptr_restrict = message_get_uint(fact->root, "kptr_restrict");
    return true;
}

void kernel_code_fact_emit(const struct kernel_code_fact *code, const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, MESSAGE_KERNEL_CODE);
    message_put_uint(&fact, "id", code->id);
    message_put_string(&fact, "name", code->name);
    message_put_uint(&fact, "base", code->base);
    message_put_uint(&fact, "size", code->size);
    fact_put_window(&fact, code->came);
    message_put_bool(&fact, "polled", code->polled);
    message_put_bool(&fact, "module", code->module);
    message_put_identity(&fact, "build_id", &code->build_id);
    message_open_array(&fact, "sections");
    vector_for_each (section, &code->sections) {
        message_open_map(&fact, NULL);
        message_put_string(&fact, "name", section->name);
        message_put_uint(&fact, "address", section->address);
        message_close(&fact);
    }
    fact_emit(sink, &fact);
}

bool kernel_code_fact_read(const struct message *fact, struct kernel_code_fact *code)
{
    if (fact->type != MESSAGE_KERNEL_CODE)
        return false;
    *code = (struct kernel_code_fact){
        .id = message_get_uint(fact->root, "id"),
        .name = message_dup_string(fact->root, "name"),
        .base = message_get_uint(fact->root, "base"),
        .size = message_get_uint(fact->root, "size"),
        .came = fact_get_window(fact),
        .polled = message_get_bool(fact->root, "polled"),
        .module = message_get_bool(fact->root, "module"),
        .build_id = message_get_identity(fact->root, "build_id"),
    };
    msgpack_object_array sections = message_get_array(fact->root, "sections");
    for (uint32_t i = 0; i < sections.size; i++) {
        vector_push(&code->sections,
                    (struct module_section){message_dup_string(&sections.ptr[i], "name"),
                                            message_get_uint(&sections.ptr[i], "address")});
    }
    return *code->name && code->base && code->base + code->size > code->base;
}

void kernel_code_fact_deinit(struct kernel_code_fact *code)
{
    vector_for_each (section, &code->sections)
        free(section->name);
    vector_deinit(&code->sections);
    free(TAKE(code->name));
}

uint64_t kernel_code_fact_owner(const struct kernel_code_fact *module)
{
    uint64_t hash = XXH3_64bits_withSeed(module->name, strlen(module->name), module->base);
    return XXH3_64bits_withSeed(module->build_id.bytes, module->build_id.size, hash) | 1;
}

void kernel_gone_fact_emit(const struct kernel_gone_fact *gone, const struct fact_sink *sink)
{
    MESSAGE_WRITER(fact, MESSAGE_KERNEL_GONE);
    message_put_uint(&fact, "id", gone->id);
    fact_put_window(&fact, gone->went);
    fact_emit(sink, &fact);
}

bool kernel_gone_fact_read(const struct message *fact, struct kernel_gone_fact *gone)
{
    if (fact->type != MESSAGE_KERNEL_GONE)
        return false;
    *gone = (struct kernel_gone_fact){message_get_uint(fact->root, "id"), fact_get_window(fact)};
    return true;
}
