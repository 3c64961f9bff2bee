#include "host/cli/steps/gates.h"

#include "host/analysis/omissions.h"
#include "host/analysis/trust.h"
#include "host/output/text.h"

static struct error *option_loss_limit(const char *text, void *field)
{
    struct loss_limit *limit = field;
    *limit = (struct loss_limit){.given = true, .is_share = strchr(text, '%')};
    AUTO_ERROR struct error *error =
        limit->is_share ? option_percent(text, &limit->percent) : option_uint(text, &limit->count);
    return error ? error_create("expected a number of samples, or a share such as 0.5%%") : NULL;
}

static const struct option_spec specs[] = {
    {"min-complete", 0, "PERCENT", "fail if fewer stacks than this are unwound to their root",
     option_percent, offsetof(struct gates, min_complete)},
    {"max-lost", 0, "N|PERCENT%", "fail if more samples than this are lost", option_loss_limit,
     offsetof(struct gates, max_lost)},
    {0},
};
const struct option_group gate_group = {
    "Gates (status 1, or 3 if the recording is empty or ended early)", specs};

static bool passes_losses(const struct loss_limit *limit, const struct trust *trust,
                          const char *subject)
{
    uint64_t taken = trust->samples + trust->lost;
    if (!limit->given || (limit->is_share ? 100.0 * trust->lost <= limit->percent * taken
                                          : trust->lost <= limit->count))
        return true;
    text_print_line(stderr, "farstack: %s fails --max-lost: %s of its samples were lost (%s)",
                    subject, text_count(trust->lost).text, text_share(trust->lost, taken).text);
    return false;
}

static bool passes_completeness(double least, const struct trust *trust, const char *subject)
{
    uint64_t complete = trust->ends[STACK_COMPLETE];
    if (100.0 * complete >= least * trust_stacks(trust))
        return true;
    text_print_line(stderr, "farstack: %s fails --min-complete %g: %s of its stacks are complete",
                    subject, least, text_share(complete, trust_stacks(trust)).text);
    return false;
}

int gates_check(const struct gates *gates, const struct profile *profile, const char *subject)
{
    if (gates->min_complete <= 0 && !gates->max_lost.given)
        return 0;
    AUTO(trust_deinit) struct trust trust;
    trust_init(&trust, profile);
    bool passes = passes_losses(&gates->max_lost, &trust, subject);
    if (!passes_completeness(gates->min_complete, &trust, subject) || !passes)
        return STATUS_GATE_FAILED;
    if (omissions_of(profile).early_end) {
        text_print_line(stderr, "farstack: %s cannot be judged, since it ended early; record again",
                        subject);
        return STATUS_GATE_UNDECIDED;
    }
    if (trust.samples)
        return 0;
    text_print_line(stderr, "farstack: %s has no samples to judge; record for longer", subject);
    return STATUS_GATE_UNDECIDED;
}
