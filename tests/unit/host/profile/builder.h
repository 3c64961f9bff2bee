/* Profiles written as text, for tests. */
#pragma once

#include "host/profile/profile.h"

/*
 * "main@app.c:3>inlined libc!write kernel!sys_write" is a stack, root first. A frame is
 * [FILE!]NAME[>INLINED]..., and each name may end in @SOURCE:LINE. The files "kernel", "module",
 * "jit" and "script" are of those kinds. Each distinct word is one frame, 16 bytes into its
 * function.
 */
static inline uint32_t build_frame(struct profile *profile, const char *word)
{
    AUTO_FREE char *copy = must_strdup(word);
    char *rest = copy;
    const char *file_name = strchr(rest, '!') ? strsep(&rest, "!") : "app";
    enum file_kind kind = !strcmp(file_name, "kernel")   ? FILE_KERNEL
                          : !strcmp(file_name, "module") ? FILE_MODULE
                          : !strcmp(file_name, "jit")    ? FILE_JIT
                          : !strcmp(file_name, "script") ? FILE_SCRIPT
                                                         : FILE_USER;
    AUTO_FREE char *path = must_format("/opt/%s%s", file_name, kind == FILE_MODULE ? ".ko.xz" : "");
    uint32_t file = profile_intern_file(profile, kind, path, NULL);

    struct profile_name names[8] = {0};
    size_t count = 0;
    do {
        char *part = strsep(&rest, ">");
        names[count].function = strsep(&part, "@");
        names[count].source = strsep(&part, ":");
        names[count++].line = part ? strtoul(part, NULL, 10) : 0;
    } while (rest);

    size_t known = profile->frames.count;
    uint64_t key = string_pool_intern(&profile->strings, word);
    uint64_t start = (1 + (uint64_t)string_pool_intern(&profile->strings, names[0].function)) << 12;
    for (size_t i = 0; i < known; i++) {
        if (profile->frames.items[i].runtime_address == key)
            return i;
    }
    uint32_t frame = profile_add_frame(profile, file, start + 16, key, false);
    profile_name_frame(profile, frame, start, names, count);
    return frame;
}

static inline uint32_t build_stack(struct profile *profile, const char *text)
{
    AUTO_FREE char *copy = must_strdup(text);
    uint32_t stack = PROFILE_EMPTY_STACK;
    for (char *rest = copy; rest && *rest;)
        stack = profile_intern_stack(profile, stack, build_frame(profile, strsep(&rest, " ")));
    return stack;
}

/* With the event cpu-clock, and thread 0: "main", tid 11, of "app", pid 10. */
static inline void build_profile(struct profile *profile)
{
    profile_init(profile);
    profile_add_event(profile, "cpu-clock", "nanoseconds", true);
    profile_intern_thread(profile, 10, 11, "app", "main");
}

/* Copies of `like`, a millisecond apart from second 1 on. A zero period becomes a millisecond. */
static inline void build_samples_like(struct profile *profile, unsigned count, const char *stack,
                                      struct profile_sample like)
{
    like.stack = build_stack(profile, stack);
    like.period = like.period ? like.period : 1000000;
    for (unsigned i = 0; i < count; i++) {
        like.time = (1000 + profile->samples.count) * 1000000;
        samples_add(&profile->samples, like);
    }
}

static inline void build_samples(struct profile *profile, unsigned count, const char *stack)
{
    build_samples_like(profile, count, stack, (struct profile_sample){0});
}

static inline struct profile_sample sample_at(const struct profile *profile, size_t index)
{
    ROW_READER(reader, &profile->samples);
    return *(const struct profile_sample *)row_reader_at(&reader, index);
}

#define PROFILE(name)                                                                              \
    AUTO_PROFILE struct profile name;                                                              \
    build_profile(&(name))
