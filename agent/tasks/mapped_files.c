#include "agent/tasks/mapped_files.h"

#include <fcntl.h>
#include <pthread.h>
#include <xxhash.h>

#include "agent/tasks/file_finder.h"
#include "shared/base/affix.h"
#include "shared/base/table.h"
#include "shared/base/vector.h"
#include "shared/binary/dex_probe.h"
#include "shared/binary/elf_probe.h"
#include "shared/binary/fingerprint.h"
#include "shared/binary/zip.h"
#include "shared/model/openharmony.h"

enum { HELD_FILES = 192, MAX_FILES = 1 << 16 };

struct entry {
    struct mapped_file file;
    /* The rest is under the table's lock. */
    struct file_span span; /* its descriptor is -1 unless the file is held */
    char *outer_path;      /* of the file, or of its archive */
    uint32_t pid;          /* the last process to map it */
    uint64_t version;      /* from version_of(); 0 if it was never opened */
};

struct mapped_files {
    pthread_mutex_t lock;
    VECTOR(struct entry *) entries;
    struct table by_key, by_identity;
    struct entry *held[HELD_FILES];
    size_t next_held;
    struct mapped_file overflow;
};

struct mapped_files *mapped_files_create(void)
{
    struct mapped_files *files = must_calloc(1, sizeof(*files));
    pthread_mutex_init(&files->lock, NULL);
    files->overflow.path = "[too many files]";
    return files;
}

void mapped_files_destroy(struct mapped_files *files)
{
    if (!files)
        return;
    vector_for_each (entry, &files->entries) {
        close_at(&(*entry)->span.fd);
        free((*entry)->file.path);
        free((*entry)->outer_path);
        free(*entry);
    }
    vector_deinit(&files->entries);
    table_deinit(&files->by_key);
    table_deinit(&files->by_identity);
    pthread_mutex_destroy(&files->lock);
    free(files);
}

/* Leaves out the device number, which differs in each container that shares the file. */
static uint64_t version_of(const struct stat *status)
{
    uint64_t fields[] = {status->st_ino, status->st_size, status->st_mtim.tv_sec,
                         status->st_mtim.tv_nsec};
    return XXH64(fields, sizeof(fields), 0) | 1;
}

static uint64_t identity_key(const struct identity *identity)
{
    return XXH64(identity, sizeof(*identity), 0);
}

/* What was found behind a mapping. */
struct probe {
    struct file_span span;
    uint64_t version;
    char *member;
    struct identity identity;
    bool is_elf;
};

static void probe_deinit(struct probe *probe)
{
    close_at(&probe->span.fd);
    free(probe->member);
}

static bool is_vdso(const struct map_event *map)
{
    return !strcmp(map->path, "[vdso]");
}

static void probe_file(const struct event *mapping, struct probe *probe)
{
    struct stat status;
    if (is_vdso(&mapping->map)) {
        probe->span = (struct file_span){file_finder_copy_image(mapping), 0, mapping->map.size};
    } else if (mapping->map.kind == MAP_FILE_CODE && *mapping->map.path == '/' &&
               (probe->span.fd = file_finder_open(mapping, &status)) >= 0) {
        probe->span.size = status.st_size;
        probe->version = version_of(&status);
    }
    if (probe->span.fd < 0)
        return;
    if (!elf_probe_is_elf(&probe->span)) {
        AUTO(zip_deinit) struct zip zip;
        struct zip_member member;
        if (zip_init(&zip, &probe->span) && zip_find_offset(&zip, mapping->map.offset, &member) &&
            (elf_probe_is_elf(&member.contents) || !openharmony_is_arkts(mapping->map.path))) {
            probe->span = member.contents;
            probe->member = must_strdup(member.name);
        }
    }
    probe->is_elf = elf_probe_is_elf(&probe->span);
    probe->identity = elf_probe_build_id(&probe->span);
}

/* A memfd that holds no ELF file is how a JIT maps its code twice. */
static bool holds_generated_code(const char *path, const struct probe *probe)
{
    return !probe->is_elf && !probe->identity.kind &&
           (has_prefix(path, "/memfd:") || openharmony_is_arkts(path));
}

