#include "host/cli/steps/record_result.h"

#include "host/cli/steps/open_page.h"
#include "host/output/json.h"
#include "host/output/text.h"
#include "host/views/summary/summary.h"

static int judge(const struct record_result *result)
{
    int gates = 0;
    vector_for_each (recorder, &result->group->recorders) {
        int verdict = recorder->has_profile
                          ? gates_check(result->gates, &recorder->profile, recorder->options.output)
                          : 0;
        if (verdict && gates != STATUS_GATE_FAILED)
            gates = verdict;
    }
    return recorder_group_command_status(result->group) ?: gates;
}

static void print_summary(const struct recorder *recorder)
{
    summary_print(&recorder->profile, stderr);
    text_print_line(stderr, "Wrote %s", recorder->options.output);
}

/* The capture is safe by now, so trouble with its page leaves the exit status alone. */
static void offer_page(const struct record_result *result, const struct profile *profile)
{
    AUTO_ERROR struct error *error =
        result->open ? open_page(profile, result->group->output) : NULL;
    if (error)
        warning_emit(&stderr_warnings, "%s", error->message);
}

static struct error *report_one(const struct record_result *result, int *status)
{
    struct recorder *recorder = result->group->recorders.items;
    if (recorder->has_profile && result->json)
        info_print_json(&recorder->profile, stdout);
    else if (recorder->has_profile)
        print_summary(recorder);
    if (recorder->has_profile)
        offer_page(result, &recorder->profile);
    *status = judge(result);
    return TAKE(recorder->error);
}

static void put_device(const struct recorder *recorder, struct json object)
{
    if (recorder->has_profile)
        info_put_json(&recorder->profile, INFO_ALL_FILES, object);
    json_put_string(object, "url", recorder->options.transport.device);
    if (recorder->has_profile)
        json_put_string(object, "capture", recorder->options.output);
    if (recorder->error)
        json_put_string(object, "error", recorder->error->message);
}

static void print_json(const struct recorder_group *group, const struct profile *merged)
{
    struct json root = json_open(stdout, JSON_INDENTED);
    if (merged)
        info_put_json(merged, INFO_ALL_FILES, root);
    struct json devices = json_put_array(root, "devices");
    vector_for_each (recorder, &group->recorders)
        put_device(recorder, json_put_object(devices, NULL));
    json_close(root);
}

static struct error *write_merged(const struct record_result *result, struct profile **out)
{
    TRY(recorder_group_merge(result->group, out));
    if (!*out)
        return NULL;
    if (!result->json)
        text_print_line(stderr, "Wrote %s, with all devices together", result->group->output);
    offer_page(result, *out);
    return NULL;
}

static struct error *report_several(const struct record_result *result, int *status)
{
    size_t failures = 0;
    vector_for_each (recorder, &result->group->recorders) {
        failures += recorder->error != NULL;
        if (recorder->has_profile && !result->json) {
            text_print_line(stderr, "%s:", recorder->options.transport.device);
            print_summary(recorder);
        }
    }
    *status = judge(result);

    struct profile *merged = NULL;
    struct error *error = write_merged(result, &merged);
    if (result->json)
        print_json(result->group, merged);
    return error || !failures ? error
                              : error_create("%zu of %zu devices failed", failures,
                                             result->group->recorders.count);
}

struct error *record_result_report(const struct record_result *result, int *status)
{
    return result->group->recorders.count == 1 ? report_one(result, status)
                                               : report_several(result, status);
}
