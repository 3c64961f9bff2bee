#include "host/objects/candidate.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <sys/stat.h>

#include "host/objects/cached_files.h"
#include "host/objects/decompress.h"
#include "host/objects/relocatable.h"
#include "shared/binary/zip.h"

const char *candidate_identity_name(const struct identity *identity)
{
    return identity->kind == IDENTITY_CODE_HASH ? "code hash" : "build ID";
}

void candidate_report_damage(struct object *object, const char *place, struct error *cause)
{
    object_log(object, place, "refused: %s", cause->message);
    object_store_warn(object->store, strcmp(place, PLACE_DEVICE) != 0 ? place : object->path,
                      "cannot use %s for %s: %s; replace it with a good copy", place, object->path,
                      cause->message);
    error_destroy(cause);
}

static void log_use(struct object *object, const char *place, unsigned gain)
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
    object_log(object, place, "used for %s", text.size ? buffer_string(&text) : "names");
}

/* What the file has that the object lacks. */
static unsigned gain_from(const struct object *object, const struct elf_file *file)
{
    unsigned gain = file->contents & ~object_contents(object) & ~CONTENT_SPLIT_DWARF;
    size_t most = 0;
    vector_for_each (held, &object->files) {
        if ((*held)->file->symbol_count > most)
            most = (*held)->file->symbol_count;
    }
    return file->symbol_count > most ? gain | (file->contents & CONTENT_SYMBOLS) : gain;
}

static void set_code(struct object *object, struct elf_file *file)
{
    object->code = file;
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_offset <= file->size &&
            segment.p_filesz <= file->size - segment.p_offset)
            vector_push(&object->segments, segment);
    }
}

static void hold(struct object *object, const char *place, struct elf_file *file, unsigned contents)
{
    struct object_file *held = must_malloc(sizeof(*held));
    *held = (struct object_file){.file = file,
                                 .place = string_pool_keep(&object->store->strings, place),
                                 .contents = contents};
    vector_push(&object->files, held);
}

static struct error *hold_minidebug(struct object *object, const char *place,
                                    const struct elf_file *file)
{
    struct elf_section section;
    if (!elf_file_find_section(file, ".gnu_debugdata", &section) || !section.bytes)
        return NULL;
    AUTO_BUFFER struct buffer image = {0};
    struct elf_file *inner = NULL;
    TRY(decompress(section.bytes, section.header.sh_size, &image));
    TRY(elf_file_adopt(&image, &inner));
    /* Its symbol table is partial, and must not end the search for a full one. */
    hold(object, place, inner, CONTENT_MINIDEBUG | (inner->contents & CONTENT_DEBUG_FRAME));
    return NULL;
}

void candidate_accept(struct object *object, const char *place, struct elf_file *file)
{
    struct error *error = relocatable_place(file);
    if (error) {
        candidate_report_damage(object, place, error);
        elf_file_destroy(file);
        return;
    }
    GElf_Word crc;
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &crc);
    if (link && !object->debuglink) {
        object->debuglink = string_pool_keep(&object->store->strings, basename(link));
        object->debuglink_crc = crc;
    }
    /* A JIT image may describe code that it does not hold, and a dwz file may be strings alone. */
    if (!object->identity.kind)
        file->contents |= CONTENT_CODE;
    if (object->is_supplement)
        file->contents = CONTENT_DWARF;

    unsigned gain = gain_from(object, file);
    if (!gain) {
        object_log(object, place, "not needed: it adds nothing");
        elf_file_destroy(file);
        return;
    }
    log_use(object, place, gain);
    hold(object, place, file, file->contents & ~CONTENT_MINIDEBUG);
    if (gain & CONTENT_CODE)
        set_code(object, file);
    if ((gain & CONTENT_MINIDEBUG) && (error = hold_minidebug(object, place, file)))
        candidate_report_damage(object, place, error_prefix(error, ".gnu_debugdata"));
}

