#include "host/analysis/diff_judge.h"

#include <math.h>

/* The chance that any of the functions of two equal sides is found to have grown. */
#define FALSE_ALARM_CHANCE 0.001

/* A smaller function cannot make the gate undecided. */
#define SUSPECT_SHARE 0.05

/* The heaviest functions with enough samples on both sides show how much runs vary. */
enum { MOST_WITNESSES = 30, WITNESS_SAMPLES = 20 };

struct judge {
    struct diff *diff;
    double common_inflation;
    double cut_change; /* by how much less of the new side's value is in cut stacks */
};

static double larger_share(const struct diff *diff, const struct diff_measure *measure)
{
    double share = 0;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        share = fmax(share, (double)measure->amounts[side].weight /
                                (double)(diff->sides[side].amount.weight ?: 1));
    return share;
}

static bool is_tested(const struct diff *diff, const struct diff_measure *measure)
{
    double share = larger_share(diff, measure);
    return share > 0 && 100 * share >= diff->options.threshold;
}

static bool has_callees(const struct diff_function *function)
{
    return memcmp(function->self.amounts, function->total.amounts,
                  sizeof(function->self.amounts)) != 0;
}

static int compare_witnesses(const void *a, const void *b)
{
    const struct evidence *left = *(void *const *)a, *right = *(void *const *)b;
    return COMPARE(right[DIFF_BASE].weight + right[DIFF_NEW].weight,
                   left[DIFF_BASE].weight + left[DIFF_NEW].weight);
}

struct testimony {
    double inflation, weight;
};

static int compare_testimonies(const void *a, const void *b)
{
    return COMPARE(((const struct testimony *)a)->inflation,
                   ((const struct testimony *)b)->inflation);
}

/* By weight. */
static double median_inflation(const struct comparison *comparison,
                               const struct evidence *const *witnesses, size_t count)
{
    struct testimony heard[MOST_WITNESSES] = {{1, 0}};
    double half = 0;
    for (size_t i = 0; i < count; i++) {
        heard[i] = (struct testimony){repeat_inflation(comparison, witnesses[i]),
                                      witnesses[i][DIFF_BASE].weight};
        half += heard[i].weight / 2;
    }
    qsort(heard, count, sizeof(*heard), compare_testimonies);
    size_t middle = 0;
    while (middle + 1 < count && (half -= heard[middle].weight) > 0)
        middle++;
    return heard[middle].inflation;
}

/* Returns the inflation of a typical function. */
static double hear_witnesses(struct judge *judge)
{
    const struct comparison *comparison = &judge->diff->comparisons[BY_CAPTURE];
    AUTO_VECTOR VECTOR(const struct evidence *) witnesses = {0};
    vector_for_each (function, &judge->diff->functions) {
        const struct amount *self = function->self.amounts;
        if (self[DIFF_BASE].samples >= WITNESS_SAMPLES && self[DIFF_BASE].weight &&
            self[DIFF_NEW].samples >= WITNESS_SAMPLES && self[DIFF_NEW].weight)
            vector_push(&witnesses, function->self.evidence[BY_CAPTURE]);
    }
    vector_sort(&witnesses, compare_witnesses);
    witnesses.count = witnesses.count < MOST_WITNESSES ? witnesses.count : MOST_WITNESSES;
    judge->common_inflation = comparison_repeats(comparison) < 2
                                  ? common_inflation(comparison, witnesses.items, witnesses.count)
                                  : 1;
    return fmax(median_inflation(comparison, witnesses.items, witnesses.count),
                judge->common_inflation);
}

static double value_of(const struct diff *diff, enum diff_side side, uint64_t weight)
{
    return comparison_value(&diff->comparisons[BY_CAPTURE], side,
                            &(struct evidence){.weight = (double)weight});
}

static double change_of(const struct diff *diff, const struct amount amounts[DIFF_SIDES])
{
    return value_of(diff, DIFF_NEW, amounts[DIFF_NEW].weight) -
           value_of(diff, DIFF_BASE, amounts[DIFF_BASE].weight);
}

/* The less the gate can see beyond its limit, the less evidence it takes to withhold a pass. */
static bool is_suspect(const struct diff *diff, const struct diff_measure *measure,
                       double inflation)
{
    if (larger_share(diff, measure) < SUSPECT_SHARE)
        return false;
    double reach = detectable_growth(&diff->comparisons[BY_CAPTURE], inflation, diff->critical);
    double unseen = 100 * reach - diff->options.fail_above;
    return unseen > 20 && measure->score > critical_score(unseen > 50 ? 0.1 : 0.01, 1);
}

static enum diff_verdict verdict_of(const struct diff *diff, const struct diff_measure *measure,
                                    double growth, double inflation)
{
    double limit = diff->options.fail_above / 100;
    /* The margin keeps rounding from failing a growth of exactly the limit. */
    bool too_much = diff->options.gated && growth > limit + 1e-9;
    if (!is_tested(diff, measure))
        return VERDICT_UNTESTED;
    if (diff->incomparable)
        return VERDICT_UNDECIDED;
    if (measure->score > diff->critical)
        return too_much ? VERDICT_REGRESSED : VERDICT_GREW;
    if (too_much && is_suspect(diff, measure, inflation))
        return VERDICT_SUSPECT;
    return measure->score < -diff->critical ? VERDICT_SHRANK : VERDICT_UNCHANGED;
}

