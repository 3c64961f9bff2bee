/* Paths of a device, looked up in a copy of its root on the host. */
#pragma once

#define DEBUG_ROOT "/usr/lib/debug"

/*
 * The host's path for `path`, found as if `root` were "/": no link and no ".." leads out of it.
 * NULL if nothing is there, or the links form a loop. The caller frees it.
 */
char *sysroot_resolve(const char *root, const char *path);

/*
 * An absolute path with /usr put in front, or taken off: packages and devices disagree on whether
 * /lib and /bin are under it. The caller frees it.
 */
char *sysroot_usr_twin(const char *path);