/* NULL if the file belongs to the object, or else why not. The caller frees it. */
static char *find_mismatch(const struct object *object, const struct elf_file *file)
{
    const struct identity *wanted = &object->identity;
    enum arch arch = object->files.count ? object->files.items[0]->file->arch : file->arch;
    if (wanted->kind == IDENTITY_CODE_HASH && !(file->contents & CONTENT_CODE)) {
        if (!object->debuglink)
            return must_strdup("it has no code to hash, and no .gnu_debuglink vouches for it");
        uint32_t crc = elf_file_crc(file);
        return crc == object->debuglink_crc
                   ? NULL
                   : must_format("CRC %08x, not %08x", crc, object->debuglink_crc);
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

static void refuse_namesake(struct object *object, const char *place, const char *mismatch)
{
    object_log(object, place, "refused: %s", mismatch);
    if (object->namesake_warning)
        return;
    AUTO_FREE char *warning =
        must_format("cannot use %s for %s: %s; give --symbols the build that the device runs",
                    place, object->path, mismatch);
    object->namesake_warning = string_pool_keep(&object->store->strings, warning);
}

static void store_in_cache(struct object *object, const struct elf_file *file)
{
    AUTO_ERROR struct error *error =
        cached_files_put(cached_files_key(&object->identity), object->path, file, NULL);
    if (error)
        object_store_warn(object->store, "the cache", "%s", error->message);
}

static void judge(struct object *object, const char *place, const struct file_span *span,
                  bool downloaded)
{
    AUTO_ELF_FILE struct elf_file *file = NULL;
    struct error *error = elf_file_map(span, &file);
    if (error && error->errnum == ENOEXEC) {
        refuse_namesake(object, place, error->message);
        error_destroy(error);
        return;
    }
    if (error || (error = elf_file_check_sections(file))) {
        candidate_report_damage(object, place, error);
        /* Without its sections a debug file can pass for code, but a device runs no debug file. */
        if (!file || strcmp(place, PLACE_DEVICE) != 0)
            return;
    }
    AUTO_FREE char *mismatch = find_mismatch(object, file);
    if (mismatch) {
        refuse_namesake(object, place, mismatch);
        return;
    }
    if (downloaded && !file->lost_sections)
        store_in_cache(object, file);
    candidate_accept(object, place, TAKE(file));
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

/* A file is tried again once a debuglink is known, since that can vouch for it. */
static bool first_try(struct object *object, const struct stat *status, const char *member)
{
    uint64_t key = table_hash(table_hash(status->st_dev) ^ status->st_ino) ^
                   string_pool_intern(&object->store->strings, member);
    uint64_t round = 1 + (object->identity.kind == IDENTITY_CODE_HASH && object->debuglink);
    if (table_get(&object->tried, key) >= round)
        return false;
    table_put(&object->tried, key, round);
    return true;
}

static bool is_held(const struct object *object, const char *place)
{
    vector_for_each (held, &object->files) {
        if (!strcmp((*held)->place, place))
            return true;
    }
    return false;
}

void candidate_offer_path(struct object *object, const char *path, const char *member)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    object->sightings++;
    AUTO_FREE char *place = member ? must_format("%s!/%s", path, member) : must_strdup(path);
    if (!first_try(object, &status, member) || is_held(object, place))
        return;
    struct file_span span;
    struct error *error = elf_file_open_span(path, &span);
    if (error) {
        if (error->errnum == ENOENT) /* another process has just pruned the cache */
            error_destroy(error);
        else
            candidate_report_damage(object, place, error);
        return;
    }
    if (!member || find_member(&span, member))
        judge(object, place, &span, false);
    else
        object_log(object, place, "not found: the archive stores no such member uncompressed");
    close(span.fd);
}

void candidate_offer_download(struct object *object, const char *place, int fd)
{
    struct stat status;
    struct file_span span = {fd, 0, fstat(fd, &status) == 0 ? status.st_size : 0};
    const char *separator = strstr(object->path, "!/");
    if (separator)
        find_member(&span, separator + 2);
    judge(object, place, &span, true);
}
