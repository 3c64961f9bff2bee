/* Opens the program or library that a crash names. No file of another kind is ever opened for it.
 */
#pragma once

#include "shared/base/file.h"
#include "shared/model/identity.h"

/*
 * `path` may be "archive!/member", and a name that is not absolute is looked for in the system's
 * folders. If `identity` has a label, the file must have it too; otherwise it gets the file's. The
 * caller closes `span->fd`.
 */
struct error *file_by_path_open(const char *path, struct identity *identity,
                                struct file_span *span);
