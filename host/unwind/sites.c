#include "host/unwind/sites.h"

#include "host/unwind/go_table.h"

struct sites *sites_create(struct jit *jit)
{
    struct sites *sites = must_calloc(1, sizeof(*sites));
    sites->jit = jit;
    return sites;
}

void sites_destroy(struct sites *sites)
{
    if (!sites)
        return;
    vector_for_each (site, &sites->all) {
        free((*site)->rule.row);
        free(*site);
    }
    vector_for_each (table, &sites->by_file)
        table_deinit(table);
    vector_deinit(&sites->all);
    vector_deinit(&sites->by_file);
    table_deinit(&sites->by_jit_entry);
    cfi_deinit(&sites->cfi);
    entry_points_deinit(&sites->entries);
    landmarks_deinit(&sites->landmarks);
    free(sites);
}

bool sites_is_entry(struct sites *sites, const struct unwind_arch *arch, struct site *site)
{
    if (site->is_entry == ENTRY_UNASKED) {
        bool is_entry = site->rule.kind == RULE_ROOT ||
                        (arch && site->place.object && !site->jit_entry &&
                         entry_points_contain(&sites->entries, arch, &site->place));
        site->is_entry = is_entry ? ENTRY_YES : ENTRY_NO;
    }
    return site->is_entry == ENTRY_YES;
}

static void find_rule_in_file(struct sites *sites, const struct unwind_arch *arch,
                              struct site *site)
{
    if (arch->child_stack_register && !site->is_return)
        site->child_stack_register = arch->child_stack_register(&site->place);
    if (arch->signal_rule(&site->place, &site->rule)) {
        site->is_return = false; /* the kernel made the address up, and no call precedes it */
    } else if (cfi_find_rule(&sites->cfi, arch, &site->place, &site->rule)) {
        if (arch->correct_cfi && !site->is_return && site->rule.kind == RULE_OFFSETS &&
            !site->rule.is_signal_frame)
            arch->correct_cfi(&site->place, &site->rule);
    } else if (!go_table_find_rule(arch, &site->place, &site->rule)) {
        if (sites_is_entry(sites, arch, site))
            site->rule = (struct rule){.kind = RULE_ROOT};
        else if (!arch->rule_without_cfi(&site->place, &site->rule))
            site->rule = (struct rule){.kind = RULE_NONE};
    }
}

static void describe_file_site(struct sites *sites, const struct unwind_arch *arch,
                               const struct mapping *mapping, struct site *site)
{
    struct object *object = site->file->object;
    uint64_t offset = site->runtime_address - mapping->start + mapping->offset, address;
    site->place.address = offset;
    if (!object_code(object)) {
        site->rule.kind = RULE_NO_FILE;
    } else if (object_address_at_offset(object, offset - site->is_return, &address)) {
        site->place.object = object;
        site->place.address = address + site->is_return;
        if (arch && arch->arch == object_arch(object))
            find_rule_in_file(sites, arch, site);
    }
}

static void describe_generated_site(struct sites *sites, const struct unwind_arch *arch,
                                    struct site *site)
{
    struct code_place place = site->place;
    place.object = site->jit_entry ? jit_object(sites->jit, site->jit_entry,
                                                place.address - place.is_return, &place.address)
                                   : NULL;
    place.address += place.is_return;
    if (!arch || (place.object && cfi_find_rule(&sites->cfi, arch, &place, &site->rule)))
        return;
    site->rule = arch->frame_record_rule ? arch->frame_record_rule() : (struct rule){0};
}

/* A handler may return to the page's very first byte. */
static const struct mapping *find_signal_page(const struct site_scope *scope, uint64_t address)
{
    if (!scope->arch || !scope->arch->signal_page_rule)
        return NULL;
    const struct mapping *mapping = address_space_find(&scope->process->code, address);
    const struct code_file *file = mapping ? mapping->file : NULL;
    return file && !strcmp(file->path, "[sigpage]") ? mapping : NULL;
}

static void describe_signal_page_site(const struct unwind_arch *arch, const struct mapping *page,
                                      struct site *site)
{
    site->place.address = site->runtime_address - page->start;
    site->rule = arch->signal_page_rule(site->place.address, site->is_return);
    site->is_return = false;
}

static struct table *table_of(struct sites *sites, const struct code_file *file)
{
    size_t index = file ? file->index + 1 : 0;
    while (sites->by_file.count <= index)
        vector_push(&sites->by_file, (struct table){0});
    return &sites->by_file.items[index];
}

struct site *sites_find_slowly(struct sites *sites, const struct site_scope *scope,
                               uint64_t address, bool is_return)
{
    uint64_t mode = scope->arch ? address & scope->arch->mode_bits : 0, plain = address - mode;
    const struct mapping *signal_page = find_signal_page(scope, plain);
    const struct mapping *mapping =
        signal_page ?: address_space_find(&scope->process->code, plain - is_return);
    if (!mapping && is_return)
        return NULL;
    const struct code_file *file = mapping ? mapping->file : NULL;
    bool in_file = file && file->object;
    /* Generated code changes without any change of maps. */
    bool may_be_generated = file && (!in_file || !file->identity.kind);
    uint32_t entry = may_be_generated ? jit_locate(sites->jit, scope->process->pid,
                                                   plain - is_return, scope->time)
                                      : JIT_ENTRY_NONE;

    uint64_t key =
        (in_file ? address - mapping->start + mapping->offset : address) << 1 | is_return;
    if (entry)
        key = (uint64_t)entry << 32 | (uint32_t)(address << 1 | is_return);
    struct table *table = entry ? &sites->by_jit_entry : table_of(sites, file);
    struct site *site = table_get_pointer(table, key);
    if (!site) {
        site = *vector_push(&sites->all, must_malloc(sizeof(*site)));
        *site = (struct site){.is_return = is_return,
                              .file = file,
                              .jit_entry = entry,
                              .runtime_address = plain,
                              .first_pid = scope->process->pid,
                              .first_time = scope->time,
                              .place = {NULL, plain, mode, is_return, &sites->landmarks}};
        table_put_pointer(table, key, site);
        if (signal_page && scope->arch)
            describe_signal_page_site(scope->arch, signal_page, site);
        else if (in_file && !entry)
            describe_file_site(sites, scope->arch, mapping, site);
        else if (file)
            describe_generated_site(sites, scope->arch, site);
    }
    if (!may_be_generated)
        *sites_recent(sites, address) =
            (struct recent_site){address, scope->process->code_version << 1 | is_return, site};
    return site;
}
