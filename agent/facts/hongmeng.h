/* The names of HongMeng's kernel services, which run as processes and list their own symbols. */
#pragma once

#include "shared/wire/fact.h"

bool hongmeng_is_running(void);

/* Sends "symbols" facts for sysmgr and devhost, as far as they can be read. `proc` is "/proc". */
void hongmeng_send_services(const char *proc, const struct fact_sink *sink);
