#include "agent/perf/perf_descriptor.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

struct perf_reading perf_descriptor_read(const struct perf_descriptor *descriptor)
{
    struct perf_reading now = {0}, offset = descriptor->offset;
    if (descriptor->fd < 0 || read(descriptor->fd, &now, sizeof(now)) <= 0)
        return offset;
    return (struct perf_reading){offset.value + now.value, offset.enabled + now.enabled,
                                 offset.running + now.running, offset.lost + now.lost};
}

void perf_descriptor_reset(struct perf_descriptor *descriptor)
{
    descriptor->offset = (struct perf_reading){0};
    struct perf_reading now = perf_descriptor_read(descriptor);
    descriptor->offset = (struct perf_reading){-now.value, -now.enabled, -now.running, -now.lost};
}

void perf_descriptor_retire(struct perf_descriptor *descriptor)
{
    if (descriptor->fd < 0)
        return;
    /* A ring keeps the event that it was mapped through alive. */
    ioctl(descriptor->fd, PERF_EVENT_IOC_DISABLE, 0);
    descriptor->offset = perf_descriptor_read(descriptor);
    close_at(&descriptor->fd);
}

void descriptor_list_deinit(descriptor_list *descriptors)
{
    vector_for_each (descriptor, descriptors)
        close_at(&descriptor->fd);
    vector_deinit(descriptors);
}
