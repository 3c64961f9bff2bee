/*
 * discard-samples PID HZ: samples a thread with the agent's own events and rings, and throws every
 * record away unread. What the thread loses then is the kernel's doing. Runs until it is ended.
 */
#include <poll.h>

#include "agent/perf/perf_events.h"
#include "tests/tools/tool.h"

int main(int argc, char **argv)
{
    if (argc != 3)
        tool_check(error_create("usage: discard-samples PID HZ"));
    static struct record_request request;
    vector_push(&request.pids, strtoul(argv[1], NULL, 10));
    vector_push(&request.events, must_strdup("cpu-clock"));
    request.frequency = strtoul(argv[2], NULL, 10);
    static struct perf_target target;
    static struct perf_events events;
    tool_check(target_init(&target, &request, 0));
    tool_check(perf_events_init(&events, &request, &target));
    tool_check(perf_events_arm(&events));
    perf_events_enable(&events, true);

    static VECTOR(struct pollfd) waits;
    vector_for_each (merged, &events.rings.rings)
        vector_push(&waits, (struct pollfd){.fd = merged->fd, .events = POLLIN});
    while (poll(waits.items, waits.count, -1) > 0 && !(waits.items[0].revents & POLLHUP)) {
        vector_for_each (merged, &events.rings.rings) {
            ring_refresh(&merged->ring);
            merged->ring.tail = merged->ring.head;
            ring_release(&merged->ring);
        }
    }
    return 0;
}
