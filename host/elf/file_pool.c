#include "host/elf/file_pool.h"

#include <pthread.h>
#include <sys/param.h>
#include <xxhash.h>

/* A mapped file holds a descriptor, and a file is looked for among all the idle ones. */
enum { MAX_IDLE_MAPPED = 128, MAX_IDLE = 4096 };

TAILQ_HEAD(file_list, parsed_file);

struct file_pool {
    pthread_mutex_t lock;
    size_t budget, total_cost;
    struct file_list idle; /* the most recently used first */
};

struct file_pool *file_pool_create(size_t budget)
{
    struct file_pool *pool = must_malloc(sizeof(*pool));
    *pool = (struct file_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .budget = budget,
                               .idle = TAILQ_HEAD_INITIALIZER(pool->idle)};
    return pool;
}

struct parsed_file *parsed_file_adopt(struct elf_file *file)
{
    struct parsed_file *parsed = must_calloc(1, sizeof(*parsed));
    parsed->file = file;
    return parsed;
}

static void parsed_file_destroy(struct parsed_file *parsed)
{
    if (!parsed)
        return;
    parsed_file_destroy(parsed->minidebug);
    dwarf_image_deinit(&parsed->debug);
    elf_file_destroy(parsed->file);
    free(parsed);
}

static void destroy_all(struct file_list *files)
{
    for (struct parsed_file *parsed = TAILQ_FIRST(files), *next; parsed; parsed = next) {
        next = TAILQ_NEXT(parsed, link);
        parsed_file_destroy(parsed);
    }
}

void file_pool_destroy(struct file_pool *pool)
{
    destroy_all(&pool->idle);
    free(pool);
}

static uint64_t key_of(const struct file_span *span)
{
    struct stat status;
    if (fstat(span->fd, &status) || !status.st_nlink)
        return 0;
    uint64_t fields[] = {status.st_dev,          status.st_ino, status.st_mtim.tv_sec,
                         status.st_mtim.tv_nsec, span->start,   span->size};
    return XXH3_64bits(fields, sizeof(fields)) | 1;
}

static void leave_idle(struct file_pool *pool, struct parsed_file *parsed)
{
    TAILQ_REMOVE(&pool->idle, parsed, link);
    pool->total_cost -= parsed->cost;
}

static struct parsed_file *take_idle(struct file_pool *pool, uint64_t key, bool may_be_mapped)
{
    pthread_mutex_lock(&pool->lock);
    struct parsed_file *parsed = TAILQ_FIRST(&pool->idle);
    while (parsed && (parsed->key != key || (parsed->file->image.mapping && !may_be_mapped)))
        parsed = TAILQ_NEXT(parsed, link);
    if (parsed)
        leave_idle(pool, parsed);
    pthread_mutex_unlock(&pool->lock);
    return parsed;
}

struct error *file_pool_borrow(struct file_pool *pool, const struct file_span *span,
                               size_t copy_size, struct parsed_file **out)
{
    uint64_t key = pool->budget ? key_of(span) : 0;
    *out = key ? take_idle(pool, key, span->size > copy_size) : NULL;
    if (*out)
        return NULL;
    struct elf_file *file = NULL;
    TRY(elf_file_load(span, copy_size, &file));
    *out = parsed_file_adopt(file);
    (*out)->key = key;
    return NULL;
}

/* libdw does not say how much it holds; its tables are taken to be as large as what they index. */
static size_t memory_of(const struct parsed_file *parsed)
{
    if (!parsed)
        return 0;
    const struct dwarf_image *debug = &parsed->debug;
    return parsed->file->size + (debug->copy ? debug->copy->size : 0) +
           (debug->dwarf ? debug->file->size : 0) + memory_of(parsed->minidebug);
}

void file_pool_give_back(struct file_pool *pool, struct parsed_file *parsed)
{
    if (!parsed->key || file_image_has_changed(&parsed->file->image) ||
        memory_of(parsed) > pool->budget) {
        parsed_file_destroy(parsed);
        return;
    }
    dwarf_image_detach(&parsed->debug);
    parsed->cost = MAX(memory_of(parsed),
                       pool->budget / (parsed->file->image.mapping ? MAX_IDLE_MAPPED : MAX_IDLE));

    struct file_list evicted = TAILQ_HEAD_INITIALIZER(evicted);
    pthread_mutex_lock(&pool->lock);
    TAILQ_INSERT_HEAD(&pool->idle, parsed, link);
    pool->total_cost += parsed->cost;
    while (pool->total_cost > pool->budget) {
        struct parsed_file *oldest = TAILQ_LAST(&pool->idle, file_list);
        leave_idle(pool, oldest);
        TAILQ_INSERT_TAIL(&evicted, oldest, link);
    }
    pthread_mutex_unlock(&pool->lock);
    destroy_all(&evicted);
}
