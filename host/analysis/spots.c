#include "host/analysis/spots.h"

#include "host/analysis/numbering.h"

struct spot_numbers {
    struct table functions, sources, lines, addresses, places, spots;
};

static uint32_t intern_spot(struct spots *spots, struct spot_numbers *numbers, unsigned grain,
                            const struct profile_frame *frame,
                            const struct profile_location *location, bool inlined)
{
    struct spot spot = {.function = "", .source = ""};
    uint32_t function = 0, line = 0;
    if (grain & (GRAIN_FILE | GRAIN_FUNCTION | GRAIN_ADDRESS))
        spot.file = frame->file;
    if (grain & GRAIN_FUNCTION) {
        spot.function = spots->profile->functions.items[location->function].name;
        spot.inlined = inlined;
        function = location->function << 1 | inlined;
    }
    if (grain & (GRAIN_SOURCE | GRAIN_LINE)) {
        spot.source = location->source;
        spot.line = grain & GRAIN_LINE ? location->line : 0;
        uint32_t source = number_of(&numbers->sources, (uintptr_t)spot.source);
        line = number_of_pair(&numbers->lines, source, spot.line);
    }
    if (grain & GRAIN_ADDRESS) {
        spot.address = frame->address;
        line = number_of_pair(&numbers->places, line, number_of(&numbers->addresses, spot.address));
    }
    function = number_of_pair(&numbers->functions, spot.file, function);
    uint32_t number = number_of_pair(&numbers->spots, function, line);
    if (number == spots->all.count)
        vector_push(&spots->all, spot);
    return number;
}

const char *stack_mark_name(enum stack_mark mark)
{
    static const char *const names[MARK_COUNT] = {"[unknown]", "[truncated]", "[joined]",
                                                  "[fp-chain]"};
    return names[mark];
}

static void add_marks(struct spots *spots)
{
    for (enum stack_mark mark = MARK_TRUNCATED; mark < MARK_COUNT; mark++) {
        spots->marks[mark] = spots->all.count;
        vector_push(
            &spots->all,
            (struct spot){.function = stack_mark_name(mark), .source = "", .is_mark = true});
    }
}

void spots_init(struct spots *spots, const struct profile *profile, unsigned grain)
{
    *spots = (struct spots){.profile = profile};
    struct spot_numbers numbers = {0};
    spots->unknown =
        intern_spot(spots, &numbers, grain, &(struct profile_frame){.file = PROFILE_UNKNOWN_FILE},
                    profile->locations.items, false);
    spots->frame_start = must_calloc(profile->frames.count + 1, sizeof(*spots->frame_start));
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const struct profile_location *locations = profile_frame_locations(profile, frame);
        size_t count = grain & GRAIN_INLINED ? frame->location_count : 1;
        for (size_t depth = 0; depth < count; depth++)
            vector_push(&spots->of_frames,
                        intern_spot(spots, &numbers, grain, frame, &locations[depth], depth > 0));
        spots->frame_start[i + 1] = spots->of_frames.count;
    }
    add_marks(spots);
    table_deinit(&numbers.functions);
    table_deinit(&numbers.sources);
    table_deinit(&numbers.lines);
    table_deinit(&numbers.addresses);
    table_deinit(&numbers.places);
    table_deinit(&numbers.spots);
}

void spots_deinit(struct spots *spots)
{
    vector_deinit(&spots->all);
    vector_deinit(&spots->of_frames);
    free(spots->frame_start);
}

void spots_of_stack(const struct spots *spots, uint32_t stack, enum stack_mark mark,
                    spot_path *path)
{
    path->count = 0;
    do {
        size_t count;
        const uint32_t *chain = spots_of_node(spots, stack, &count);
        while (count)
            vector_push(path, chain[--count]);
        stack = spots->profile->stacks.items[stack].parent;
    } while (stack != PROFILE_EMPTY_STACK);
    if (mark != MARK_NONE)
        vector_push(path, spots->marks[mark]);
}

int spots_compare(const struct spots *spots, uint32_t a, uint32_t b)
{
    const struct spot *left = &spots->all.items[a], *right = &spots->all.items[b];
    int order = strcmp(left->function, right->function);
    order = order ? order : strcmp(spot_file(spots, left)->path, spot_file(spots, right)->path);
    order = order ? order : strcmp(left->source, right->source);
    order = order ? order : COMPARE(left->line, right->line);
    order = order ? order : COMPARE(left->address, right->address);
    order = order ? order : COMPARE(left->inlined, right->inlined);
    return order ? order : COMPARE(a, b);
}
