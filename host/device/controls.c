#include "host/device/controls.h"

static void transmit(const struct controls *controls, const struct control *control)
{
    if (!controls->link)
        return;
    MESSAGE_WRITER(message, MESSAGE_CONTROL);
    message_put_uint(&message, "id", control->id);
    message_put_string(&message, "action", control->action);
    message_put_string(&message, "name", control->name);
    link_send_message(controls->link, &message);
}

void controls_send(struct controls *controls, const char *action, const char *name,
                   control_callback *callback, void *context)
{
    if (controls->ended) {
        callback(context, false);
        return;
    }
    struct control control = {++controls->last_id, must_strdup(action), must_strdup(name), callback,
                              context};
    transmit(controls, vector_push(&controls->pending, control));
}

void controls_set_link(struct controls *controls, struct link *link)
{
    controls->link = link;
    vector_for_each (control, &controls->pending)
        transmit(controls, control);
}

static void settle_oldest(struct controls *controls, bool done)
{
    struct control control = controls->pending.items[0];
    vector_splice(&controls->pending, 0, 1, 0);
    free(control.action);
    free(control.name);
    control.callback(control.context, done);
}

void controls_receive(struct controls *controls, const struct message *fact)
{
    if (fact->type == MESSAGE_CONTROL && controls->pending.count &&
        controls->pending.items[0].id == message_get_uint(fact->root, "id"))
        settle_oldest(controls, true);
}

void controls_end(struct controls *controls)
{
    controls->ended = true;
    while (controls->pending.count)
        settle_oldest(controls, false);
    vector_deinit(&controls->pending);
}
