#include "host/analysis/significance.h"

#include <math.h>

#include "shared/base/vector.h"

/* The median of a standard normal's absolute value, and its 95th percentile. */
#define NORMAL_MEDIAN_DEVIATION 0.6745
#define NORMAL_95 1.645

enum {
    FEWEST_FOR_COMMON = 8,
    /* Beyond this, functions that move against each other are taken for a real change. */
    MOST_COMMON_INFLATION = 4,
    /* Sampling sets a floor under the variance, which is worth some degrees of freedom. */
    PRIOR_FREEDOM = 4,
    BISECTIONS = 50,
};

static double size_of(const struct comparison *comparison, double whole_weight)
{
    return comparison->absolute ? 1 : whole_weight;
}

void evidence_add_capture(struct evidence *evidence, const struct comparison *comparison,
                          double weight, double squares, double whole_weight)
{
    evidence->weight += weight;
    evidence->squares += squares;
    evidence->weight_by_weight += weight * weight;
    evidence->weight_by_size += weight * size_of(comparison, whole_weight);
}

void comparison_add_capture(struct comparison *comparison, enum diff_side side, double weight,
                            double squares)
{
    struct population *population = &comparison->sides[side];
    double size = size_of(comparison, weight);
    evidence_add_capture(&population->whole, comparison, weight, squares, weight);
    population->size += size;
    population->size_by_size += size * size;
    population->captures += size > 0;
}

double comparison_value(const struct comparison *comparison, enum diff_side side,
                        const struct evidence *evidence)
{
    double size = comparison->sides[side].size;
    return size > 0 ? evidence->weight / size : 0;
}

size_t comparison_repeats(const struct comparison *comparison)
{
    return (comparison->sides[DIFF_BASE].captures ?: 1) +
           (comparison->sides[DIFF_NEW].captures ?: 1) - 2;
}

struct comparison comparison_repeated(const struct comparison *comparison,
                                      const double factors[DIFF_SIDES])
{
    struct comparison repeated = *comparison;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        struct population *population = &repeated.sides[side];
        population->whole.weight *= factors[side];
        population->whole.squares *= factors[side];
        population->size *= factors[side];
        if (comparison_repeats(comparison))
            population->captures = (size_t)((double)population->captures * factors[side]);
    }
    return repeated;
}

static double sampling_variance(const struct comparison *comparison, enum diff_side side,
                                const struct evidence *evidence)
{
    const struct population *population = &comparison->sides[side];
    double share = comparison->absolute ? 0 : comparison_value(comparison, side, evidence);
    double others = fmax(0, population->whole.squares - evidence->squares);
    double sum = evidence->squares * (1 - share) * (1 - share) + others * share * share;
    return sum > 0 ? sum / (population->size * population->size) : 0;
}

/* How many samples of equal period would measure a value of 1 as precisely. */
static double exposure(const struct comparison *comparison, enum diff_side side,
                       const struct evidence *evidence)
{
    const struct population *population = &comparison->sides[side];
    double value = comparison_value(comparison, side, evidence);
    double spread = comparison->absolute ? value : value * (1 - value);
    double variance = sampling_variance(comparison, side, evidence);
    if (spread > 0 && variance > 0)
        return spread / variance;
    return population->size * population->whole.weight / population->whole.squares;
}

static double divergence(double seen, double expected)
{
    return seen > 0 && expected > 0 ? seen * log(seen / expected) : 0;
}

/* The signed root of the likelihood-ratio statistic: binomial, or if absolute Poisson. */
static double likelihood_score(bool absolute, const double values[DIFF_SIDES],
                               const double exposures[DIFF_SIDES])
{
    double pooled =
        (values[0] * exposures[0] + values[1] * exposures[1]) / (exposures[0] + exposures[1]);
    double statistic = 0;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        /* Counts are whole numbers, so each is moved half a sample toward the other. */
        double gap = values[side] - pooled;
        double value = pooled + copysign(fmax(0, fabs(gap) - 0.5 / exposures[side]), gap);
        double rest = absolute ? pooled - value : divergence(1 - value, 1 - pooled);
        statistic += 2 * exposures[side] * (divergence(value, pooled) + rest);
    }
    return statistic > 0 ? copysign(sqrt(statistic), values[DIFF_NEW] - values[DIFF_BASE]) : 0;
}

static bool is_empty(const struct comparison *comparison)
{
    return !(comparison->sides[DIFF_BASE].whole.weight > 0 &&
             comparison->sides[DIFF_NEW].whole.weight > 0);
}

