/*
 * Tells which of a recording's notices say that part of it is missing. A capture stores a notice as
 * text, so these phrases are part of the format, and must not be reworded.
 */
#pragma once

/* The openings of such notices. */
#define NOTICE_ENDED_EARLY "the recording ended early"
#define NOTICE_NO_END "the capture stops before the end of its recording"
#define NOTICE_CUT_SHORT "the capture is cut short"
#define NOTICE_DAMAGED "the capture is damaged"

enum notice_kind {
    NOTICE_KIND_OTHER,
    NOTICE_KIND_FAILURE,   /* the recorder lived to say why it stopped */
    NOTICE_KIND_TRUNCATED, /* the file has no proper end */
    NOTICE_KIND_DAMAGE,
    NOTICE_KIND_SKIPPED, /* some of the recording was not sampled, or not decoded */
};

enum notice_kind notice_kind_of(const char *text);
