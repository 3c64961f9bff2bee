#include "host/base/notice.h"

#include <string.h>

#include "shared/base/affix.h"

enum notice_kind notice_kind_of(const char *text)
{
    if (has_prefix(text, NOTICE_ENDED_EARLY))
        return NOTICE_KIND_FAILURE;
    if (has_prefix(text, NOTICE_NO_END) || has_prefix(text, NOTICE_CUT_SHORT))
        return NOTICE_KIND_TRUNCATED;
    if (has_prefix(text, NOTICE_DAMAGED))
        return NOTICE_KIND_DAMAGE;
    if (strstr(text, " were skipped") || strstr(text, "not decoded") ||
        has_prefix(text, "sampling was paused"))
        return NOTICE_KIND_SKIPPED;
    return NOTICE_KIND_OTHER;
}
