/* Variables that are set for a library's sake, and that no child process should inherit. */
#pragma once

/* As setenv(3), so only while the process has one thread. */
void environment_set_private(const char *name, const char *value);

/* The environment as it was before any such call. */
char **environment_for_children(void);