static struct entry *add_entry(struct mapped_files *files, const struct map_event *map,
                               const char *path, const struct probe *probe)
{
    struct entry *entry = must_calloc(1, sizeof(*entry));
    vector_push(&files->entries, entry);
    entry->span.fd = -1;
    entry->outer_path = must_strdup(path);
    entry->file = (struct mapped_file){
        .number = files->entries.count,
        .kind = holds_generated_code(path, probe) ? MAP_ANONYMOUS_CODE : map->kind,
        .path = probe->member ? must_format("%s!/%s", path, probe->member) : must_strdup(path),
        .identity = probe->identity,
        .start = probe->span.start,
        .is_measurable = probe->is_elf && !is_vdso(map),
        .is_image = probe->is_elf && is_vdso(map),
    };
    return entry;
}

static void hold(struct mapped_files *files, struct entry *entry, struct probe *probe)
{
    if (entry->span.fd >= 0 || !probe->is_elf)
        return;
    if (!entry->file.is_image) {
        struct entry **place = &files->held[files->next_held++ % HELD_FILES];
        if (*place)
            close_at(&(*place)->span.fd);
        *place = entry;
    }
    entry->span = probe->span;
    probe->span.fd = -1;
    entry->version = probe->version;
    if (entry->file.identity.kind)
        table_put_pointer(&files->by_identity, identity_key(&entry->file.identity), entry);
}

static uint64_t key_of(const char *path, const struct identity *identity, uint64_t version,
                       uint64_t start)
{
    uint64_t fields[] = {identity_key(identity), version, start};
    return XXH64(path, strlen(path), XXH64(fields, sizeof(fields), 0));
}

/*
 * Saves opening a file each time it is mapped. The kernel gives either a build ID or an inode, and
 * a rebuilt file may have the old build ID, so the file at the path has to be the one that is held.
 */
static struct entry *find_held(const struct mapped_files *files, const struct event *mapping,
                               const char *path)
{
    const struct identity *label = &mapping->map.identity;
    struct stat status;
    uint64_t version = 0;
    if (label->kind && !is_vdso(&mapping->map)) {
        AUTO_FREE char *in_its_root =
            must_format("/proc/%u/root%s", mapping->pid, mapping->map.path);
        if (stat(in_its_root, &status) && stat(mapping->map.path, &status))
            return NULL;
        version = version_of(&status);
    }
    struct entry *entry = table_get_pointer(&files->by_key, key_of(path, label, version, 0));
    return entry && entry->span.fd >= 0 ? entry : NULL;
}

struct mapped_file *mapped_files_add(struct mapped_files *files, const struct event *mapping,
                                     bool *is_new)
{
    const struct map_event *map = &mapping->map;
    AUTO_FREE char *path = file_finder_plain_path(map);
    AUTO(probe_deinit) struct probe probe = {.span.fd = -1, .identity = map->identity};

    /* Only this thread changes `by_key` and the descriptors, so it reads them without the lock. */
    struct entry *entry = find_held(files, mapping, path);
    if (!entry)
        probe_file(mapping, &probe);
    uint64_t key = key_of(path, &probe.identity, probe.version, probe.span.start);
    entry = entry ?: table_get_pointer(&files->by_key, key);
    *is_new = !entry && files->entries.count < MAX_FILES;
    if (!entry && !*is_new)
        return &files->overflow;

    pthread_mutex_lock(&files->lock);
    if (!entry) {
        entry = add_entry(files, map, path, &probe);
        table_put_pointer(&files->by_key, key, entry);
        /* Once the file is gone, a mapping with its path and build ID is taken to be of it. */
        if (probe.identity.kind && !probe.span.start)
            table_put_pointer(&files->by_key, key_of(path, &probe.identity, 0, 0), entry);
    }
    entry->pid = mapping->pid;
    hold(files, entry, &probe);
    pthread_mutex_unlock(&files->lock);
    return &entry->file;
}

