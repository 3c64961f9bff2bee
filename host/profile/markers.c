#include "host/profile/markers.h"

struct stretch {
    uint64_t from, to;
};
typedef VECTOR(struct stretch) stretch_list;

static bool add_stretches(const struct profile *profile, const char *pattern, stretch_list *out)
{
    AUTO_FREE char *copy = must_strdup(pattern);
    char *to = copy;
    const char *from = strsep(&to, ",");
    bool open = false, saw_from = false, saw_to = !to;
    vector_for_each (marker, &profile->recording.markers) {
        if (!to || name_matches(to, marker->name)) {
            if (open)
                out->items[out->count - 1].to = marker->time;
            open = false;
            saw_to = true;
        }
        if (!open && name_matches(from, marker->name)) {
            vector_push(out, (struct stretch){marker->time, UINT64_MAX});
            open = saw_from = true;
        }
    }
    return saw_from && saw_to;
}

static int compare_stretches(const void *a, const void *b)
{
    return COMPARE(((const struct stretch *)a)->from, ((const struct stretch *)b)->from);
}

void profile_keep_marked(struct profile *profile, const name_list *patterns, bool *matched)
{
    AUTO_VECTOR stretch_list stretches = {0};
    for (size_t i = 0; i < patterns->count; i++)
        matched[i] |= add_stretches(profile, patterns->items[i], &stretches);
    /* Each then reaches as far as any before it, so that only the nearest has to be asked. */
    vector_sort(&stretches, compare_stretches);
    for (size_t i = 1; i < stretches.count; i++) {
        if (stretches.items[i].to < stretches.items[i - 1].to)
            stretches.items[i].to = stretches.items[i - 1].to;
    }

    profile_fix_span(profile);
    size_t kept = 0;
    vector_for_each (sample, &profile->samples) {
        size_t after = vector_upper_bound(&stretches, from, sample->time);
        if (after && sample->time < stretches.items[after - 1].to)
            profile->samples.items[kept++] = *sample;
    }
    profile->samples.count = kept;
}
