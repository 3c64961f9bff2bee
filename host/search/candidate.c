#include "host/search/candidate.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/stat.h>

#include "host/elf/build_match.h"
#include "host/elf/decompress.h"
#include "host/elf/jitted.h"
#include "host/elf/relocatable.h"
#include "shared/binary/zip.h"

const char *candidate_identity_name(const struct identity *identity)
{
    return identity->kind == IDENTITY_CODE_HASH ? "code hash" : "build ID";
}

void candidate_report_damage(struct file_set *set, const char *place, struct error *cause)
{
    file_set_log(set, place, "refused: %s", cause->message);
    search_scope_warn(set->scope, strcmp(place, PLACE_DEVICE) != 0 ? place : set->path,
                      "cannot use %s for %s: %s; replace it with a good copy", place, set->path,
                      cause->message);
    error_destroy(cause);
}

static void log_use(struct file_set *set, const char *place, unsigned gain)
{
    static const struct {
        unsigned contents;
        const char *word;
    } uses[] = {
        {CONTENT_CODE, "code"},
        {CONTENT_SYMBOLS | CONTENT_EXPORTS | CONTENT_MINIDEBUG, "names"},
        {CONTENT_DWARF, "lines"},
        {CONTENT_DEBUG_FRAME, "unwind tables"},
    };
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_SIZE(uses); i++) {
        if (!(gain & uses[i].contents))
            continue;
        gain &= ~uses[i].contents;
        buffer_printf(&text, "%s%s", !text.size ? "" : gain ? ", " : " and ", uses[i].word);
    }
    file_set_log(set, place, "used for %s", text.size ? buffer_string(&text) : "names");
}

/* What the file has that the object lacks. */
static unsigned gain_from(const struct file_set *set, const struct elf_file *file)
{
    unsigned gain = file->contents & ~file_set_contents(set) & ~CONTENT_SPLIT_DWARF;
    size_t most = 0;
    vector_for_each (held, &set->files) {
        if (held->parsed->file->symbol_count > most)
            most = held->parsed->file->symbol_count;
    }
    return file->symbol_count > most ? gain | (file->contents & CONTENT_SYMBOLS) : gain;
}

static void hold(struct file_set *set, const char *place, struct held_file held)
{
    held.place = string_pool_keep(&set->scope->strings, place);
    vector_push(&set->files, held);
}

static void give_back(const struct file_set *set, struct parsed_file *parsed)
{
    file_pool_give_back(set->scope->pool->files, parsed);
}

static struct error *unpack(const void *bytes, size_t size, struct parsed_file **out)
{
    AUTO_BUFFER struct buffer image = {0};
    struct elf_file *file = NULL;
    if (size >= SELFMAG && !memcmp(bytes, ELFMAG, SELFMAG))
        buffer_put(&image, bytes, size);
    else
        TRY(decompress(bytes, size, &image));
    TRY(elf_file_adopt(&image, &file));
    *out = parsed_file_adopt(file);
    return NULL;
}

static struct error *hold_minidebug(struct file_set *set, const char *place,
                                    struct parsed_file *outer)
{
    struct elf_section section;
    if (!elf_file_find_section(outer->file, ".gnu_debugdata", &section) || !section.bytes)
        return NULL;
    if (!outer->minidebug)
        TRY(unpack(section.bytes, section.header.sh_size, &outer->minidebug));
    /* Its symbol table is partial, and must not end the search for a full one. */
    unsigned contents =
        CONTENT_MINIDEBUG | (outer->minidebug->file->contents & CONTENT_DEBUG_FRAME);
    hold(set, place,
         (struct held_file){.parsed = outer->minidebug, .contents = contents, .is_inner = true});
    return NULL;
}

