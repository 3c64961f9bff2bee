#include "host/views/diff/diff_conditions.h"

#include <math.h>

#include "host/output/text.h"
#include "host/views/summary/caveats.h"
#include "shared/base/sort.h"

#define FREQUENCY_TOLERANCE 0.03
#define MILLICELSIUS_TOLERANCE 5000
#define CUT_TOLERANCE 0.02
#define LOSS_TOLERANCE 0.01

typedef VECTOR(const char *) string_set;

/* The distinct values that a side's devices have for the key, with commas. */
static char *device_values(const struct diff *diff, enum diff_side side, const char *key)
{
    AUTO_VECTOR string_set values = {0};
    vector_for_each (capture, &diff->captures) {
        vector_for_each (pair, &capture->profile->recording.device) {
            if (capture->side == side && !strcmp(pair->key, key))
                vector_push(&values, pair->value);
        }
    }
    vector_sort(&values, compare_strings);
    struct buffer text = {0};
    for (size_t i = 0; i < values.count; i++) {
        if (!i || strcmp(values.items[i - 1], values.items[i]) != 0)
            buffer_printf(&text, "%s%s", i ? ", " : "", values.items[i]);
    }
    return buffer_string(&text);
}

static void check_devices(struct diff *diff)
{
    static const char *const keys[] = {"model", "hostname", "arch", "kernel", "cpus", "page_size"};
    AUTO_BUFFER struct buffer differences = {0};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        AUTO_FREE char *base = device_values(diff, DIFF_BASE, keys[i]);
        AUTO_FREE char *now = device_values(diff, DIFF_NEW, keys[i]);
        if (*base && *now && strcmp(base, now) != 0)
            buffer_printf(&differences, "%s%s %s against %s", differences.size ? "; " : "", keys[i],
                          base, now);
    }
    if (differences.size)
        diff_warn(diff, "the sides differ in device: %s", buffer_string(&differences));
}

/* NAN if the side has no such sensor. */
static double mean_reading(const struct diff *diff, enum diff_side side,
                           const struct profile_gauge *like)
{
    double sum = 0, count = 0;
    vector_for_each (capture, &diff->captures) {
        vector_for_each (gauge, &capture->profile->recording.gauges) {
            if (capture->side == side && !strcmp(gauge->name, like->name) &&
                !strcmp(gauge->unit, like->unit)) {
                sum += (double)gauge->sum;
                count += (double)gauge->count;
            }
        }
    }
    return count > 0 ? sum / count : NAN;
}

struct sensor_gap {
    const char *name;
    double base, now, size;
};

/* Of the sensors with that unit, the one whose means lie furthest apart. */
static struct sensor_gap widest_gap(const struct diff *diff, const char *unit, bool relative)
{
    struct sensor_gap widest = {0};
    vector_for_each (gauge, &diff->captures.items[0].profile->recording.gauges) {
        if (strcmp(gauge->unit, unit) != 0)
            continue;
        double base = mean_reading(diff, DIFF_BASE, gauge);
        double now = mean_reading(diff, DIFF_NEW, gauge);
        double size = fabs(now - base) / (relative ? fmax(base, 1) : 1);
        if (size > widest.size)
            widest = (struct sensor_gap){gauge->name, base, now, size};
    }
    return widest;
}

static void check_sensors(struct diff *diff)
{
    struct sensor_gap gap = widest_gap(diff, "kHz", true);
    if (gap.size > FREQUENCY_TOLERANCE)
        diff_warn(diff,
                  "the sides differ in CPU frequency: %s ran at %.0f MHz against %.0f MHz; fix the "
                  "frequency with the performance governor",
                  gap.name, gap.base / 1000, gap.now / 1000);
    gap = widest_gap(diff, "millicelsius", false);
    if (gap.size > MILLICELSIUS_TOLERANCE)
        diff_warn(
            diff,
            "the sides differ in temperature: %s was at %.1f C against %.1f C; record them in "
            "turns, or let the device cool",
            gap.name, gap.base / 1000, gap.now / 1000);
}

static double cut_share(const struct diff_totals *side)
{
    return (double)side->cut.samples / (double)side->amount.samples;
}

static void check_cuts(struct diff *diff)
{
    const struct diff_totals *base = &diff->sides[DIFF_BASE], *now = &diff->sides[DIFF_NEW];
    if (base->amount.samples && now->amount.samples &&
        fabs(cut_share(base) - cut_share(now)) > CUT_TOLERANCE)
        diff_warn(diff,
                  "the sides differ in cut stacks: %s against %s, which can hide a change in a "
                  "total; 'farstack info' gives the remedy",
                  text_share(base->cut.samples, base->amount.samples).text,
                  text_share(now->cut.samples, now->amount.samples).text);
}

struct capture_warnings {
    struct diff *diff;
    const char *path;
};

static void warn_of_capture(void *context, const char *clause)
{
    const struct capture_warnings *warnings = context;
    diff_warn(warnings->diff, "%s: %s", warnings->path, clause);
}

static void check_capture(struct diff *diff, const struct diff_capture *capture)
{
    struct omissions notable = capture->omissions;
    if (diff_lost_share(capture) <= LOSS_TOLERANCE)
        notable.lost = 0;
    caveats_emit(&notable, &(struct warning_sink){warn_of_capture,
                                                  &(struct capture_warnings){diff, capture->path}});
    const struct profile_recording *recording = &capture->profile->recording;
    if (recording->has_exit_status && recording->exit_status && !diff_was_stopped(recording))
        diff_warn(diff, "the command of %s ended with status %u, so it may not have done its work",
                  capture->path, recording->exit_status);
}

void diff_check_conditions(struct diff *diff)
{
    check_devices(diff);
    check_sensors(diff);
    check_cuts(diff);
    vector_for_each (capture, &diff->captures)
        check_capture(diff, capture);
}
