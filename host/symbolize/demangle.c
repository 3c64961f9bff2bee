#include "host/symbolize/demangle.h"

#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "shared/base/buffer.h"

enum {
    /* libiberty works on the stack, and by default refuses longer names for that reason. */
    SHORT_MANGLED_SIZE = DEMANGLE_RECURSION_LIMIT / 2,
    MAX_MANGLED_SIZE = 64 * 1024,
    /* Back-references let a short name expand exponentially. */
    MAX_DEMANGLED_SIZE = 1024 * 1024,
};

struct demangling {
    const char *mangled;
    int options;
    struct buffer text;
    bool done;
    jmp_buf too_long;
};

static bool ends_with(const char *name, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && !memcmp(name + length - size, suffix, size);
}

/* The length of `name` without its last clone suffix. */
static size_t without_clone_suffix(const char *name, size_t length)
{
    static const char *const plain[] = {".cold", ".localalias"};
    static const char *const numbered[] = {".cold.", ".constprop.",   ".isra.",
                                           ".llvm.", ".localalias.",  ".lto_priv.",
                                           ".part.", ".specialized.", ".__uniq."};
    size_t stem = length;
    while (stem && isdigit((unsigned char)name[stem - 1]))
        stem--;
    const char *const *suffixes = stem < length ? numbered : plain;
    size_t count = stem < length ? ARRAY_SIZE(numbered) : ARRAY_SIZE(plain);
    for (size_t i = 0; i < count; i++)
        if (ends_with(name, stem, suffixes[i]))
            return stem - strlen(suffixes[i]);
    return length;
}

static void append_text(const char *text, size_t size, void *context)
{
    struct demangling *job = context;
    if (job->text.size + size > MAX_DEMANGLED_SIZE)
        longjmp(job->too_long, 1);
    buffer_put(&job->text, text, size);
}

static void *run_demanglers(void *context)
{
    struct demangling *job = context;
    if (setjmp(job->too_long))
        return NULL;
    /* Rust goes first, because its older mangling is also valid C++. */
    job->done = rust_demangle_callback(job->mangled, 0, append_text, job);
    if (!job->done) {
        job->text.size = 0;
        job->done = cplus_demangle_v3_callback(job->mangled, job->options, append_text, job);
    }
    return NULL;
}

/* libiberty recurses for each byte, and keeps a table of templates (I) by references (R, O). */
static size_t stack_needed(const char *mangled)
{
    size_t size = 0, templates = 0, references = 0;
    for (; mangled[size]; size++) {
        templates += mangled[size] == 'I';
        references += mangled[size] == 'R' || mangled[size] == 'O';
    }
    return ((size_t)2 << 20) + 1024 * size + 64 * templates * references;
}

static void run_on_own_stack(struct demangling *job)
{
    pthread_attr_t attributes;
    pthread_t thread;
    job->options |= DMGL_NO_RECURSE_LIMIT;
    pthread_attr_init(&attributes);
    if (!pthread_attr_setstacksize(&attributes, stack_needed(job->mangled)) &&
        !pthread_create(&thread, &attributes, run_demanglers, job))
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

const char *demangle_symbol(struct string_pool *pool, const char *symbol)
{
    size_t length = *symbol ? 1 + strcspn(symbol + 1, "@") : 0;
    for (size_t shorter; (shorter = without_clone_suffix(symbol, length)) < length;)
        length = shorter;
    AUTO_FREE char *mangled = must_strndup(symbol, length);
    if (mangled[0] != '_' || length > MAX_MANGLED_SIZE)
        return string_pool_keep(pool, mangled);

    struct demangling job = {.mangled = mangled, .options = DMGL_PARAMS | DMGL_ANSI};
    if (length <= SHORT_MANGLED_SIZE)
        run_demanglers(&job);
    else
        run_on_own_stack(&job);
    const char *name =
        string_pool_keep(pool, job.done && job.text.size ? buffer_string(&job.text) : mangled);
    buffer_deinit(&job.text);
    return name;
}