void candidate_accept(struct file_set *set, const char *place, struct parsed_file *parsed)
{
    struct elf_file *file = parsed->file;
    struct error *error = relocatable_place(file);
    if (error) {
        candidate_report_damage(set, place, error);
        parsed_file_do_not_keep(parsed);
        give_back(set, parsed);
        return;
    }
    GElf_Word crc;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &crc);
    if (link && !set->debuglink) {
        set->debuglink = string_pool_keep(&set->scope->strings, basename(link));
        set->debuglink_crc = crc;
    }
    /* A JIT image may describe code that it does not hold, and a dwz file may be strings alone. */
    if (!set->identity.kind)
        file->contents |= CONTENT_CODE;
    if (set->is_supplement)
        file->contents = CONTENT_DWARF;

    unsigned gain = gain_from(set, file);
    if (!gain) {
        file_set_log(set, place, "not needed: it adds nothing");
        give_back(set, parsed);
        return;
    }
    log_use(set, place, gain);
    hold(set, place,
         (struct held_file){.parsed = parsed, .contents = file->contents & ~CONTENT_MINIDEBUG});
    if (gain & CONTENT_CODE)
        set->code = file;
    if ((gain & CONTENT_MINIDEBUG) && (error = hold_minidebug(set, place, parsed)))
        candidate_report_damage(set, place, error_prefix(error, ".gnu_debugdata"));
}

static char *find_label_mismatch(const struct file_set *set, const struct elf_file *file)
{
    struct identity label = identity_label(&set->identity);
    const struct identity *wanted = &label;
    enum arch arch = set->files.count ? set->files.items[0].parsed->file->arch : file->arch;
    if (wanted->kind == IDENTITY_CODE_HASH && !(file->contents & CONTENT_CODE)) {
        if (!set->debuglink)
            return must_strdup("it has no code to hash, and no .gnu_debuglink vouches for it");
        uint32_t crc = elf_file_crc(file);
        return crc == set->debuglink_crc
                   ? NULL
                   : must_format("CRC %08x, not %08x", crc, set->debuglink_crc);
    }
    struct identity found =
        wanted->kind == IDENTITY_CODE_HASH ? elf_file_code_hash(file) : file->build_id;
    if (identity_equal(&found, wanted) && file->arch == arch)
        return NULL;
    if (identity_equal(&found, wanted))
        return must_format("it is for %s, not %s", arch_name(file->arch), arch_name(arch));
    AUTO_FREE char *note = file->arch == arch
                               ? must_strdup("")
                               : must_format(" (it is for %s)", arch_name(file->arch));
    return must_format("%s %s, not %s%s", candidate_identity_name(wanted),
                       found.kind ? identity_format(&found).text : "missing",
                       identity_format(wanted).text, note);
}

/* With no fingerprint from the device, the files of a set at least have to agree. */
static const char *find_build_mismatch(const struct file_set *set, struct elf_file *file)
{
    const struct fingerprint *wanted = &set->identity.fingerprint;
    if (!identity_is_measured(&set->identity))
        return set->files.count ? build_mismatch_between(set->files.items[0].parsed->file, file)
                                : NULL;
    /* Without a build ID, the link is all that would keep out another build's debug file. */
    uint32_t crc = elf_file_fingerprint(file)->debuglink_crc;
    if (set->identity.kind == IDENTITY_CODE_HASH && crc && wanted->debuglink_crc &&
        crc != wanted->debuglink_crc && !(file->contents & CONTENT_SYMBOLS))
        return "it links to another debug file";
    return build_mismatch(wanted, file);
}

/* NULL if the file belongs to the set, or else why not. The caller frees it. */
static char *find_mismatch(const struct file_set *set, struct elf_file *file)
{
    char *mismatch = find_label_mismatch(set, file);
    const char *reason = mismatch ? NULL : find_build_mismatch(set, file);
    return reason ? must_format("it has the same %s, but %s",
                                candidate_identity_name(&set->identity), reason)
                  : mismatch;
}

static void refuse_namesake(struct file_set *set, const char *place, const char *mismatch)
{
    file_set_log(set, place, "refused: %s", mismatch);
    if (set->namesake_warning)
        return;
    AUTO_FREE char *warning =
        must_format("cannot use %s for %s: %s; give --symbols the build that the device runs",
                    place, set->path, mismatch);
    set->namesake_warning = string_pool_keep(&set->scope->strings, warning);
}

/* Takes over the file, and returns it if it belongs to the set. */
static struct parsed_file *verify(struct file_set *set, const char *place,
                                  struct parsed_file *parsed)
{
    AUTO_FREE char *mismatch = find_mismatch(set, parsed->file);
    if (!mismatch)
        return parsed;
    refuse_namesake(set, place, mismatch);
    give_back(set, parsed);
    return NULL;
}

