#include "host/unwind/sites.h"

struct sites *sites_create(struct jit *jit)
{
    struct sites *sites = must_calloc(1, sizeof(*sites));
    rule_cache_init(&sites->own_cache, jit);
    sites->cache = &sites->own_cache;
    return sites;
}

struct sites *sites_create_beside(struct sites *first)
{
    struct sites *sites = must_calloc(1, sizeof(*sites));
    sites->cache = first->cache;
    sites->cache->is_shared = true;
    return sites;
}

void sites_destroy(struct sites *sites)
{
    if (!sites)
        return;
    vector_for_each (block, &sites->blocks)
        free(*block);
    vector_for_each (table, &sites->by_file)
        table_deinit(table);
    vector_deinit(&sites->blocks);
    vector_deinit(&sites->by_file);
    table_deinit(&sites->by_jit_entry);
    rule_cache_deinit(&sites->own_cache);
    free(sites);
}

bool sites_is_entry(struct sites *sites, const struct arch_backend *arch, struct site *site)
{
    if (site->is_entry == ENTRY_UNASKED) {
        sites_lock(sites);
        site->is_entry = rule_cache_is_entry(sites->cache, arch, site) ? ENTRY_YES : ENTRY_NO;
        sites_unlock(sites);
    }
    return site->is_entry == ENTRY_YES;
}

const struct rule *sites_rule_from_code(struct sites *sites, const struct arch_backend *arch,
                                        struct site *site)
{
    if (!site->rule_from_code) {
        struct rule rule;
        sites_lock(sites);
        if (!arch->rule_without_cfi || !arch->rule_without_cfi(&site->place, &rule))
            rule = (struct rule){.kind = RULE_NONE};
        site->rule_from_code = rule_pool_keep(&sites->cache->rules, &rule);
        sites_unlock(sites);
    }
    return site->rule_from_code;
}

static struct table *table_of(struct sites *sites, const struct code_file *file)
{
    size_t index = file ? file->index + 1 : 0;
    while (sites->by_file.count <= index)
        vector_push(&sites->by_file, (struct table){0});
    return &sites->by_file.items[index];
}

static struct site *allocate_site(struct sites *sites)
{
    size_t index = sites->count++ % SITES_IN_BLOCK;
    if (!index)
        vector_push(&sites->blocks, must_malloc(SITES_IN_BLOCK * sizeof(struct site)));
    return &sites->blocks.items[sites->blocks.count - 1][index];
}

static uint32_t locate_generated(struct sites *sites, const struct site_scope *scope,
                                 uint64_t address)
{
    sites_lock(sites);
    uint32_t entry = jit_locate(sites->cache->jit, scope->process->pid, address, scope->time);
    sites_unlock(sites);
    return entry;
}

struct site *sites_find_slowly(struct sites *sites, const struct site_scope *scope,
                               uint64_t address, bool is_return)
{
    uint64_t mode = scope->arch ? address & arch_mode_bits(scope->arch->arch) : 0,
             plain = address - mode;
    const struct mapping *mapping =
        rule_cache_signal_page(scope, plain)
            ?: address_space_find(&scope->process->code, plain - is_return);
    const struct code_file *file = mapping ? mapping->file : NULL;
    if (is_return && (!file || file->bytecode))
        return NULL;
    bool in_file = file && (file->object || file->bytecode);
    /* Generated code changes without any change of maps. */
    bool may_be_generated = file && !file->bytecode && (!in_file || !file->identity.kind);
    uint32_t entry =
        may_be_generated ? locate_generated(sites, scope, plain - is_return) : JIT_ENTRY_NONE;

    uint64_t key =
        (in_file ? address - mapping->start + mapping->offset : address) << 1 | is_return;
    if (entry)
        key = (uint64_t)entry << 32 | (uint32_t)(address << 1 | is_return);
    struct table *table = entry ? &sites->by_jit_entry : table_of(sites, file);
    struct site *site = table_get_pointer(table, key);
    if (!site) {
        site = allocate_site(sites);
        *site = (struct site){.is_return = is_return,
                              .file = file,
                              .jit_entry = entry,
                              .runtime_address = plain,
                              .first_pid = scope->process->pid,
                              .first_time = scope->time,
                              .place = {.address = plain, .mode = mode, .is_return = is_return}};
        table_put_pointer(table, key, site);
        sites_lock(sites);
        rule_cache_describe(sites->cache, scope, mapping, key, site);
        sites_unlock(sites);
    }
    if (!may_be_generated)
        *sites_recent(sites, address) =
            (struct recent_site){address, sites_version(scope, is_return), site, site->quick};
    return site;
}
