#include "host/analysis/diff_noise.h"

#include <math.h>

/* These were fitted to recordings of equal runs; scripts/check-diff-gate measures the result. */
#define STEADY_INFLATION 1.8 /* between slices of time; chance seldom passes it */
#define STEADY_DEVIATIONS 2.33
#define UNSTEADY_DEVIATIONS 8
#define UNSTEADY_SPREADS 3 /* the least, since a small function moves by as many points */
#define REPEATED_SPREADS 1.2
#define LARGEST_MARGIN 0.06
#define LARGEST_KERNEL_MARGIN 0.1
#define SLOWDOWN_SPREADS 20
#define LARGEST_SLOWDOWN 0.3
#define LARGEST_SCORE 4 /* a witness that moved by more standard errors may have been changed */

enum { MOST_WITNESSES = 30, FEWEST_WITNESSES = 4, WITNESS_SAMPLES = 20 };

static double weight_of(const struct diff_function *function)
{
    const struct amount *self = function->self.amounts;
    return (double)self[DIFF_BASE].weight + (double)self[DIFF_NEW].weight;
}

static int heaviest_first(const void *a, const void *b)
{
    return COMPARE(weight_of(*(void *const *)b), weight_of(*(void *const *)a));
}

void diff_noise_init(struct diff_noise *noise, const struct diff *diff)
{
    *noise = (struct diff_noise){.diff = diff};
    vector_for_each (function, &diff->functions) {
        const struct amount *self = function->self.amounts;
        if (self[DIFF_BASE].samples >= WITNESS_SAMPLES && self[DIFF_BASE].weight &&
            self[DIFF_NEW].samples >= WITNESS_SAMPLES && self[DIFF_NEW].weight)
            vector_push(&noise->witnesses, function);
        if (function->kernel)
            noise->kernel_growth += diff_share(diff, &function->self, DIFF_NEW) -
                                    diff_share(diff, &function->self, DIFF_BASE);
    }
    vector_sort(&noise->witnesses, heaviest_first);
    if (noise->witnesses.count > MOST_WITNESSES)
        noise->witnesses.count = MOST_WITNESSES;
}

void diff_noise_deinit(struct diff_noise *noise)
{
    vector_deinit(&noise->witnesses);
}

/* For each function, its own weight in the stacks that hold `caller`. The caller frees it. */
static double *weights_under(const struct diff *diff, const struct diff_function *caller)
{
    double *weights = must_calloc(diff->functions.count, sizeof(*weights));
    AUTO_FREE bool *is_under = must_calloc(diff->nodes.count, sizeof(*is_under));
    for (uint32_t node = 1; node < diff->nodes.count; node++) {
        const struct path_node *item = &diff->tree.nodes.items[node];
        const struct amount *self = diff->nodes.items[node].self;
        is_under[node] = is_under[item->parent] || &diff->functions.items[item->label] == caller;
        if (is_under[node])
            weights[item->label] += (double)self[DIFF_BASE].weight + (double)self[DIFF_NEW].weight;
    }
    return weights;
}

struct move {
    double size, variance; /* the logarithm of the new value over the base's */
};

struct agreement {
    double common; /* the move of the median witness */
    double spread; /* a witness with the share p has moved by about this times the root of p */
};

static int compare_moves(const void *a, const void *b)
{
    return COMPARE(((const struct move *)a)->size, ((const struct move *)b)->size);
}

static struct move move_of(const struct diff *diff, const struct diff_function *witness)
{
    struct move move = {0};
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct evidence *evidence = &witness->self.evidence[BY_CAPTURE][side];
        double value = comparison_value(&diff->comparisons[BY_CAPTURE], side, evidence);
        move.size += side == DIFF_NEW ? log(value) : -log(value);
        move.variance += evidence->squares / (evidence->weight * evidence->weight);
    }
    return move;
}

