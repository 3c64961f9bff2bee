#include "agent/serve/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/perf/event_list.h"
#include "agent/perf/perf_events.h"
#include "agent/perf/perf_open.h"
#include "agent/system/machine.h"
#include "agent/system/tracefs.h"
#include "shared/base/file.h"

static void put_settings(struct message_writer *answer)
{
    static const char *const paths[] = {
        "/proc/sys/kernel/perf_event_paranoid", "/proc/sys/kernel/perf_event_max_sample_rate",
        "/proc/sys/kernel/perf_event_mlock_kb", "/proc/sys/kernel/kptr_restrict",
        "/proc/sys/kernel/yama/ptrace_scope",   "/sys/devices/system/cpu/present",
        "/sys/devices/system/cpu/online",       "/proc/sys/kernel/perf_cpu_time_max_percent",
    };
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        AUTO_FREE char *line = file_read_line("%s", paths[i]);
        message_put_string(answer, basename(paths[i]), line);
    }
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    message_put_uint(answer, "open_files", files.rlim_cur);
    message_put_uint(answer, "uid", geteuid());
    message_put_bool(answer, "android", machine_is_android());
}

/* Opens what a recording of the agent itself, or of everything, would open. */
static void put_trial(struct message_writer *answer, const char *key, const char *event,
                      bool system_wide)
{
    struct record_request request = {.system_wide = system_wide,
                                     .events = {.items = (char **)&event, .count = 1}};
    AUTO(target_deinit) struct perf_target target;
    struct perf_events events = {0};
    AUTO_ERROR struct error *error = target_init(&target, &request, getpid());
    if (!error)
        error = perf_events_init(&events, &request, &target);
    message_open_map(answer, key);
    if (error) {
        message_put_string(answer, "error", error->message);
        message_put_bool(answer, "denied", perf_is_denied(error->errnum));
        message_put_bool(answer, "no_memory", error->errnum == ENOMEM);
    } else {
        AUTO_FREE char *cpus = id_list_format(&events.plan.events.items[0].cpus);
        message_put_string(answer, "cpus", cpus);
        message_put_uint(answer, "ring_size", events.ring_size);
        message_put_uint(answer, "ample_ring_size", events.ample_ring_size);
        message_put_uint(answer, "window", events.window);
    }
    message_close(answer);
    perf_events_deinit(&events);
}

/* On x86-64 the file opens with per-CPU symbols, of which the first few are rightly at 0. */
static const char *kallsyms_state(void)
{
    char text[4096];
    AUTO_CLOSE int fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? "missing" : "denied";
    ssize_t size = read(fd, text, sizeof(text) - 1);
    text[size < 0 ? 0 : size] = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        if (strtoull(line, NULL, 16))
            return "ok";
    }
    return "hidden";
}

static const char *tracefs_state(void)
{
    uint64_t id;
    AUTO_ERROR struct error *error = tracefs_id("", "sched:sched_switch", &id);
    if (!error)
        return "ok";
    if (error->errnum == EACCES && !access("/sys/kernel/tracing/.", F_OK) &&
        access("/sys/kernel/tracing/events", F_OK))
        return "unmounted"; /* it was only debugfs that could not be searched */
    if (error->errnum == EACCES)
        return "denied";
    return error->errnum == ENOENT && !access("/sys/kernel/tracing", F_OK) ? "unmounted"
                                                                           : "missing";
}

static void describe_limits(struct message_writer *answer)
{
    machine_describe(answer);
    put_settings(answer);
    put_trial(answer, "user", "cpu-clock:u", false);
    put_trial(answer, "in_kernel", "cpu-clock:k", false);
    put_trial(answer, "system_wide", "cpu-clock", true);
    put_trial(answer, "cycles", "cycles", false);
    message_put_string(answer, "kallsyms", kallsyms_state());
    message_put_string(answer, "tracefs", tracefs_state());
}

struct error *survey_answer(struct link *link, const struct message *ask)
{
    AUTO_FREE char *topic = message_dup_string(ask->root, "topic");
    MESSAGE_WRITER(answer, MESSAGE_ANSWER);
    if (!strcmp(topic, "events"))
        event_list_describe("", &answer);
    else if (!strcmp(topic, "limits"))
        describe_limits(&answer);
    else
        return error_create("the agent knows nothing about \"%s\"; use a newer one", topic);
    link_send_message(link, &answer);
    return NULL;
}
