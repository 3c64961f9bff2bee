/* Answers a host's questions about the device, for `list` and `doctor`. */
#pragma once

#include "shared/link/link.h"

/* Sends the "answer" to an "ask". */
struct error *survey_answer(struct link *link, const struct message *ask);
