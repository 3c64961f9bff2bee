#include "agent/survey.h"

#include "agent/machine.h"

struct error *survey_answer(struct link *link, const struct message *ask)
{
    AUTO_FREE char *topic = message_dup_string(ask->root, "topic");
    MESSAGE_WRITER(answer, "answer");
    if (strcmp(topic, "limits") != 0)
        return error_create("the agent knows nothing about \"%s\"; use a newer one", topic);
    machine_describe(&answer);
    link_send_message(link, &answer);
    return NULL;
}
