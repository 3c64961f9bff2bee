#include "host/elf/file_image.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Each holds a descriptor. Further files are copied. */
enum { MAX_MAPPINGS = 256 };

struct file_mapping {
    _Atomic(uint8_t *) start; /* NULL unless `size` holds */
    atomic_size_t size;
    struct stat status;
    int fd;
    atomic_bool is_taken, has_faulted;
};

/* Global, because the SIGBUS handler needs them. */
static struct file_mapping mappings[MAX_MAPPINGS];
static struct sigaction earlier_action;
static size_t page_size;

static bool fill_with_zeros(struct file_mapping *mapping, uintptr_t address)
{
    uint8_t *start = mapping->start;
    size_t size = mapping->size, offset = (address - (uintptr_t)start) & -page_size;
    if (!start || offset >= size || start != mapping->start)
        return false;
    mapping->has_faulted = true;
    return mmap(start + offset, size - offset, PROT_READ | PROT_WRITE,
                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) != MAP_FAILED;
}

static void on_bus_error(int number, siginfo_t *info, void *context __attribute__((unused)))
{
    for (size_t i = 0; info->si_code == BUS_ADRERR && i < MAX_MAPPINGS; i++) {
        if (fill_with_zeros(&mappings[i], (uintptr_t)info->si_addr))
            return;
    }
    sigaction(number, &earlier_action, NULL);
    raise(number);
}

static void catch_bus_errors(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    struct sigaction present;
    if (!page_size)
        page_size = sysconf(_SC_PAGESIZE);
    if (!sigaction(SIGBUS, NULL, &present) && present.sa_sigaction != on_bus_error)
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO},
                  &earlier_action);
    pthread_mutex_unlock(&lock);
}

/* ctime is not compared, since it also changes when the file is unlinked or replaced. */
static bool is_unchanged(int fd, const struct stat *before)
{
    struct stat now;
    return !fstat(fd, &now) && now.st_size == before->st_size &&
           now.st_mtim.tv_sec == before->st_mtim.tv_sec &&
           now.st_mtim.tv_nsec == before->st_mtim.tv_nsec;
}

static struct file_mapping *take_mapping(void)
{
    for (size_t i = 0; i < MAX_MAPPINGS; i++) {
        if (!atomic_exchange(&mappings[i].is_taken, true))
            return &mappings[i];
    }
    return NULL;
}

static struct error *map(struct file_image *image, const struct file_span *span,
                         const struct stat *status)
{
    struct file_mapping *mapping = image->mapping;
    catch_bus_errors();
    size_t lead = span->start % page_size;
    mapping->has_faulted = false;
    mapping->status = *status;
    mapping->size = lead + span->size;
    mapping->fd = fcntl(span->fd, F_DUPFD_CLOEXEC, 0);
    uint8_t *start = mapping->fd < 0
                         ? MAP_FAILED
                         : mmap(NULL, mapping->size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_NORESERVE, span->fd, span->start - lead);
    if (start == MAP_FAILED)
        return error_errno(errno, "it cannot be mapped");
    mapping->start = start;
    image->bytes = start + lead;
    return NULL;
}

static struct error *copy(struct file_image *image, const struct file_span *span,
                          const struct stat *status)
{
    image->bytes = must_malloc(span->size);
    errno = 0;
    if (file_span_read(span, 0, image->bytes, span->size) && is_unchanged(span->fd, status))
        return NULL;
    return errno ? error_errno(errno, "it cannot be read")
                 : error_create("it changed while it was read");
}

static struct error *load(struct file_image *image, const struct file_span *span, size_t copy_size,
                          bool may_copy)
{
    *image = (struct file_image){.size = span->size};
    struct stat status;
    if (fstat(span->fd, &status))
        return error_errno(errno, "it cannot be read");
    if (!span->size)
        return error_create("it is empty");
    if (span->size > (uint64_t)status.st_size || span->start > status.st_size - span->size)
        return error_create("it is cut short");
    /* A member of a zip archive may lie anywhere. */
    if (span->size > copy_size && span->start % sizeof(uint64_t) == 0)
        image->mapping = take_mapping();
    if (image->mapping)
        return map(image, span, &status);
    return may_copy ? copy(image, span, &status) : error_create("it is not worth mapping");
}

struct error *file_image_init(struct file_image *image, const struct file_span *span,
                              size_t copy_size)
{
    return load(image, span, copy_size, true);
}

void file_image_map(struct file_image *image, const struct file_span *span)
{
    AUTO_ERROR struct error *error = load(image, span, FILE_IMAGE_COPY_SIZE, false);
    if (error)
        file_image_deinit(image);
}

void file_image_deinit(struct file_image *image)
{
    struct file_mapping *mapping = image->mapping;
    if (mapping) {
        uint8_t *start = atomic_exchange(&mapping->start, NULL);
        if (start)
            munmap(start, mapping->size);
        close_at(&mapping->fd);
        mapping->is_taken = false;
    } else {
        free(image->bytes);
    }
    *image = (struct file_image){0};
}

bool file_image_has_changed(const struct file_image *image)
{
    const struct file_mapping *mapping = image->mapping;
    return mapping && (mapping->has_faulted || !is_unchanged(mapping->fd, &mapping->status));
}
