/*
 * compare-stacks FIRST SECOND: two resolved copies of one capture, sample by sample. A line holds,
 * between tabs, why each walk ended, and unless the two are whole and alike, each one's user
 * frames, leaf first, as FILE+0xADDRESS.
 */
#include <inttypes.h>
#include <stdio.h>

#include "host/analysis/trust.h"
#include "host/resolve/resolve.h"

struct place {
    const struct profile *profile;
    uint32_t node;
};

static const struct profile_frame *frame_at(struct place place)
{
    return &place.profile->frames.items[place.profile->stacks.items[place.node].frame];
}

static const struct profile_file *file_at(struct place place)
{
    return &place.profile->files.items[frame_at(place)->file];
}

static struct place caller_of(struct place place)
{
    return (struct place){place.profile, place.profile->stacks.items[place.node].parent};
}

static bool same_stack(struct place a, struct place b)
{
    for (; a.node && b.node; a = caller_of(a), b = caller_of(b)) {
        if (frame_at(a)->address != frame_at(b)->address ||
            frame_at(a)->is_return != frame_at(b)->is_return ||
            strcmp(file_at(a)->path, file_at(b)->path) != 0)
            return false;
    }
    return !a.node && !b.node;
}

static void print_user_frames(struct place place)
{
    putchar('\t');
    for (; place.node; place = caller_of(place)) {
        if (file_at(place)->kind != FILE_KERNEL && file_at(place)->kind != FILE_MODULE)
            printf("%s+0x%" PRIx64 ";", profile_base_name(file_at(place)->path),
                   frame_at(place)->address);
    }
}

static const char *end_name(enum stack_end end)
{
    return end == STACK_COMPLETE ? "complete" : trust_cut_reason(end)->key;
}

static struct error *compare(const char *first_path, const char *second_path)
{
    AUTO_PROFILE struct profile first = {0};
    AUTO_PROFILE struct profile second = {0};
    const struct resolve_options options = {0};
    TRY(resolve_load(first_path, &options, false, &first));
    TRY(resolve_load(second_path, &options, false, &second));
    if (first.samples.count != second.samples.count)
        return error_create("these are not copies of one capture");

    ROW_READER(others, &second.samples);
    samples_for_each (a, &first.samples) {
        const struct profile_sample *b = row_reader_next(&others);
        struct place a_leaf = {&first, a->stack}, b_leaf = {&second, b->stack};
        printf("%s\t%s", end_name(a->end), end_name(b->end));
        if (a->end != STACK_COMPLETE || b->end != STACK_COMPLETE || !same_stack(a_leaf, b_leaf)) {
            print_user_frames(a_leaf);
            print_user_frames(b_leaf);
        }
        putchar('\n');
    }
    return NULL;
}

int main(int argc, char **argv)
{
    AUTO_ERROR struct error *error =
        argc == 3 ? compare(argv[1], argv[2]) : error_create("usage: compare-stacks FIRST SECOND");
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error ? 2 : 0;
}
