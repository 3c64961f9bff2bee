/* What OpenHarmony's paths mean, for the agent and the importer alike. */
#pragma once

#include <stdbool.h>

enum { HONGMENG_SYSMGR_PID = 2 };

#define HONGMENG_SYSMGR "sysmgr.elf"
#define HONGMENG_DEVHOST "/bin/devhost.elf"
#define HONGMENG_DEVHOST_LIBRARY "/lib/libdh-linux.so"

/* By the kernel's release string. */
bool openharmony_is_hongmeng(const char *release);

/* Whether a mapping with this path is ArkTS code, provided that it holds no ELF file. */
bool openharmony_is_arkts(const char *path);

/*
 * Where a file of an app's bundle lies outside the app's sandbox, or NULL for any other path and
 * for a process that is not named as apps are. The caller frees it.
 */
char *openharmony_bundle_path(const char *path, const char *process_name);
