/*
 * large-profile OUT.fstk SAMPLES: writes a capture of a made-up large program. Each stack is a
 * random walk through a call graph in which a few calls are common and most are rare.
 */
#include <stdio.h>

#include "tests/tools/write_capture.h"

enum { LEVELS = 64, PER_LEVEL = 320, CALLS = 8, THREADS = 16, TRUNK = 8, MILLISECOND = 1000000 };

struct program {
    struct profile profile;
    unsigned short seed[3];
    struct call {
        uint32_t frame, callee;
    } calls[LEVELS * PER_LEVEL][CALLS];
};

static uint32_t below(struct program *program, uint32_t limit)
{
    return nrand48(program->seed) % limit;
}

/* One call in five is made from an inlined function. The last levels are the kernel. */
static void add_function(struct program *program, uint32_t number)
{
    struct profile *profile = &program->profile;
    uint32_t level = number / PER_LEVEL;
    bool in_kernel = level >= LEVELS - 8;
    uint32_t file = profile_intern_file(profile, in_kernel ? FILE_KERNEL : FILE_USER,
                                        in_kernel ? "[kernel]" : "/opt/large", NULL);
    profile->files.items[file].symbols = SYMBOLS_FULL;
    AUTO_FREE char *name = must_format("large::Part%x::step_%x(std::vector<Item%x> const&, int)",
                                       below(program, 999), number, below(program, 99999));
    AUTO_FREE char *source = must_format("src/level%u/part%u.cc", level, number / 16);
    for (uint32_t i = 0; i < CALLS; i++) {
        AUTO_FREE char *helper = must_format("helper_%x", below(program, 2000));
        struct profile_name names[] = {{name, source, 10 + number % 16 * 60 + 7 * i},
                                       {helper, "src/helpers.h", 1 + below(program, 9)}};
        uint64_t start = (uint64_t)(number + 1) << 10, address = start + 4 * (uint64_t)i;
        uint32_t frame = profile_add_frame(profile, file, address, address, false);
        profile_name_frame(profile, frame, start, names, below(program, 5) ? 1 : 2);
        program->calls[number][i] =
            (struct call){frame, (level + 1) * PER_LEVEL + below(program, PER_LEVEL)};
    }
}

static uint32_t walk(struct program *program, uint32_t function)
{
    uint32_t stack = PROFILE_EMPTY_STACK, depth = 16 + below(program, LEVELS - 15);
    for (uint32_t level = 0; level < depth; level++) {
        uint32_t choice = 0;
        if (level + 1 == depth)
            choice = below(program, CALLS);
        else if (level >= TRUNK && !below(program, 20))
            choice = 1 + below(program, 1 + below(program, CALLS - 1));
        const struct call *call = &program->calls[function][choice];
        stack = profile_intern_stack(&program->profile, stack, call->frame);
        function = call->callee;
    }
    return stack;
}

static void add_samples(struct program *program, uint64_t count)
{
    struct profile *profile = &program->profile;
    profile_add_event(profile, "cycles", "cycles", false);
    for (uint32_t i = 0; i < THREADS; i++) {
        AUTO_FREE char *name = must_format("worker-%u", i);
        profile_intern_thread(profile, 100, 100 + i, "large", name);
    }
    for (uint64_t i = 0, time = MILLISECOND; i < count; i++) {
        uint32_t thread = below(program, 1 + below(program, THREADS));
        time += below(program, MILLISECOND / 4);
        samples_add(&profile->samples, (struct profile_sample){
                                           .time = time,
                                           .period = 2000000 + below(program, 400000),
                                           .stack = walk(program, thread % 4),
                                           .thread = thread,
                                       });
    }
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: large-profile OUT.fstk SAMPLES\n", stderr);
        return 2;
    }
    AUTO_FREE struct program *program = must_calloc(1, sizeof(*program));
    profile_init(&program->profile);
    for (uint32_t i = 0; i < LEVELS * PER_LEVEL; i++)
        add_function(program, i);
    add_samples(program, strtoull(argv[2], NULL, 10));

    AUTO_FREE bool *sampled = must_calloc(program->profile.stacks.count, sizeof(*sampled));
    size_t distinct = 0;
    sums_for_each (sum, &program->profile) {
        distinct += !sampled[sum->like.stack];
        sampled[sum->like.stack] = true;
    }
    printf("%zu distinct stacks, in a tree of %zu frames\n", distinct,
           program->profile.stacks.count - 1);
    AUTO_ERROR struct error *error = write_capture(&program->profile, argv[1]);
    if (error)
        fprintf(stderr, "%s\n", error->message);
    profile_deinit(&program->profile);
    return error ? 2 : 0;
}
