/* The process's own folder under $TMPDIR, which also holds its cache, and goes when it exits. */
#pragma once

#include "shared/base/cursor.h"

const char *scratch_folder(void);

/*
 * While this holds, the folder stands for the root: any other path that the product looks at leads
 * into it, or nowhere. So an input can name no file of this machine.
 */
void scratch_confine(bool confined);

/* Makes the file, and the folders that lead to it. The caller frees the path. */
char *scratch_write(const char *name, struct cursor contents);

/* A file without a name. The caller closes it. */
int scratch_descriptor(struct cursor contents);
