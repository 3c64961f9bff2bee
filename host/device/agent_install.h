/*
 * Copies the right agent to a device, unless that build is already there.
 *
 * The agent is kept in FOLDER/farstack-UID, which must belong to the user and be closed to others.
 * Each script enters that folder, checks it, and then uses only relative names. So a user who can
 * write to FOLDER cannot substitute another file.
 */
#pragma once

#include "host/device/remote_shell.h"

struct installed_agent {
    char *home;    /* where the device's shell starts */
    char *enter;   /* a script that enters the agent's folder, or exits */
    char *program; /* relative to that folder */
    bool is_root;
};

/* The path of a program beside this one, whether or not it is there. The caller frees it. */
char *agent_path_beside(const char *name);

/* Tries `agent_dir`, or if that is NULL each of `folders`: shell words, ending with NULL. */
struct error *agent_install(const struct remote_shell *shell, const char *agent_dir,
                            const char *const *folders, struct installed_agent *agent);
void installed_agent_deinit(struct installed_agent *agent);

/* A script that becomes the agent, perhaps as root. `arguments` are shell words. The caller frees
 * it. */
char *installed_agent_script(const struct installed_agent *agent, const char *arguments, bool sudo);
