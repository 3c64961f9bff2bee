/* Why generated code has no name. The values are part of the stored profile. */
#pragma once

enum name_gap {
    NAME_GAP_NONE,        /* it has one, or it is not generated code */
    NAME_GAP_UNANNOUNCED, /* the runtime said nothing of its address */
    NAME_GAP_REUSED,      /* its address had several names, and the times do not tell which */
    NAME_GAP_UNSEEN,      /* it ran before the first or after the last look that found it */
    NAME_GAP_UNWRITTEN,   /* the runtime still had announcements in its buffer */
    NAME_GAP_REFUSED,     /* the agent could not or would not read all that was announced */
    NAME_GAP_COUNT,
};
