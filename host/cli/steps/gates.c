#include "host/cli/steps/gates.h"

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

int gates_check(const struct gates *gates, const struct profile *profile, const char *subject)
{
    if (!gates_are_set(gates))
        return 0;
    AUTO(trust_deinit) struct trust trust;
    trust_init(&trust, profile);
    struct gate_findings found = gates_judge(gates, profile, &trust);
    if (found.lost_too_many)
        text_print_line(stderr, "farstack: %s fails --max-lost: %s of its samples were lost (%s)",
                        subject, text_count(trust.lost).text,
                        text_share(trust.lost, trust.samples + trust.lost).text);
    if (found.too_few_complete)
        text_print_line(
            stderr, "farstack: %s fails --min-complete %g: %s of its stacks are complete", subject,
            gates->min_complete, text_share(trust.ends[STACK_COMPLETE], trust_stacks(&trust)).text);
    if (found.lost_too_many || found.too_few_complete)
        return STATUS_GATE_FAILED;
    if (found.ended_early)
        text_print_line(stderr, "farstack: %s cannot be judged, since it ended early; record again",
                        subject);
    else if (found.is_empty)
        text_print_line(stderr, "farstack: %s has no samples to judge; record for longer", subject);
    return found.ended_early || found.is_empty ? STATUS_GATE_UNDECIDED : 0;
}
