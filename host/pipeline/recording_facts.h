/* Turns the facts that describe a recording as a whole into the profile's own description. */
#pragma once

#include "host/profile/profile.h"
#include "shared/message.h"

/* Takes any fact, and passes over the others. */
void recording_facts_apply(struct profile *profile, const struct message *fact);
