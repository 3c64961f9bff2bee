#include "host/views/diff.h"

#include <math.h>

#include "host/views/diff_names.h"

/* The samples of one capture, at a node of the tree or in a function. */
struct sum {
    struct amount amount;
    double squares;
};

static void sum_add(struct sum *sum, struct sum more)
{
    amount_add(&sum->amount, more.amount);
    sum->squares += more.squares;
}

double diff_growth(double base, double now)
{
    return base > 0 ? now / base - 1 : now > 0 ? INFINITY : 0;
}

void diff_warn(struct diff *diff, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = must_vformat(format, arguments);
    va_end(arguments);
    vector_push(&diff->warnings, string_pool_keep(&diff->strings, text));
}

/* The capture's samples at each node of the tree, which grows to hold them. */
static struct sum *place_samples(struct diff *diff, struct diff_names *names,
                                 const struct diff_capture *capture)
{
    AUTO(sites_deinit) struct sites sites;
    sites_init(&sites, capture->profile,
               GRAIN_FUNCTION | (diff->options.no_inline ? 0 : GRAIN_INLINED));
    AUTO_FREE uint32_t *labels = diff_names_label(names, &sites);
    AUTO(path_grafter_deinit)
    struct path_grafter grafter = {.tree = &diff->tree, .sites = &sites, .labels = labels};
    VECTOR(struct sum) sums = {0};
    vector_push(&sums, (struct sum){0});
    vector_for_each (sample, &capture->profile->samples) {
        if (sample->event != capture->event)
            continue;
        struct sum one = {{1, sample->period}, (double)sample->period * (double)sample->period};
        uint32_t root = PATH_ROOT;
        if (sample_mark(sample) == MARK_TRUNCATED) {
            root = path_tree_child(&diff->tree, root, labels[sites.marks[MARK_TRUNCATED]]);
            amount_add(&diff->sides[capture->side].cut, one.amount);
        }
        uint32_t node = path_graft(&grafter, root, sample->stack);
        while (sums.count < diff->tree.nodes.count)
            vector_push(&sums, (struct sum){0});
        sum_add(&sums.items[node], one);
    }
    while (sums.count < diff->tree.nodes.count)
        vector_push(&sums, (struct sum){0});
    return sums.items;
}

static bool is_recursive(const struct path_tree *tree, uint32_t node)
{
    const struct path_node *nodes = tree->nodes.items;
    for (uint32_t above = nodes[node].parent; above != PATH_ROOT; above = nodes[above].parent) {
        if (nodes[above].label == nodes[node].label)
            return true;
    }
    return false;
}

static void add_to_measure(const struct diff *diff, struct diff_measure *measure,
                           enum diff_side side, struct sum sum, struct sum whole)
{
    amount_add(&measure->amounts[side], sum.amount);
    evidence_add_capture(&measure->evidence[side], &diff->comparison, (double)sum.amount.weight,
                         sum.squares, (double)whole.amount.weight);
}

static void add_capture(struct diff *diff, struct diff_names *names,
                        const struct diff_capture *capture)
{
    enum diff_side side = capture->side;
    AUTO_FREE struct sum *sums = place_samples(diff, names, capture);
    const struct path_node *nodes = diff->tree.nodes.items;
    AUTO_FREE struct sum *selves = must_calloc(diff->functions.count, sizeof(*selves));
    AUTO_FREE struct sum *totals = must_calloc(diff->functions.count, sizeof(*totals));
    while (diff->nodes.count < diff->tree.nodes.count)
        vector_push(&diff->nodes, (struct diff_node){0});
    for (uint32_t node = 1; node < diff->nodes.count; node++) {
        amount_add(&diff->nodes.items[node].self[side], sums[node].amount);
        sum_add(&selves[nodes[node].label], sums[node]);
    }
    for (uint32_t node = diff->nodes.count; --node;) {
        sum_add(&sums[nodes[node].parent], sums[node]);
        if (sums[node].amount.samples && !is_recursive(&diff->tree, node))
            sum_add(&totals[nodes[node].label], sums[node]);
    }

    struct sum whole = sums[PATH_ROOT];
    amount_add(&diff->sides[side].amount, whole.amount);
    comparison_add_capture(&diff->comparison, side, (double)whole.amount.weight, whole.squares);
    for (size_t i = 0; i < diff->functions.count; i++) {
        add_to_measure(diff, &diff->functions.items[i].self, side, selves[i], whole);
        add_to_measure(diff, &diff->functions.items[i].total, side, totals[i], whole);
    }
}

