#include "host/analysis/trust_gates.h"

#include "host/analysis/omissions.h"

static bool is_over(const struct loss_limit *limit, const struct trust *trust)
{
    return limit->is_share ? 100.0 * trust->lost > limit->percent * (trust->samples + trust->lost)
                           : trust->lost > limit->count;
}

struct gate_findings gates_judge(const struct gates *gates, const struct profile *profile,
                                 const struct trust *trust)
{
    return (struct gate_findings){
        .lost_too_many = gates->max_lost.given && is_over(&gates->max_lost, trust),
        .too_few_complete =
            100.0 * trust->ends[STACK_COMPLETE] < gates->min_complete * trust_stacks(trust),
        .ended_early = omissions_of(profile).early_end,
        .is_empty = !trust->samples,
    };
}
