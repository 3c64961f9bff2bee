#include "host/annotate/annotation.h"

#include <xxhash.h>

#include "host/annotate/listing.h"

/* A frame that lies in the function, and the rows that it counts for. */
struct point {
    const struct profile_frame *frame;
    struct source_place own, inlined;
    size_t line, inlined_line, part; /* indexes; `inlined_line` is `line` if nothing is inlined */
    struct instruction *instruction;
};

struct builder {
    struct annotation *annotation;
    const struct profile *profile;
    const uint32_t *is_member; /* for each function */
    stack_sums sums;
    VECTOR(struct point) points;
    struct table point_by_frame, line_by_place, part_by_function;
};

static struct source_place place_of(const struct profile *profile,
                                    const struct profile_location *location)
{
    return (struct source_place){profile->functions.items[location->function].name,
                                 location->source, location->line};
}

static size_t intern_line(struct builder *builder, struct source_place own,
                          struct source_place inlined)
{
    uintptr_t fields[] = {(uintptr_t)own.source, own.line, (uintptr_t)inlined.function,
                          (uintptr_t)inlined.source, inlined.line};
    uint64_t key = XXH3_64bits(fields, sizeof(fields));
    if (!table_get(&builder->line_by_place, key)) {
        vector_push(&builder->annotation->lines,
                    (struct annotated_line){own, inlined, {{0}, {0}, 0}});
        table_put(&builder->line_by_place, key, builder->annotation->lines.count);
    }
    return table_get(&builder->line_by_place, key) - 1;
}

static size_t intern_part(struct builder *builder, uint32_t function)
{
    const struct profile_function *real = &builder->profile->functions.items[function];
    if (!table_get(&builder->part_by_function, function)) {
        vector_push(&builder->annotation->parts,
                    (struct code_part){.function = real->name,
                                       .start = real->start,
                                       .is_host = !builder->is_member[function]});
        table_put(&builder->part_by_function, function, builder->annotation->parts.count);
    }
    return table_get(&builder->part_by_function, function) - 1;
}

static void add_point(struct builder *builder, uint32_t index)
{
    const struct profile_frame *frame = &builder->profile->frames.items[index];
    const struct profile_location *locations = profile_frame_locations(builder->profile, frame);
    size_t depth = frame->location_count;
    while (depth && !builder->is_member[locations[depth - 1].function])
        depth--;
    if (!depth || table_get(&builder->point_by_frame, index))
        return;
    struct point point = {.frame = frame, .own = place_of(builder->profile, &locations[depth - 1])};
    point.line = intern_line(builder, point.own, point.inlined);
    if (depth < frame->location_count)
        point.inlined = place_of(builder->profile, &locations[frame->location_count - 1]);
    point.inlined_line = intern_line(builder, point.own, point.inlined);
    point.part = intern_part(builder, locations->function);
    vector_push(&builder->points, point);
    table_put(&builder->point_by_frame, index, builder->points.count);
}

static void find_points(struct builder *builder, uint32_t event)
{
    const struct profile_stack *nodes = builder->profile->stacks.items;
    AUTO_FREE bool *seen = must_calloc(builder->profile->stacks.count, sizeof(*seen));
    seen[PROFILE_EMPTY_STACK] = true;
    builder->annotation->event = event;
    vector_deinit(&builder->sums);
    builder->sums = tally_stacks(builder->profile, &(struct selection){.event = event});
    vector_for_each (sum, &builder->sums) {
        for (uint32_t node = sum->stack; !seen[node]; node = nodes[node].parent) {
            seen[node] = true;
            add_point(builder, nodes[node].frame);
        }
    }
}

static int compare_instructions(const void *left, const void *right)
{
    const struct instruction *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(b->is_call, a->is_call);
}

/* Lists the sampled addresses, which are all that can be shown without the code. */
static void list_points(struct builder *builder)
{
    vector_for_each (point, &builder->points) {
        vector_push(&builder->annotation->parts.items[point->part].instructions,
                    (struct instruction){.address = point->frame->address,
                                         .text = "",
                                         .is_own = true,
                                         .is_call = point->frame->is_return,
                                         .own = point->own,
                                         .inlined = point->inlined});
    }
    vector_for_each (part, &builder->annotation->parts) {
        vector_sort(&part->instructions, compare_instructions);
        size_t kept = 0;
        vector_for_each (instruction, &part->instructions) {
            if (!kept || compare_instructions(&part->instructions.items[kept - 1], instruction))
                part->instructions.items[kept++] = *instruction;
        }
        part->instructions.count = kept;
    }
}

static void place_points(struct builder *builder, const uint64_t *old_starts)
{
    vector_for_each (point, &builder->points) {
        struct code_part *part = &builder->annotation->parts.items[point->part];
        bool is_return = point->frame->is_return;
        uint64_t address = point->frame->address + (part->start - old_starts[point->part]);
        size_t after = vector_upper_bound(&part->instructions, address,
                                          address - (is_return && part->has_code));
        point->instruction = &part->instructions.items[after ? after - 1 : 0];
        if (!part->has_code && point->instruction->is_call != is_return)
            point->instruction--;
        point->instruction->is_own = true;
        /* The profile may have been made with a fuller file than is at hand now. */
        if (!*point->instruction->own.source) {
            point->instruction->own = point->own;
            point->instruction->inlined = point->inlined;
        }
    }
}

