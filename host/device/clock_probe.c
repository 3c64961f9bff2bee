#include "host/device/clock_probe.h"

#include "shared/base/clock.h"

enum { ROUNDS = 8 };

static void ask(struct clock_probe *probe, struct link *link)
{
    probe->asked = clock_now();
    MESSAGE_WRITER(question, MESSAGE_TIME);
    message_put_uint(&question, "asked", probe->asked);
    link_send_message(link, &question);
}

void clock_probe_begin(struct clock_probe *probe, struct link *link)
{
    *probe = (struct clock_probe){.best_trip = UINT64_MAX};
    ask(probe, link);
}

bool clock_probe_receive(struct clock_probe *probe, struct link *link, const struct message *answer,
                         struct message_writer *fact)
{
    if (!probe->asked || message_get_uint(answer->root, "asked") != probe->asked)
        return false;
    uint64_t trip = clock_now() - probe->asked, wall_time = clock_read(CLOCK_REALTIME);
    probe->asked = 0;
    if (++probe->rounds < ROUNDS)
        ask(probe, link);
    if (trip >= probe->best_trip)
        return false;
    probe->best_trip = trip;
    message_put_uint(fact, "time", message_get_uint(answer->root, "time"));
    message_put_uint(fact, "wall_time", wall_time - trip / 2);
    message_put_uint(fact, "error", trip / 2);
    return true;
}