/*
 * Interrupts and other tasks' kernel work come in bursts, whose samples are far from independent.
 * In user code a burst is as likely a phase of the program, which every run has, so it counts for
 * nothing.
 */
static double burst_inflation(const struct diff *diff, const struct diff_function *function,
                              const struct diff_measure *measure)
{
    if (!function->kernel)
        return 1;
    return repeat_inflation(&diff->comparisons[BY_SLICE], measure->evidence[BY_SLICE]);
}

/* A cut stack lacks its outer callers, so a total changes by up to `cut_change` for no fault. */
static void judge_measure(const struct judge *judge, const struct diff_function *function,
                          struct diff_measure *measure, double cut_change)
{
    const struct comparison *comparison = &judge->diff->comparisons[BY_CAPTURE];
    double *values = measure->values;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        values[side] = comparison_value(comparison, side, &measure->evidence[BY_CAPTURE][side]);
    double change = values[DIFF_NEW] - values[DIFF_BASE];
    double excused = fmin(fmax(cut_change, fmin(change, 0)), fmax(change, 0));
    double inflation =
        fmax(repeat_inflation(comparison, measure->evidence[BY_CAPTURE]), judge->common_inflation);
    inflation = fmax(inflation, burst_inflation(judge->diff, function, measure));
    measure->score = inflated_score(
        comparison, sampling_score(comparison, measure->evidence[BY_CAPTURE], excused), inflation);
    measure->verdict =
        verdict_of(judge->diff, measure, diff_growth(values[DIFF_BASE] + excused, values[DIFF_NEW]),
                   inflation);
}

/* Gives each sample to the innermost function that fails, and spares callers left with little. */
static void spare_callers(struct diff *diff)
{
    AUTO_FREE double *kept = must_calloc(diff->functions.count, sizeof(*kept));
    AUTO_FREE uint32_t *owners = must_calloc(diff->nodes.count, sizeof(*owners));
    owners[PATH_ROOT] = PATH_NO_LABEL;
    for (uint32_t node = 1; node < diff->nodes.count; node++) {
        const struct path_node *item = &diff->tree.nodes.items[node];
        const struct diff_function *function = &diff->functions.items[item->label];
        bool fails = function->total.verdict == VERDICT_REGRESSED && !function->is_mark;
        owners[node] = fails ? item->label : owners[item->parent];
        if (owners[node] != PATH_NO_LABEL && function->self.verdict != VERDICT_REGRESSED)
            kept[owners[node]] += change_of(diff, diff->nodes.items[node].self);
    }
    for (size_t i = 0; i < diff->functions.count; i++) {
        struct diff_function *function = &diff->functions.items[i];
        if (function->total.verdict == VERDICT_REGRESSED &&
            function->self.verdict != VERDICT_REGRESSED &&
            kept[i] < change_of(diff, function->total.amounts) / 2)
            function->total.verdict = VERDICT_INHERITED;
    }
}

static enum diff_outcome outcome_of(const struct diff *diff)
{
    if (diff->incomparable)
        return OUTCOME_UNDECIDED;
    enum diff_verdict gravest = VERDICT_UNTESTED;
    vector_for_each (function, &diff->ranking) {
        enum diff_verdict verdict = diff_deciding(*function)->verdict;
        gravest = verdict < gravest ? verdict : gravest;
    }
    if (gravest <= VERDICT_INHERITED)
        return OUTCOME_FAILED;
    if (!diff->options.gated && gravest < VERDICT_UNCHANGED)
        return OUTCOME_PASSED;
    bool is_blind = diff->detectable > fmax(1, 2 * diff->options.fail_above / 100);
    return is_blind || gravest == VERDICT_SUSPECT ? OUTCOME_UNDECIDED : OUTCOME_PASSED;
}

static bool ended_alike(const struct profile_recording *a, const struct profile_recording *b)
{
    return !a->has_exit_status || !b->has_exit_status || a->exit_status == b->exit_status ||
           (diff_was_stopped(a) && diff_was_stopped(b));
}

/* A run that did only part of the work has less of everything, and none of its last phases. */
static const struct diff_capture *find_incomparable(const struct diff *diff)
{
    vector_for_each (capture, &diff->captures) {
        if (capture->omissions.early_end)
            return capture;
    }
    vector_for_each (capture, &diff->captures) {
        if (!ended_alike(&capture->profile->recording, &diff->captures.items->profile->recording))
            return capture;
    }
    return NULL;
}

void diff_judge(struct diff *diff)
{
    diff->incomparable = find_incomparable(diff);
    const struct amount cuts[] = {diff->sides[DIFF_BASE].cut, diff->sides[DIFF_NEW].cut};
    struct judge judge = {.diff = diff, .cut_change = -change_of(diff, cuts)};
    vector_for_each (function, &diff->ranking)
        diff->tests += is_tested(diff, &(*function)->self) +
                       (has_callees(*function) && is_tested(diff, &(*function)->total));
    diff->critical = critical_score(FALSE_ALARM_CHANCE, diff->tests);
    diff->detectable =
        detectable_growth(&diff->comparisons[BY_CAPTURE], hear_witnesses(&judge), diff->critical);
    vector_for_each (function, &diff->functions) {
        judge_measure(&judge, function, &function->self, 0);
        judge_measure(&judge, function, &function->total,
                      has_callees(function) ? judge.cut_change : 0);
    }
    spare_callers(diff);
    diff->outcome = outcome_of(diff);
}