static struct parsed_file *judge(struct file_set *set, const char *place,
                                 const struct file_span *span)
{
    struct parsed_file *parsed = NULL;
    struct error *error =
        file_pool_borrow(set->scope->pool->files, span, set->scope->copy_size, &parsed);
    if (error && error->errnum == ENOEXEC) {
        refuse_namesake(set, place, error->message);
        error_destroy(error);
        return NULL;
    }
    if (error || (error = elf_file_check_sections(parsed->file))) {
        candidate_report_damage(set, place, error);
        /* Without its sections a debug file can pass for code, but a device runs no debug file. */
        if (parsed && strcmp(place, PLACE_DEVICE) != 0)
            give_back(set, TAKE(parsed));
    }
    return parsed ? verify(set, place, parsed) : NULL;
}

void candidate_offer_images(struct file_set *set)
{
    while (set->identity.kind && set->images_tried < set->scope->images.count) {
        const struct recorded_image *image = &set->scope->images.items[set->images_tried++];
        struct parsed_file *parsed = NULL;
        /* A debug file with no build ID has no label, and follows the code that links to it. */
        if (image->label.kind ? !identity_same_code(&image->label, &set->identity)
                              : image->path != set->path)
            continue;
        AUTO_ERROR struct error *error = unpack(image->bytes.bytes, image->bytes.size, &parsed);
        if (!error && verify(set, PLACE_RECORDING, parsed))
            candidate_accept(set, PLACE_RECORDING, parsed);
    }
}

/* Narrows the span of an archive to one of its members. */
static bool find_member(struct file_span *span, const char *name)
{
    AUTO(zip_deinit) struct zip zip;
    struct zip_member member;
    for (bool is_zip = zip_init(&zip, span); is_zip && zip_next(&zip, &member);) {
        if (!strcmp(member.name, name)) {
            *span = member.contents;
            return true;
        }
    }
    return false;
}

/* A file is tried again once a debuglink is known, since its CRC can verify the file. */
static bool first_try(struct file_set *set, const struct stat *status, const char *member)
{
    uint64_t key = table_hash(table_hash(status->st_dev) ^ status->st_ino) ^
                   string_pool_intern(&set->scope->strings, member);
    uint64_t round = 1 + (set->identity.kind == IDENTITY_CODE_HASH && set->debuglink);
    if (table_get(&set->tried, key) >= round)
        return false;
    table_put(&set->tried, key, round);
    return true;
}

static bool is_held(const struct file_set *set, const char *place)
{
    vector_for_each (held, &set->files) {
        if (!strcmp(held->place, place))
            return true;
    }
    return false;
}

void candidate_offer_path(struct file_set *set, const char *path, const char *member)
{
    struct stat status;
    /* Some versions of perf give one build ID to all generated functions with equal code. */
    if (jitted_is_path(set->path) && !strstr(path, basename(set->path)))
        return;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    set->sightings++;
    AUTO_FREE char *place = member ? must_format("%s!/%s", path, member) : must_strdup(path);
    if (!first_try(set, &status, member) || is_held(set, place))
        return;
    struct file_span span;
    struct error *error = elf_file_open_span(path, &span);
    if (error) {
        if (error->errnum == ENOENT) /* another process has just pruned the cache */
            error_destroy(error);
        else
            candidate_report_damage(set, place, error);
        return;
    }
    struct parsed_file *parsed = NULL;
    if (!member || find_member(&span, member))
        parsed = judge(set, place, &span);
    else
        file_set_log(set, place, "not found: the archive stores no such member uncompressed");
    close(span.fd);
    if (parsed)
        candidate_accept(set, place, parsed);
}

struct parsed_file *candidate_judge_download(struct file_set *set, const char *place, int fd)
{
    struct stat status;
    struct file_span span = {fd, 0, fstat(fd, &status) == 0 ? status.st_size : 0};
    const char *separator = strstr(set->path, "!/");
    if (separator)
        find_member(&span, separator + 2);
    return judge(set, place, &span);
}