/* Of the squared distances from `common`, in standard errors. A lone outlier adds little. */
static double sum_scores(const struct move *moves, size_t count, double common)
{
    double largest_square = pow(LARGEST_SCORE, 2), sum = 0, worst = 0;
    for (size_t i = 0; i < count; i++) {
        double square = fmin(pow(moves[i].size - common, 2) / moves[i].variance, largest_square);
        sum += fmin(square, worst);
        worst = fmax(square, worst);
    }
    return sum + fmin(worst, largest_square * sum / (double)(count - 2));
}

static struct agreement agreement_of(const struct diff *diff, struct move *moves, size_t count)
{
    if (count < FEWEST_WITNESSES)
        return (struct agreement){0};
    qsort(moves, count, sizeof(*moves), compare_moves);
    double half = 0, sampling = 0;
    for (size_t i = 0; i < count; i++)
        half += 0.5 / moves[i].variance;
    size_t middle = 0;
    while (middle + 1 < count && (half -= 1 / moves[middle].variance) > 0)
        middle++;
    double scores = sum_scores(moves, count, moves[middle].size);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct evidence *whole = &diff->comparisons[BY_CAPTURE].sides[side].whole;
        sampling += whole->squares / (whole->weight * whole->weight);
    }
    return (struct agreement){moves[middle].size, sqrt(sampling * scores / (double)(count - 1))};
}

/* The function and its callees are no witnesses. Nor is the kernel, of user code. */
static struct agreement hear_others(const struct diff_noise *noise,
                                    const struct diff_function *function, bool with_callees)
{
    const struct diff *diff = noise->diff;
    AUTO_FREE double *under = with_callees ? weights_under(diff, function) : NULL;
    struct move moves[MOST_WITNESSES];
    size_t count = 0;
    vector_for_each (entry, &noise->witnesses) {
        const struct diff_function *witness = *entry;
        bool is_callee = under && under[witness - diff->functions.items] > weight_of(witness) / 2;
        if (witness != function && !is_callee && (function->kernel || !witness->kernel))
            moves[count++] = move_of(diff, witness);
    }
    return agreement_of(diff, moves, count);
}

double diff_noise_margin(const struct diff_noise *noise, const struct diff_function *function,
                         const struct diff_measure *measure)
{
    const struct diff *diff = noise->diff;
    bool is_new_code = !function->kernel && !measure->amounts[DIFF_BASE].samples;
    if (is_new_code)
        return 0;
    double share = diff_larger_share(diff, measure);
    bool with_callees = measure == &function->total && diff_has_callees(function);
    /* If it is most of the run, too little is left to compare it with. */
    struct agreement others = hear_others(noise, function, with_callees && share < 0.5);

    /* A large function whose share holds through each run is not one that the machine disturbs. */
    bool is_steady = share >= DIFF_LARGE_SHARE &&
                     repeat_inflation(&diff->comparisons[BY_SLICE], measure->evidence[BY_SLICE]) <
                         STEADY_INFLATION;
    bool is_repeated = diff_has_enough_captures(diff);
    double spreads = is_steady     ? STEADY_DEVIATIONS * sqrt(share)
                     : is_repeated ? REPEATED_SPREADS
                                   : fmax(UNSTEADY_DEVIATIONS * sqrt(share), UNSTEADY_SPREADS);
    double margin = fmin(spreads * others.spread, LARGEST_MARGIN);
    if (is_repeated)
        return margin * diff_whole_value(diff, DIFF_BASE);
    if (!is_steady && (function->kernel || with_callees))
        margin += fmin(fmax(noise->kernel_growth, 0), LARGEST_KERNEL_MARGIN);
    if (!diff->options.absolute)
        return margin;

    /* A share understates a function's growth, since that adds to the whole too. */
    margin *= diff_whole_value(diff, DIFF_NEW) / (1 - fmin(share, 0.5));
    /* A busy machine also slows everything alike. */
    double slowdown = fmin(fmax(expm1(others.common), 0),
                           fmin(SLOWDOWN_SPREADS * others.spread, LARGEST_SLOWDOWN));
    return margin + slowdown * measure->values[DIFF_NEW] / (1 + slowdown);
}