static bool have_one_unit(const struct profile_event *a, const struct profile_event *b)
{
    return a->is_time == b->is_time && (a->is_time || !strcmp(a->unit, b->unit));
}

static struct error *settle_events(struct diff *diff)
{
    static const struct profile_event none = {.name = "no event", .unit = ""};
    diff->sides[DIFF_BASE].event = diff->sides[DIFF_NEW].event = &none;
    vector_for_each (capture, &diff->captures) {
        struct diff_totals *side = &diff->sides[capture->side];
        side->captures++;
        if (capture->event >= capture->profile->events.count)
            continue;
        const struct profile_event *event = &capture->profile->events.items[capture->event];
        if (side->event == &none)
            side->event = event;
        else if (strcmp(side->event->name, event->name) != 0)
            return error_create("cannot add %s to its side: it has %s, and the others %s; record "
                                "all with one event",
                                capture->path, event->name, side->event->name);
    }
    const struct profile_event *base = diff->sides[DIFF_BASE].event;
    const struct profile_event *now = diff->sides[DIFF_NEW].event;
    if (base == &none || now == &none || !strcmp(base->name, now->name))
        return NULL;
    if (diff->options.absolute && !have_one_unit(base, now))
        return error_create("cannot compare %s with %s: their units differ; record both sides with "
                            "one event, or leave out --absolute",
                            base->name, now->name);
    diff_warn(diff, "the sides differ in event: %s against %s", base->name, now->name);
    return NULL;
}

static double size_of_change(const struct diff_measure *measure)
{
    return fabs(measure->values[DIFF_NEW] - measure->values[DIFF_BASE]);
}

/* Growth and shrinking rank alike, but a function's own change goes before its callers'. */
static int rank_of(const struct diff_function *function)
{
    const struct diff_measure *measure = diff_deciding(function);
    if (measure->verdict == VERDICT_GREW || measure->verdict == VERDICT_SHRANK)
        return measure == &function->self ? VERDICT_GREW : VERDICT_SHRANK;
    return measure->verdict;
}

static int compare_functions(const void *a, const void *b)
{
    const struct diff_function *left = *(void *const *)a, *right = *(void *const *)b;
    int order = COMPARE(rank_of(left), rank_of(right));
    order =
        order ?: COMPARE(size_of_change(diff_deciding(right)), size_of_change(diff_deciding(left)));
    order = order ?: COMPARE(right->self.values[DIFF_NEW], left->self.values[DIFF_NEW]);
    return order ?: strcmp(left->name, right->name) ?: COMPARE(left->kernel, right->kernel);
}

struct error *diff_init(struct diff *diff, diff_captures *captures,
                        const struct diff_options *options)
{
    *diff = (struct diff){
        .options = *options, .captures = *captures, .comparison.absolute = options->absolute};
    *captures = (diff_captures){0};
    path_tree_init(&diff->tree);
    TRY(settle_events(diff));

    AUTO(diff_names_deinit) struct diff_names names;
    diff_names_init(&names, diff);
    vector_for_each (capture, &diff->captures)
        add_capture(diff, &names, capture);
    vector_for_each (function, &diff->functions) {
        const struct amount *amounts = function->total.amounts;
        if (!function->is_mark && (amounts[DIFF_BASE].samples || amounts[DIFF_NEW].samples))
            vector_push(&diff->ranking, function);
    }
    diff_check_conditions(diff);
    diff_judge(diff);
    vector_sort(&diff->ranking, compare_functions);
    return NULL;
}

void diff_deinit(struct diff *diff)
{
    vector_deinit(&diff->captures);
    string_pool_deinit(&diff->strings);
    vector_deinit(&diff->functions);
    vector_deinit(&diff->ranking);
    path_tree_deinit(&diff->tree);
    vector_deinit(&diff->nodes);
    vector_deinit(&diff->warnings);
}
