/*
 * Whether a function's weight differs between two sides by more than chance. docs/reference/diff.md
 * gives the method. A value is a share of the side's weight, or if `absolute` a weight per capture.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum diff_side { DIFF_BASE, DIFF_NEW, DIFF_SIDES };

/* What one side's captures hold of a function, or of the whole. Zeroed, it holds nothing. */
struct evidence {
    double weight, squares; /* sums of the samples' periods, and of their squares */

    /* Sums over the captures. A capture's size is its whole weight, or if `absolute` 1. */
    double weight_by_weight, weight_by_size;
};

struct population {
    struct evidence whole;
    double size, size_by_size;
    size_t captures; /* whose size is not 0 */
};

struct comparison {
    bool absolute;
    struct population sides[DIFF_SIDES];
};

/* Each capture is added once to its side, and once to the evidence of each function. */
void comparison_add_capture(struct comparison *comparison, enum diff_side side, double weight,
                            double squares);
void evidence_add_capture(struct evidence *evidence, const struct comparison *comparison,
                          double weight, double squares, double whole_weight);

double comparison_value(const struct comparison *comparison, enum diff_side side,
                        const struct evidence *evidence);

/* How many captures there are beyond the first of each side. */
size_t comparison_repeats(const struct comparison *comparison);

/*
 * The change in standard deviations, were all samples independent draws; positive for growth.
 * `excused` is a change of the value that has another explanation.
 */
double sampling_score(const struct comparison *comparison, const struct evidence sides[DIFF_SIDES],
                      double excused);

/* The variance between one side's captures, as a multiple of that of sampling; at least 1. */
double repeat_inflation(const struct comparison *comparison,
                        const struct evidence sides[DIFF_SIDES]);

/* The same, guessed from how far the given functions move against each other. */
double common_inflation(const struct comparison *comparison,
                        const struct evidence *const *functions, size_t count);

/* A sampling score, as a standard normal one once that inflation is allowed for. */
double inflated_score(const struct comparison *comparison, double score, double inflation);

/* The score that one of `tests` unchanged functions exceeds with at most that probability. */
double critical_score(double probability, size_t tests);

/*
 * The least relative growth of a function with a tenth of the base's weight that exceeds `critical`
 * 95 times in 100; INFINITY if there is none.
 */
double detectable_growth(const struct comparison *comparison, double inflation, double critical);

/* As if each side had been recorded `factors` times as often. */
struct comparison comparison_repeated(const struct comparison *comparison,
                                      const double factors[DIFF_SIDES]);
