#include "host/analysis/crash.h"

#include <signal.h>
#include <sys/param.h>

#include "shared/base/affix.h"
#include "shared/model/stopped_thread.h"

enum { SIGNATURE_LENGTH = 3, RUNAWAY_CALLS = 64 };

typedef VECTOR(const char *) name_vector;

void crash_list_frames(const struct profile *profile, uint32_t stack, frame_list *out)
{
    for (; stack != PROFILE_EMPTY_STACK; stack = profile->stacks.items[stack].parent)
        vector_push(out, profile->stacks.items[stack].frame);
}

const char *crash_cause(const struct profile_stop *stop)
{
    static const struct {
        uint32_t signal, code;
        const char *cause;
    } causes[] = {
        {SIGSEGV, SEGV_MAPERR, "address not mapped"},
        {SIGSEGV, SEGV_ACCERR, "access not allowed"},
        {SIGSEGV, SEGV_MTEAERR, "memory tag mismatch, noticed later"},
        {SIGSEGV, SEGV_MTESERR, "memory tag mismatch"},
        {SIGBUS, BUS_ADRALN, "misaligned address"},
        {SIGBUS, BUS_ADRERR, "no memory or file behind the address"},
        {SIGFPE, FPE_INTDIV, "integer division by zero"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(causes); i++) {
        if (causes[i].signal == stop->signal && causes[i].code == stop->code)
            return causes[i].cause;
    }
    return NULL;
}

/* The system's frames depend on its release, and on which of its symbols are at hand. */
static bool is_of_system(const struct profile_file *file, const char *function)
{
    static const char *const files[] = {"libc.so",   "libc-",  "libpthread", "ld-",     "libstdc++",
                                        "libgcc_s.", "libc++", "[vdso",      "[sigpage"};
    static const char *const functions[] = {"raise",        "gsignal", "abort",
                                            "pthread_kill", "_start",  "start_thread"};
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (has_prefix(profile_base_name(file->path), files[i]))
            return true;
    }
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        if (!strcmp(function, functions[i]))
            return true;
    }
    return has_prefix(function, "__") || file->kind == FILE_UNKNOWN;
}

/* A function without a name goes by its file, since its address changes with each build. */
static void list_names(const struct profile *profile, uint32_t stack, name_vector *names)
{
    AUTO_VECTOR frame_list frames = {0};
    crash_list_frames(profile, stack, &frames);
    vector_for_each (index, &frames) {
        const struct profile_frame *frame = &profile->frames.items[*index];
        const struct profile_file *file = &profile->files.items[frame->file];
        for (size_t i = frame->location_count; i--;) {
            const struct profile_function *function =
                &profile->functions.items[profile_frame_locations(profile, frame)[i].function];
            if (!is_of_system(file, function->name))
                vector_push(names, profile_function_is_nameless(profile, function)
                                       ? profile_base_name(file->path)
                                       : function->name);
        }
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Where a runaway recursion meets the stack's end is chance, so its functions count as a set. */
static void list_recursion(const name_vector *names, name_vector *out)
{
    AUTO_VECTOR name_vector sorted = {0};
    vector_for_each (name, names)
        vector_push(&sorted, *name);
    vector_sort(&sorted, compare_names);
    for (size_t i = 0; i + RUNAWAY_CALLS <= sorted.count; i++) {
        if (!strcmp(sorted.items[i], sorted.items[i + RUNAWAY_CALLS - 1]))
            vector_push(out, sorted.items[i]);
    }
}

char *crash_signature(const struct profile *profile, const struct profile_stop *stop)
{
    AUTO_VECTOR name_vector names = {0}, recursion = {0};
    list_names(profile, stop->stack, &names);
    list_recursion(&names, &recursion);
    bool is_runaway = recursion.count && recursion.count >= names.count / 2;
    const name_vector *chosen = is_runaway ? &recursion : &names;
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s", crash_signal_name(stop->signal) ?: "a signal");
    for (size_t i = 0, count = 0; i < chosen->count && count < SIGNATURE_LENGTH; i++) {
        if (i && !strcmp(chosen->items[i], chosen->items[i - 1]))
            continue;
        const char *lead = is_runaway ? " in the recursion of " : " in ";
        buffer_printf(&text, "%s%s", !count++ ? lead : is_runaway ? ", " : " < ", chosen->items[i]);
    }
    return must_strdup(buffer_string(&text));
}
