#include "host/search/by_path.h"

#include <sys/stat.h>

#include "host/search/candidate.h"
#include "host/search/sysroot.h"
#include "shared/base/affix.h"
#include "shared/binary/elf_probe.h"
#include "shared/binary/zip.h"
#include "shared/model/system_folders.h"
#include "shared/wire/protocol.h"

static void add_under(string_list *places, const char *root, const char *path)
{
    char *resolved = root ? sysroot_resolve(root, path) : NULL;
    if (resolved)
        vector_push(places, resolved);
}

/*
 * Another inode means that the file was replaced since, or that this is another machine. The inode
 * also shows that the recording's maker had the file. The kernel spells a path in one way, and
 * other spellings would each be one more guess.
 */
static bool is_own_file(const struct search_scope *scope, const char *path, uint64_t inode)
{
    struct stat status;
    if (!scope->origin.may_be_here || stat(path, &status) || !inode || status.st_ino != inode)
        return false;
    AUTO_FREE char *real = realpath(path, NULL);
    return real && !strcmp(real, path);
}

void by_path_list(const struct search_scope *scope, const char *path, uint64_t inode,
                  string_list *places)
{
    for (size_t i = 0; i < scope->search.symbol_count; i++)
        add_under(places, scope->search.symbols[i], path);
    add_under(places, scope->search.sysroot, path);
    AUTO_FREE char *other = sysroot_usr_twin(path);
    add_under(places, scope->search.sysroot, other);
    if (is_own_file(scope, path, inode))
        vector_push(places, must_strdup(path));
}

/* The kernel's files go by several names, such as vmlinux-6.1.0 and snd-pcm.ko.xz for snd_pcm. */
static bool is_kernel_file(const char *path)
{
    return file_tree_is_module_name(path) || has_prefix(basename(path), "vmlinux");
}

static void add_namesakes(struct file_tree *tree, const char *path, string_list *places)
{
    const struct tree_file *first = file_tree_by_name(tree, path);
    bool has_exact = false;
    for (const struct tree_file *file = first; file; file = file->next_by_name)
        has_exact |= !strcmp(basename(file->path), basename(path));
    for (const struct tree_file *file = first; file; file = file->next_by_name) {
        if ((is_kernel_file(path) && !has_exact) || !strcmp(basename(file->path), basename(path)))
            vector_push(places, must_strdup(file->path));
    }
}

void by_path_list_namesakes(struct search_scope *scope, const char *path, string_list *places)
{
    for (size_t i = 0; i < scope->search.symbol_count; i++)
        add_namesakes(search_scope_tree(scope, i), path, places);
    if (!places->count && is_kernel_file(path))
        add_namesakes(&scope->trees->sysroot_kernels, path, places);
    /* The kernel's line about a fault, and ThreadSanitizer, give no folder. */
    if (places->count || strchr(path, '/'))
        return;
    for (size_t i = 0; scope->search.sysroot && i < ARRAY_SIZE(system_folders); i++) {
        AUTO_FREE char *guess = must_format("%s/%s", system_folders[i], path);
        add_under(places, scope->search.sysroot, guess);
    }
}

struct choice {
    const struct file_set *set;
    const char *member, *place; /* being looked at */
    unsigned fit;
    struct identity identity;
    char *best, *rival;
    const char *best_member;
};

static void choice_deinit(struct choice *choice)
{
    free(choice->best);
    free(choice->rival);
}

/* 0 if the mapping cannot be of this file. Below 4 GiB, a 64-bit library is the exception. */
static unsigned fit_of(const struct file_set *set, const struct elf_file *file)
{
    enum arch kernel = set->scope->origin.arch;
    bool is_narrow = arch_word_size(file->arch) == sizeof(uint32_t);
    if (!(file->contents & CONTENT_CODE) || (is_narrow && !set->hint.is_low) ||
        (kernel && file->arch != kernel && file->arch != arch_of_32_bit_task(kernel)))
        return 0;
    return 1 + (is_narrow || !set->hint.is_low || file->header.e_type == ET_EXEC);
}