static void add_weight(struct weights *weights, struct amount amount, bool is_self, size_t stack)
{
    if (is_self)
        amount_add(&weights->self, amount);
    if (weights->last_stack != stack)
        amount_add(&weights->total, amount);
    weights->last_stack = stack;
}

static void add_callee(struct instruction *instruction, const char *name, struct amount amount)
{
    vector_for_each (callee, &instruction->callees) {
        if (callee->name == name) {
            amount_add(&callee->amount, amount);
            return;
        }
    }
    vector_push(&instruction->callees, (struct sampled_callee){name, amount});
}

static void weigh_stack(struct builder *builder, const struct stack_sum *sum, size_t number)
{
    const struct profile *profile = builder->profile;
    struct annotation *annotation = builder->annotation;
    const struct profile_frame *callee = NULL;
    amount_add(&annotation->whole, sum->amount);
    for (uint32_t node = sum->stack; node != PROFILE_EMPTY_STACK;) {
        uint32_t frame = profile->stacks.items[node].frame;
        size_t known = table_get(&builder->point_by_frame, frame);
        if (known) {
            const struct point *point = &builder->points.items[known - 1];
            struct weights *const all[] = {
                &annotation->lines.items[point->inlined_line].weights, &annotation->weights,
                &annotation->parts.items[point->part].weights, &point->instruction->weights,
                &annotation->lines.items[point->line].weights};
            if (callee && point->frame->is_return &&
                point->instruction->weights.last_stack != number)
                add_callee(point->instruction,
                           place_of(profile, profile_frame_locations(profile, callee)).function,
                           sum->amount);
            for (size_t i = point->inlined_line == point->line; i < ARRAY_SIZE(all); i++)
                add_weight(all[i], sum->amount, !callee, number);
        }
        callee = &profile->frames.items[frame];
        node = profile->stacks.items[node].parent;
    }
}

static int compare_places(const struct source_place *a, const struct source_place *b)
{
    return strcmp(a->source, b->source) ?: COMPARE(a->line, b->line);
}

static int compare_lines(const void *left, const void *right)
{
    const struct annotated_line *a = left, *b = right;
    int order = compare_places(&a->own, &b->own)
                    ?: COMPARE(a->inlined.function != NULL, b->inlined.function != NULL);
    if (order || !a->inlined.function)
        return order;
    return strcmp(a->inlined.function, b->inlined.function)
               ?: compare_places(&a->inlined, &b->inlined);
}

static int compare_parts(const void *left, const void *right)
{
    const struct code_part *a = left, *b = right;
    return amount_compare(a->weights.total, b->weights.total) ?: COMPARE(a->start, b->start);
}

static int compare_callees(const void *left, const void *right)
{
    const struct sampled_callee *a = left, *b = right;
    return amount_compare(a->amount, b->amount) ?: strcmp(a->name, b->name);
}

static void sort_all(struct annotation *annotation)
{
    vector_sort(&annotation->lines, compare_lines);
    vector_sort(&annotation->parts, compare_parts);
    vector_for_each (part, &annotation->parts) {
        vector_for_each (instruction, &part->instructions)
            vector_sort(&instruction->callees, compare_callees);
    }
}

void annotation_init(struct annotation *annotation, const struct profile *profile,
                     const struct candidates *candidates, struct object *object)
{
    *annotation = (struct annotation){.profile = profile, .function = candidates->all.items[0]};
    struct builder builder = {
        .annotation = annotation, .profile = profile, .is_member = candidates->of_function};
    for (uint32_t event = 0; event < profile->events.count && !builder.points.count; event++)
        find_points(&builder, event);
    list_points(&builder);

    AUTO_FREE uint64_t *starts = must_calloc(annotation->parts.count, sizeof(*starts));
    for (size_t i = 0; i < annotation->parts.count; i++)
        starts[i] = annotation->parts.items[i].start;
    annotation->code_error = listing_add_code(annotation, object);
    place_points(&builder, starts);
    for (size_t i = 0; i < builder.sums.count; i++)
        weigh_stack(&builder, &builder.sums.items[i], i + 1);
    sort_all(annotation);

    vector_deinit(&builder.sums);
    vector_deinit(&builder.points);
    table_deinit(&builder.point_by_frame);
    table_deinit(&builder.line_by_place);
    table_deinit(&builder.part_by_function);
}

void annotation_deinit(struct annotation *annotation)
{
    vector_for_each (part, &annotation->parts) {
        vector_for_each (instruction, &part->instructions)
            vector_deinit(&instruction->callees);
        vector_deinit(&part->instructions);
    }
    vector_deinit(&annotation->parts);
    vector_deinit(&annotation->lines);
    error_destroy(annotation->code_error);
    string_pool_deinit(&annotation->strings);
}
