/*
 * repeat-capture INPUT OUTPUT SAMPLES: a capture's events again and again, with shifted times,
 * until there are that many samples; with 0, once. The output holds no profile.
 */
#include <sys/param.h>

#include "tests/tools/reencoder.h"
#include "tests/tools/tool.h"

struct repetition {
    struct reencoder reencoder;
    uint64_t wanted, written;
    uint64_t first, last, shift; /* times */
};

static void add_shifted(void *context, const struct event *original)
{
    struct repetition *repetition = context;
    if (repetition->wanted && repetition->written == repetition->wanted)
        return;
    struct event event = *original;
    if (event.type == EVENT_SAMPLE) {
        repetition->first = MIN(repetition->first, event.time);
        repetition->last = MAX(repetition->last, event.time);
        repetition->written++;
    }
    event.time += repetition->shift;
    reencoder_add(&repetition->reencoder, &event);
}

int main(int argc, char **argv)
{
    enum { GAP = 1000000 };
    if (argc != 4)
        tool_check(error_create("usage: repeat-capture INPUT OUTPUT SAMPLES"));
    static struct repetition repetition = {.first = UINT64_MAX};
    repetition.wanted = strtoull(argv[3], NULL, 10);
    reencoder_open(&repetition.reencoder, argv[1], argv[2]);
    do {
        capture_source_run(&repetition.reencoder.source,
                           &(struct source_sink){.events = {add_shifted, &repetition}}, NULL);
        if (!repetition.written)
            tool_check(error_create("%s has no samples", argv[1]));
        repetition.shift += repetition.last - repetition.first + GAP;
    } while (repetition.written < repetition.wanted);
    reencoder_finish(&repetition.reencoder);
    return 0;
}
