#include "shared/stream_format.h"

#include <string.h>

#include "shared/alloc.h"

void stack_image_move(struct stack_image *image, uint64_t start, uint64_t end, uint64_t keep_start,
                      uint64_t keep_end)
{
    enum { GRANULE = 4096 };
    struct stack_image old = *image;
    if (!image->buffer || end - start > image->capacity) {
        image->capacity = ((end - start) / GRANULE + 1) * GRANULE;
        image->buffer = must_malloc(image->capacity);
    }
    image->start = start;
    image->end = end;
    if (old.buffer && keep_start < keep_end && (old.buffer != image->buffer || old.end != end))
        memmove(stack_image_at(image, keep_start), stack_image_at(&old, keep_start),
                keep_end - keep_start);
    if (old.buffer != image->buffer)
        free(old.buffer);
}

void stream_slot_bind(struct stream_slot *slot, uint32_t pid, uint32_t tid, uint64_t time)
{
    struct stack_image image = {slot->image.buffer, slot->image.capacity, 0, 0};
    *slot = (struct stream_slot){.pid = pid, .tid = tid, .time = time, .image = image};
}
