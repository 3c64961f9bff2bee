#include "host/views/sites.h"

#include "host/views/numbering.h"

struct site_numbers {
    struct table functions, sources, lines, addresses, places, sites;
};

static uint32_t intern_site(struct sites *sites, struct site_numbers *numbers, unsigned grain,
                            const struct profile_frame *frame,
                            const struct profile_location *location, bool inlined)
{
    struct site site = {.function = "", .source = ""};
    uint32_t function = 0, line = 0;
    if (grain & (GRAIN_FILE | GRAIN_FUNCTION | GRAIN_ADDRESS))
        site.file = frame->file;
    if (grain & GRAIN_FUNCTION) {
        site.function = sites->profile->functions.items[location->function].name;
        site.inlined = inlined;
        function = location->function << 1 | inlined;
    }
    if (grain & (GRAIN_SOURCE | GRAIN_LINE)) {
        site.source = location->source;
        site.line = grain & GRAIN_LINE ? location->line : 0;
        uint32_t source = number_of(&numbers->sources, (uintptr_t)site.source);
        line = number_of_pair(&numbers->lines, source, site.line);
    }
    if (grain & GRAIN_ADDRESS) {
        site.address = frame->address;
        line = number_of_pair(&numbers->places, line, number_of(&numbers->addresses, site.address));
    }
    function = number_of_pair(&numbers->functions, site.file, function);
    uint32_t number = number_of_pair(&numbers->sites, function, line);
    if (number == sites->all.count)
        vector_push(&sites->all, site);
    return number;
}

const char *stack_mark_name(enum stack_mark mark)
{
    static const char *const names[MARK_COUNT] = {"[unknown]", "[truncated]", "[joined]",
                                                  "[fp-chain]"};
    return names[mark];
}

static void add_marks(struct sites *sites)
{
    for (enum stack_mark mark = MARK_TRUNCATED; mark < MARK_COUNT; mark++) {
        sites->marks[mark] = sites->all.count;
        vector_push(
            &sites->all,
            (struct site){.function = stack_mark_name(mark), .source = "", .is_mark = true});
    }
}

void sites_init(struct sites *sites, const struct profile *profile, unsigned grain)
{
    *sites = (struct sites){.profile = profile};
    struct site_numbers numbers = {0};
    sites->unknown =
        intern_site(sites, &numbers, grain, &(struct profile_frame){.file = PROFILE_UNKNOWN_FILE},
                    profile->locations.items, false);
    sites->frame_start = must_calloc(profile->frames.count + 1, sizeof(*sites->frame_start));
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const struct profile_location *locations = profile_frame_locations(profile, frame);
        size_t count = grain & GRAIN_INLINED ? frame->location_count : 1;
        for (size_t depth = 0; depth < count; depth++)
            vector_push(&sites->of_frames,
                        intern_site(sites, &numbers, grain, frame, &locations[depth], depth > 0));
        sites->frame_start[i + 1] = sites->of_frames.count;
    }
    add_marks(sites);
    table_deinit(&numbers.functions);
    table_deinit(&numbers.sources);
    table_deinit(&numbers.lines);
    table_deinit(&numbers.addresses);
    table_deinit(&numbers.places);
    table_deinit(&numbers.sites);
}

void sites_deinit(struct sites *sites)
{
    vector_deinit(&sites->all);
    vector_deinit(&sites->of_frames);
    free(sites->frame_start);
}

void sites_of_stack(const struct sites *sites, uint32_t stack, enum stack_mark mark,
                    site_path *path)
{
    path->count = 0;
    do {
        size_t count;
        const uint32_t *chain = sites_of_node(sites, stack, &count);
        while (count)
            vector_push(path, chain[--count]);
        stack = sites->profile->stacks.items[stack].parent;
    } while (stack != PROFILE_EMPTY_STACK);
    if (mark != MARK_NONE)
        vector_push(path, sites->marks[mark]);
}

int sites_compare(const struct sites *sites, uint32_t a, uint32_t b)
{
    const struct site *left = &sites->all.items[a], *right = &sites->all.items[b];
    int order = strcmp(left->function, right->function);
    order = order ? order : strcmp(site_file(sites, left)->path, site_file(sites, right)->path);
    order = order ? order : strcmp(left->source, right->source);
    order = order ? order : COMPARE(left->line, right->line);
    order = order ? order : COMPARE(left->address, right->address);
    order = order ? order : COMPARE(left->inlined, right->inlined);
    return order ? order : COMPARE(a, b);
}