static void consider(void *context, const char *member, const struct file_span *span)
{
    struct choice *choice = context;
    AUTO_ELF_FILE struct elf_file *file = NULL;
    AUTO_ERROR struct error *error = NULL;
    if (strcmp(member ?: "", choice->member ?: "") != 0 || (error = elf_file_map(span, &file)))
        return;
    unsigned fit = fit_of(choice->set, file);
    if (!fit || fit < choice->fit)
        return;
    struct identity identity = file->build_id.kind ? file->build_id : elf_file_code_hash(file);
    if (fit > choice->fit) {
        choice_deinit(choice);
        choice->best = must_strdup(choice->place);
        choice->best_member = choice->member;
        choice->rival = NULL;
        choice->identity = identity;
        choice->fit = fit;
    } else if (!choice->rival && !identity_equal(&identity, &choice->identity)) {
        choice->rival = must_strdup(choice->place);
    }
}

static void consider_places(struct choice *choice, const char *path, const char *member,
                            bool by_name)
{
    AUTO(string_list_deinit) string_list places = {0};
    if (by_name)
        by_path_list_namesakes(choice->set->scope, path, &places);
    else
        by_path_list(choice->set->scope, path, choice->set->hint.inode, &places);
    choice->member = member;
    vector_for_each (place, &places) {
        choice->place = *place;
        if (by_name || !choice->best)
            file_tree_visit_elf(*place, consider, choice);
    }
}

/* The device's own file is better evidence than a namesake, and its label finds the debug file. */
static bool match_on_device(struct file_set *set)
{
    const struct object_search *search = &set->scope->search;
    if (!search->identify || is_kernel_file(set->path))
        return false;
    AUTO_ERROR struct error *error =
        search->identify(search->fetch_context, set->path, &set->identity);
    if (error)
        file_set_log(set, PLACE_DEVICE, "not found: %s", error->message);
    return set->unverified = set->identity.kind;
}

void by_path_match(struct file_set *set)
{
    if (match_on_device(set))
        return;
    const char *separator = strstr(set->path, "!/"), *member = separator ? separator + 2 : NULL;
    AUTO_FREE char *archive = separator ? must_strndup(set->path, separator - set->path) : NULL;
    AUTO(choice_deinit) struct choice choice = {.set = set};
    consider_places(&choice, set->path, NULL, false);
    if (archive)
        consider_places(&choice, archive, member, false);
    if (!choice.best)
        consider_places(&choice, set->path, NULL, true);
    if (!choice.best && archive)
        consider_places(&choice, archive, member, true);

    if (choice.rival) {
        file_set_log(set, choice.best, "refused: %s has that name too, and differs", choice.rival);
        search_scope_warn(set->scope, set->path,
                          "cannot tell which of %s and %s is %s: the recording has no build ID for "
                          "it; give --symbols only the right one",
                          choice.best, choice.rival, set->path);
    } else if (choice.identity.kind) {
        set->identity = choice.identity;
        set->unverified = true;
        candidate_offer_path(set, choice.best, choice.best_member);
    } else {
        file_set_log(set, set->path,
                     "not found by path or name, and its identity was not recorded");
    }
}

static char *member_at(const char *place, uint64_t *offset)
{
    struct file_span span;
    AUTO_ERROR struct error *error = elf_file_open_span(place, &span);
    if (error)
        return NULL;
    AUTO(zip_deinit) struct zip zip;
    struct zip_member member;
    bool found = zip_init(&zip, &span) && zip_find_offset(&zip, *offset, &member) &&
                 elf_probe_is_elf(&member.contents);
    close(span.fd);
    *offset -= found ? member.contents.start : 0;
    return found ? must_strdup(member.name) : NULL;
}

char *by_path_find_member(struct search_scope *scope, const char *archive,
                          const struct map_hint *hint, uint64_t *offset)
{
    AUTO(string_list_deinit) string_list places = {0};
    by_path_list(scope, archive, hint->inode, &places);
    if (!places.count)
        by_path_list_namesakes(scope, archive, &places);
    AUTO_FREE char *member = places.count ? member_at(places.items[0], offset) : NULL;
    return member ? must_format("%s!/%s", archive, member) : NULL;
}
