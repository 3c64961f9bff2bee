#include "host/symbolize/demangle.h"

#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdbool.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "host/symbolize/clone_suffix.h"
#include "host/symbolize/isolated_demangler.h"
#include "host/symbolize/simple_manglings.h"
#include "shared/base/affix.h"

/* libiberty works on the stack, and by default refuses longer names for that reason. */
enum { SHORT_MANGLED_SIZE = DEMANGLE_RECURSION_LIMIT / 2 };

struct demangling {
    const char *mangled;
    int options;
    struct buffer *text;
    bool done, is_too_long;
    jmp_buf too_long;
};

static void append_text(const char *text, size_t size, void *context)
{
    struct demangling *job = context;
    job->is_too_long = job->text->size + size > MAX_DEMANGLED_SIZE;
    if (job->is_too_long)
        longjmp(job->too_long, 1);
    buffer_put(job->text, text, size);
}

static void *run_demanglers(void *context)
{
    struct demangling *job = context;
    if (setjmp(job->too_long))
        return NULL;
    /* Rust goes first, because its older mangling is also valid C++. */
    job->done = rust_demangle_callback(job->mangled, 0, append_text, job);
    if (!job->done) {
        job->text->size = 0;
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

/* LLVM reads what libiberty cannot, such as the constraints that clang mangles since version 18. */
static bool run_libraries(const char *mangled, struct buffer *out)
{
    struct demangling job = {.mangled = mangled, .options = DMGL_PARAMS | DMGL_ANSI, .text = out};
    out->size = 0;
    if (strlen(mangled) <= SHORT_MANGLED_SIZE)
        run_demanglers(&job);
    else
        run_on_own_stack(&job);
    if (job.done || job.is_too_long)
        return job.done && out->size;
    bool is_d = has_prefix(mangled, "_D") &&
                (isdigit((unsigned char)mangled[2]) || !strcmp(mangled, "_Dmain"));
    bool is_cxx = has_prefix(mangled + strspn(mangled, "_") - 1, "_Z");
    return (is_d || is_cxx) && isolated_demangle(is_d ? MANGLING_D : MANGLING_CXX, mangled, out);
}

/*
 * GCC names the body of a coroutine after a type, "14_Z4taski.Frame.actor", which holds the
 * coroutine's own mangled name. Returns that name, or NULL.
 */
static char *coroutine_of(const char *mangled)
{
    const char *end = strstr(mangled, ".Frame.");
    for (const char *at = mangled + 1; end && at < end; at++) {
        char *name;
        size_t length = *at > '0' && *at <= '9' ? strtoul(at, &name, 10) : 0;
        if (length && name < end && length == end - name + strlen(".Frame"))
            return must_strndup(name, end - name);
    }
    return NULL;
}

/* Whatever follows a whole mangled name is a compiler's suffix, listed or not. */
static bool demangle_without_suffix(char *mangled, struct buffer *out)
{
    enum { MAX_DOTS = 4 }; /* an identifier in the name may hold one too */
    char *dot = strchr(mangled, '.');
    /* Rust's older mangling writes ".." for "::", and libiberty drops its suffixes. */
    if (dot && dot[1] == '.')
        dot = NULL;
    for (int tried = 0; dot && tried < MAX_DOTS; dot = strchr(dot + 1, '.'), tried++) {
        *dot = 0;
        bool done = run_libraries(mangled, out);
        *dot = '.';
        if (done)
            return true;
    }
    return run_libraries(mangled, out);
}

/* Fills `out` with the name of a symbol that has no version. */
static void put_name(const char *symbol, size_t length, bool has_dots, struct buffer *out)
{
    length = clone_suffix_stem(symbol, length, has_dots && *symbol != '_');
    AUTO_FREE char *mangled = must_strndup(symbol, length);
    char *coroutine = has_prefix(mangled, "_Z") ? coroutine_of(mangled) : NULL;
    if (coroutine) {
        free(mangled);
        mangled = coroutine;
    }
    if (*mangled == '_' ? demangle_without_suffix(mangled, out) : demangle_ocaml(mangled, out))
        return;
    out->size = 0;
    buffer_put(out, mangled, strlen(mangled));
}

/* Narrows a veneer's symbol, as lld, bfd or mold makes it, to that of its target. */
static bool find_thunk_target(const char **symbol, size_t *length)
{
    static const char *const lld[] = {"__AArch64", "__ARM", "__Thumb"};
    static const char *const bfd[] = {"_bti_veneer", "_veneer", "_from_arm", "_from_thumb"};
    const char *start = *symbol, *end = strstr(start, "$thunk");
    for (size_t i = 0; !end && i < ARRAY_SIZE(lld); i++) {
        if (has_prefix(start, lld[i]) && strstr(start, "Thunk_")) {
            start = strstr(start, "Thunk_") + strlen("Thunk_");
            end = *symbol + *length;
        }
    }
    for (size_t i = 0; !end && i < ARRAY_SIZE(bfd); i++) {
        if (has_prefix(start, "__") && has_suffix(start, bfd[i])) {
            end = start + strlen(start) - strlen(bfd[i]);
            start += strlen("__");
        }
    }
    if (!end || end <= start || end > *symbol + *length)
        return false;
    *symbol = start;
    *length = end - start;
    return true;
}

/* A runtime's names, such as "JS:*run /app/@scope/main.js:3:1", are free text. */
static bool is_linker_symbol(const char *symbol)
{
    for (const unsigned char *at = (const unsigned char *)symbol; *at; at++)
        if (*at < 0x80 && !isalnum(*at) && !strchr("_.$@", *at))
            return false;
    return *symbol;
}

static const char *demangle(struct string_pool *pool, const char *symbol, bool has_dots)
{
    AUTO_BUFFER struct buffer name = {0};
    if (!is_linker_symbol(symbol))
        return string_pool_keep(pool, demangle_java(symbol, &name) ? buffer_string(&name) : symbol);
    if (has_prefix(symbol, ANDROID_LOADER_PREFIX "_Z"))
        symbol += strlen(ANDROID_LOADER_PREFIX);
    size_t length = has_dots && *symbol != '_' ? strlen(symbol) : 1 + strcspn(symbol + 1, "@");
    if (length > MAX_MANGLED_SIZE)
        return string_pool_get(pool, string_pool_intern_length(pool, symbol, length));
    bool is_thunk = find_thunk_target(&symbol, &length);
    put_name(symbol, length, has_dots, &name);
    if (is_thunk)
        buffer_printf(&name, "@thunk");
    return string_pool_keep(pool, buffer_string(&name));
}

const char *demangle_symbol(struct string_pool *pool, const char *symbol)
{
    return demangle(pool, symbol, false);
}

const char *demangle_any_name(struct string_pool *pool, const char *name)
{
    return demangle(pool, name, true);
}

const char *demangle_ada_symbol(struct string_pool *pool, const char *symbol)
{
    const char *stem = demangle_symbol(pool, symbol);
    AUTO_BUFFER struct buffer name = {0};
    /* libiberty puts what it cannot read in angle brackets. */
    bool is_read = isolated_demangle(MANGLING_ADA, stem, &name) && name.bytes[0] != '<';
    return is_read ? string_pool_keep(pool, buffer_string(&name)) : stem;
}