struct mapped_file *mapped_files_add_dex(struct mapped_files *files, uint32_t pid, const char *path,
                                         const char *outer_path, const struct file_span *span)
{
    struct probe probe = {.span = *span, .identity = dex_probe_identify_span(span)};
    uint64_t key = key_of(outer_path, &probe.identity, 0, span->start);
    struct entry *entry = table_get_pointer(&files->by_key, key);
    if (!probe.identity.kind || (!entry && files->entries.count >= MAX_FILES))
        return NULL;
    pthread_mutex_lock(&files->lock);
    if (!entry) {
        entry = add_entry(files, &(struct map_event){.kind = MAP_BYTECODE, .path = path},
                          outer_path, &probe);
        free(entry->file.path);
        entry->file.path = must_strdup(path);
        entry->span = (struct file_span){-1, span->start, span->size};
        table_put_pointer(&files->by_key, key, entry);
    }
    entry->pid = pid;
    table_put_pointer(&files->by_identity, identity_key(&probe.identity), entry);
    pthread_mutex_unlock(&files->lock);
    return &entry->file;
}

static int reopen(const struct entry *entry, const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = file_finder_open_path(path, &status);
    /* Memory that held a dex may hold anything by now, and must not be sent then. */
    if (entry->file.kind == MAP_BYTECODE) {
        struct identity found =
            dex_probe_identify_span(&(struct file_span){fd, entry->span.start, entry->span.size});
        return identity_equal(&found, &entry->file.identity) ? take_fd(&fd) : -1;
    }
    return fd >= 0 && version_of(&status) == entry->version ? take_fd(&fd) : -1;
}

struct error *mapped_files_open(struct mapped_files *files, const struct mapped_file *file,
                                struct file_span *span)
{
    pthread_mutex_lock(&files->lock);
    struct entry entry = *(const struct entry *)file;
    *span = entry.span;
    span->fd = entry.span.fd < 0 ? -1 : fcntl(entry.span.fd, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&files->lock);

    AUTO_FREE char *in_its_root = must_format("/proc/%u/root%s", entry.pid, entry.outer_path);
    if (span->fd < 0)
        span->fd = reopen(&entry, entry.outer_path);
    if (span->fd < 0)
        span->fd = reopen(&entry, in_its_root);
    AUTO_FREE char *in_bundle =
        span->fd < 0 ? file_finder_bundle_path(entry.pid, entry.outer_path) : NULL;
    if (in_bundle)
        span->fd = reopen(&entry, in_bundle);
    return span->fd < 0 ? error_create("it has been deleted or replaced") : NULL;
}

static void list_segments(const struct elf_reader *reader, struct measurement *out)
{
    Elf64_Phdr header;
    for (unsigned i = 0; elf_reader_segment(reader, i, &header); i++) {
        if (header.p_type != PT_LOAD)
            continue;
        if (out->segment_count == IDENTITY_MAX_SEGMENTS) {
            out->segment_count = 0;
            return;
        }
        out->segments[out->segment_count++] =
            (struct file_segment){header.p_offset, header.p_vaddr, header.p_filesz};
    }
}

void mapped_files_measure(struct mapped_files *files, const struct mapped_file *file,
                          struct measurement *out)
{
    *out = (struct measurement){.identity = file->identity};
    struct file_span span;
    AUTO_ERROR struct error *error = mapped_files_open(files, file, &span);
    AUTO_CLOSE int fd = span.fd;
    struct elf_reader reader;
    if (error || !elf_reader_over_span(&reader, &span))
        return;
    struct identity identity = file->identity.kind ? file->identity : elf_probe_hash_code(&reader);
    identity.fingerprint = fingerprint_take(&reader);

    /* A held file can still be rewritten in place. */
    struct stat status;
    if (!identity.kind || fstat(fd, &status))
        return;
    pthread_mutex_lock(&files->lock);
    bool is_unchanged = ((const struct entry *)file)->version == version_of(&status);
    if (is_unchanged)
        table_put_pointer(&files->by_identity, identity_key(&identity), file);
    pthread_mutex_unlock(&files->lock);
    if (is_unchanged) {
        out->identity = identity;
        list_segments(&reader, out);
    }
}

const struct mapped_file *mapped_files_find(struct mapped_files *files,
                                            const struct identity *identity)
{
    pthread_mutex_lock(&files->lock);
    const struct mapped_file *file = table_get_pointer(&files->by_identity, identity_key(identity));
    pthread_mutex_unlock(&files->lock);
    return file;
}