double sampling_score(const struct comparison *comparison, const struct evidence sides[DIFF_SIDES],
                      double excused)
{
    if (is_empty(comparison))
        return 0;
    double values[DIFF_SIDES], exposures[DIFF_SIDES];
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        values[side] = comparison_value(comparison, side, &sides[side]);
        exposures[side] = exposure(comparison, side, &sides[side]);
    }
    values[DIFF_BASE] += excused;
    return likelihood_score(comparison->absolute, values, exposures);
}

double repeat_inflation(const struct comparison *comparison,
                        const struct evidence sides[DIFF_SIDES])
{
    double sum = 0, freedom = 0;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        const struct population *population = &comparison->sides[side];
        double sampling = sampling_variance(comparison, side, &sides[side]);
        if (population->captures < 2 || !(sampling > 0))
            continue;
        double value = comparison_value(comparison, side, &sides[side]);
        double residuals = sides[side].weight_by_weight - 2 * value * sides[side].weight_by_size +
                           value * value * population->size_by_size;
        sum += population->captures * residuals / (population->size * population->size) / sampling;
        freedom += population->captures - 1;
    }
    return sum > freedom ? sum / freedom : 1;
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double ranked(double *values, size_t count, size_t rank)
{
    qsort(values, count, sizeof(*values), compare_doubles);
    return values[rank];
}

static double log_ratio(const struct evidence sides[DIFF_SIDES])
{
    return log(sides[DIFF_NEW].weight / sides[DIFF_BASE].weight);
}

double common_inflation(const struct comparison *comparison,
                        const struct evidence *const *functions, size_t count)
{
    if (count < FEWEST_FOR_COMMON || is_empty(comparison))
        return 1;
    AUTO_FREE double *values = must_calloc(count, sizeof(*values));
    for (size_t i = 0; i < count; i++)
        values[i] = log_ratio(functions[i]);
    /* When one function grows, the shares of all the others shrink alike, and that is no noise. */
    double typical = ranked(values, count, count / 2);
    for (size_t i = 0; i < count; i++) {
        double variance = 0;
        for (const struct evidence *side = functions[i]; side < functions[i] + DIFF_SIDES; side++)
            variance += side->squares / (side->weight * side->weight);
        values[i] = fabs(log_ratio(functions[i]) - typical) / sqrt(variance);
    }
    /* One standard error under the median, so that a few functions seldom inflate by chance. */
    size_t rank = (size_t)(((double)count - sqrt((double)count)) / 2);
    double scale = ranked(values, count, rank) / NORMAL_MEDIAN_DEVIATION;
    return fmin(fmax(scale * scale, 1), MOST_COMMON_INFLATION);
}

double inflated_score(const struct comparison *comparison, double score, double inflation)
{
    double t = score / sqrt(inflation);
    size_t repeats = comparison_repeats(comparison);
    if (!repeats || inflation < 1.001)
        return t;
    /* Satterthwaite's degrees of freedom: only the part above sampling is an estimate. */
    double freedom = (double)(repeats + PRIOR_FREEDOM) * pow(inflation / (inflation - 1), 2);
    /* Wallace's approximation of Student's distribution. */
    return copysign((8 * freedom + 1) / (8 * freedom + 3) * sqrt(freedom * log1p(t * t / freedom)),
                    t);
}

double critical_score(double probability, size_t tests)
{
    double low = 0, high = 10;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) / 2 * (double)(tests ?: 1) > probability ? &low : &high) = middle;
    }
    return high;
}

static bool is_detectable(const struct comparison *comparison, double growth, double inflation,
                          double critical)
{
    const struct evidence *whole = &comparison->sides[DIFF_BASE].whole, nothing = {0};
    double tenth = comparison_value(comparison, DIFF_BASE, whole) / 10;
    double values[] = {tenth, tenth * (1 + growth)};
    double exposures[] = {exposure(comparison, DIFF_BASE, &nothing),
                          exposure(comparison, DIFF_NEW, &nothing)};
    double score = likelihood_score(comparison->absolute, values, exposures);
    return inflated_score(comparison, score - NORMAL_95 * sqrt(inflation), inflation) > critical;
}

double detectable_growth(const struct comparison *comparison, double inflation, double critical)
{
    double low = 0, high = 8.99; /* a share cannot pass 1 */
    if (is_empty(comparison) || !is_detectable(comparison, high, inflation, critical))
        return INFINITY;
    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;
        *(is_detectable(comparison, middle, inflation, critical) ? &high : &low) = middle;
    }
    return high;
}
