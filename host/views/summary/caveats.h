/* A profile's omissions in words, the same in every view and export. */
#pragma once

#include "host/analysis/omissions.h"
#include "host/output/json.h"
#include "shared/base/error.h"

/* A clause for each omission, the gravest first. They may hold any bytes. */
void caveats_emit(const struct omissions *omissions, const struct warning_sink *sink);

/* The same as sentences, each on a line that starts with `prefix`. */
void caveats_print(const struct omissions *omissions, const char *prefix, FILE *out);

/* The keys "ended_early", "lost", "joined" and "caveats". */
void caveats_put_json(const struct omissions *omissions, struct json object);

/* "[ended early] TITLE", for a format that has room for no more. The caller frees it. */
char *caveats_tag_title(const struct omissions *omissions, const char *title);

/* Whether it would get a tag: the profile's shape may be wrong, and not only its size. */
static inline bool caveats_are_grave(const struct omissions *omissions)
{
    return omissions->early_end || omissions->joined;
}

/* The clause for `early_end`, which is not NULL. The caller frees it. */
char *caveats_describe_early_end(const struct omissions *omissions);

/* Why a profile that was not filtered has no samples. */
const char *caveats_explain_empty(const struct profile *profile);
